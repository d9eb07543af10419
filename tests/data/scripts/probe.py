"""The functions that the tests of scripts call. `probe.js` has the same."""

import builtins
import os
import random
import re
import sys
import time

import wexec

print("top level")
calls = []


def echo(value):
    return value


def leave_traces():
    calls.append(1)
    seen = [len(calls), hasattr(builtins, "mark"), "colorsys" in sys.modules, os.path.exists("/tmp/mark"), abs(-1)]
    import colorsys  # noqa: F401

    builtins.mark = builtins.abs = None
    with open("/tmp/mark", "w") as file:
        file.write("x")
    return seen


def surroundings():
    with open("/data/name") as file:
        return {"random": random.random(), "now": time.time(), "env": dict(os.environ), "file": file.read()}


def ask(key):
    try:
        return [wexec.lookup(key), wexec.call("add", 1, 2), wexec.config("lang"), wexec.config("none")]
    except wexec.HostError as error:
        return str(error)


async def later(value):
    import asyncio

    await asyncio.sleep(0.001)
    return inner(value)


def inner(value):
    if value is None:
        raise ValueError("there is no value")
    return value


def spin():
    print("started")
    while True:
        try:
            while True:
                pass
        except BaseException:
            pass


def sleep():
    time.sleep(600)


def backtrack():
    return bool(re.match(r"(a+)+$", "a" * 64 + "b"))


def hog():
    kept = []
    while True:
        kept.append(bytes(1 << 20))


def hog_in_small_pieces():
    kept = None
    while True:
        kept = (kept, str(id(kept)))


def recurse():
    return recurse() + 1


def flood():
    while True:
        print("x" * 1000)


def not_json(kind):
    cycle = []
    cycle.append(cycle)
    return {"set": {1}, "nan": [float("nan")], "function": echo, "cycle": cycle}[kind]


def leave():
    sys.exit(3)


if __name__ == "__main__":
    print(sys.argv[1:], os.environ.get("WHO"), sys.stdin.read().upper())
    inner(sys.argv[1] if sys.argv[1:] else None)
    sys.exit(7)
