"""Times other sandboxes for the benchmark. For each line `PEER COUNT` on stdin, it prints the seconds of one job."""

import sys
import time
from collections.abc import Callable

import eryx
from py_mini_racer import MiniRacer
from pydantic_monty import Monty
from quickjs_rs import Runtime

FIB = "def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\n"
# As in `saving.rs`.
SMALL = "table = {n: str(n) for n in range(100)}\ndef look(n): return table[n]"


def monty_sum(pool: Monty) -> bool:
    with pool.checkout() as session:
        return bool(session.feed_run("1+2") == 3)


def monty_restores(pool: Monty, saved: bytes) -> bool:
    with pool.checkout() as session:
        session.load_session(saved)
        return bool(session.feed_run("look(7)") == "7")


def eryx_prints(code: str, expected: str) -> bool:
    return bool(eryx.Sandbox().execute(code).stdout.strip() in (expected, expected.encode()))


def quickjs_sum() -> bool:
    with Runtime() as runtime, runtime.new_context() as context:
        return bool(context.eval("1+2") == 3)


def racer_sum() -> bool:
    with MiniRacer() as racer:
        return bool(racer.eval("1+2") == 3)


def serve(peers: dict[str, Callable[[], bool]]) -> None:
    for line in sys.stdin:
        name, count = line.split()
        start = time.perf_counter()
        if not all(peers[name]() for _ in range(int(count))):
            sys.exit(f"a result of {name} is wrong")
        print((time.perf_counter() - start) / int(count), flush=True)


if __name__ == "__main__":
    with Monty() as pool, Monty() as other_pool, other_pool.checkout() as small:
        small.feed_run(SMALL)
        saved = small.dump()
        serve(
            {
                "monty-save": lambda: len(small.dump()) == len(saved),
                "monty-restore": lambda: monty_restores(pool, saved),
                "eryx": lambda: eryx_prints("print(1+2)", "3"),
                "eryx-fib": lambda: eryx_prints(f"{FIB}print(fib(25))", "75025"),
                "quickjs": quickjs_sum,
                "racer": racer_sum,
            }
        )
