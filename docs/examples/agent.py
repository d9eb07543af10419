"""A code tool for an agent: its snippets keep their variables, and can look things up in the host."""

import wexec

PRICES = {"tea": 3.5, "cake": 4.0}


def price(item: str) -> float:
    """Runs in this process, where a real tool would ask a database."""
    return PRICES[item]


def run_tool(repl: wexec.Repl, code: str) -> str:
    """Returns what a model needs to see of a snippet: what it printed, and its value or what went wrong."""
    outcome = repl.run_code(code)
    ending = repr(outcome.output) if outcome.ok else outcome.backtrace or f"{outcome.status}: {outcome.error}"
    return (outcome.stdout + outcome.stderr).decode(errors="replace") + ending.rstrip()


def main() -> None:
    # A model would write these.
    snippets = [
        "order = ['tea', 'tea', 'cake']; len(order)",
        "price('coffee')",
        "while True: order.pop(); order.append('cake')",
        "print(order); sum(price(item) for item in order)",
    ]
    with wexec.Pool() as pool:
        python = pool.python(host_functions={"price": price}, timeout=2, memory="128MiB", max_output="64KiB")
        with python.instance() as repl:
            for code in snippets:
                print(f">>> {code}\n{run_tool(repl, code)}")


if __name__ == "__main__":
    main()
