"""Times the installed wheel, to compare the back ends. The argument is the path of `probe.wasm`."""

import statistics
import sys
import timeit
from collections.abc import Callable

import wexec

ROUNDS = 15


def report(work: str, job: Callable[[], object], expected: object, count: int) -> None:
    def checked() -> None:
        if job() != expected:
            sys.exit(f"a result of {work} is wrong")

    checked()
    low, median, high = statistics.quantiles(timeit.repeat(checked, number=count, repeat=ROUNDS))
    print(f"{work}: {median / count * 1e6:.0f} us ({low / count * 1e6:.0f}-{high / count * 1e6:.0f})")


if __name__ == "__main__":
    [_, probe] = sys.argv
    with wexec.Pool(workers=1) as pool:
        data, fresh, reused = bytes(64), pool.load(probe), pool.load(probe, reuse=True)
        python, program = pool.python(), pool.script("python", "print(1 + 2)")
        report("a call, fresh", lambda: fresh.call("echo", data), data, 500)
        report("a call, reused", lambda: reused.call("echo", data), data, 500)
        report("python.eval", lambda: python.eval("1+2"), 3, 30)
        report("a Python program", lambda: program.run().stdout, b"3\n", 30)
