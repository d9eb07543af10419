"""Times the Python package and its peers, as `peers.py` does. Its arguments are our echo and Extism's."""

import sys
from concurrent.futures import ProcessPoolExecutor

import extism
import pebble
import wexec
from peers import monty_sum, serve
from pydantic_monty import Monty

DATA = bytes(range(64))


def echo(data: bytes) -> bytes:
    return data


def main(ours: str, theirs: str) -> None:
    with ProcessPoolExecutor() as processes, pebble.ProcessPool() as pebbles, Monty() as monty:
        # They fork their workers at first use, which is best done while there are no other threads.
        processes.submit(echo, DATA).result()
        pebbles.schedule(echo, [DATA]).result()
        with wexec.Pool(require_confinement=True) as pool:
            plugin, python = pool.load(ours), pool.python()
            reused = extism.Plugin({"wasm": [{"path": theirs}], "timeout_ms": 30_000}, wasi=True)
            serve(
                {
                    "call": lambda: plugin.call("echo", DATA) == DATA,
                    "extism": lambda: reused.call("echo", DATA) == DATA,
                    "map": lambda: all(it.output == DATA for it in plugin.map("echo", [DATA] * 1000)),
                    "processes": lambda: all(it == DATA for it in processes.map(echo, [DATA] * 1000)),
                    "pebble": lambda: all(it == DATA for it in pebbles.map(echo, [DATA] * 1000).result()),
                    "eval": lambda: python.eval("1+2") == 3,
                    "monty": lambda: monty_sum(monty),
                }
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
