"""A code tool for an agent: its steps keep their variables and files, and can look things up in the host."""

import asyncio

import wexec

PRICES = {"tea": 3.5, "cake": 4.0}


async def price(item: str) -> float:
    """Returns the price of an item."""
    # This runs in the host, where a real tool would ask a database.
    await asyncio.sleep(0.1)
    return PRICES[item]


def answer(total: float) -> None:
    """Gives the final answer."""
    raise wexec.Stop(total)


# A model would write these, given the tool's description and the text of each step.
STEPS = [
    "order = open('order.txt').read().split()\nset(order) - {'cake'}",
    "await price('coffee')",
    "while True: order.pop(); order.append('cake')",
    "import asyncio\nprint(order)\nanswer(sum(await asyncio.gather(*map(price, order))))",
]


def main() -> None:
    with wexec.Pool(timeout=2, memory="128MiB") as pool:
        session = pool.session("python", host_functions={"price": price, "answer": answer})
        session.write_file("order.txt", "tea tea cake")
        print(session.describe())
        for code in STEPS:
            step = session.run_code(code)
            print(f"\n>>> {code}\n{step.text.rstrip()}")
            if step.stopped:
                print(step.output)
                break


if __name__ == "__main__":
    main()
