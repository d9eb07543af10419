"""What the tests share. `cargo xtask test` runs them on the installed wheel."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).parents[3]
PATIENCE = 120
SPIN = ["spin"]


def guest(name):
    return Path(os.environ["WEXEC_TEST_GUESTS"], f"{name}.wasm")


def eventually(has_happened):
    deadline = time.monotonic() + PATIENCE
    while not has_happened():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def await_ended(pool, status, count=1):
    eventually(lambda: pool.stats().outcomes.get(status, 0) >= count and pool.stats().busy == 0)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ")[-1][0] != "Z"
    except OSError:
        return False


def start_python(code, first="", **environment):
    """Starts another interpreter, in which `wexec` and this module are imported after the line `first`."""
    prelude = f"{first}\nimport os, sys, threading, time, wexec; sys.path.append({str(Path(__file__).parent)!r})\n"
    command = [sys.executable, "-B", "-W", "ignore", "-uc", f"{prelude}from support import *\n{textwrap.dedent(code)}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, env={**os.environ, **environment}, **pipes)


def finish(process, code=0):
    """Returns what it printed, which must be nothing on stderr."""
    try:
        stdout, stderr = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    assert (process.returncode, stderr) == (code, ""), stderr
    return stdout
