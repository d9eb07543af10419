"""Times the Python package and its peers, as `peers.py` does. Its arguments are our echo and Extism's."""

import asyncio
import sys
from concurrent.futures import ProcessPoolExecutor

import extism
import pebble
import wexec
from peers import monty_sum, serve
from pydantic_monty import Monty

DATA = bytes(range(64))
CALLS = "sum([double(n) for n in range(1000)])"
GATHER = "import asyncio; len(await asyncio.gather(*map(wait, range(count))))"


def echo(data: bytes) -> bytes:
    return data


def double(n: int) -> int:
    return 2 * n


async def wait(n: int) -> int:
    return await asyncio.sleep(0.1, n)


def monty_calls(pool: Monty) -> object:
    with pool.checkout() as session:
        return session.feed_run(CALLS, external_lookup={"double": double})


def main(ours: str, theirs: str) -> None:
    with ProcessPoolExecutor() as processes, pebble.ProcessPool() as pebbles, Monty() as monty:
        # They fork their workers at first use, which is best done while there are no other threads.
        processes.submit(echo, DATA).result()
        pebbles.schedule(echo, [DATA]).result()
        with wexec.Pool(require_confinement=True) as pool:
            plugin, python = pool.load(ours), pool.python()
            reused = extism.Plugin({"wasm": [{"path": theirs}], "timeout_ms": 30_000}, wasi=True)
            session = pool.session("python", host_functions={"double": double, "wait": wait})
            serve(
                {
                    "call": lambda: plugin.call("echo", DATA) == DATA,
                    "extism": lambda: reused.call("echo", DATA) == DATA,
                    "map": lambda: all(it.output == DATA for it in plugin.map("echo", [DATA] * 1000)),
                    "processes": lambda: all(it == DATA for it in processes.map(echo, [DATA] * 1000)),
                    "pebble": lambda: all(it == DATA for it in pebbles.map(echo, [DATA] * 1000).result()),
                    "eval": lambda: python.eval("1+2") == 3,
                    "monty": lambda: monty_sum(monty),
                    "tools": lambda: session.run_code(CALLS).output == 999_000,
                    "monty-tools": lambda: monty_calls(monty) == 999_000,
                    "gather-1": lambda: session.run_code(GATHER, inputs={"count": 1}).output == 1,
                    "gather-32": lambda: session.run_code(GATHER, inputs={"count": 32}).output == 32,
                }
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
