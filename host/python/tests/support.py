"""What the tests share. `cargo xtask test` runs them on the installed wheel."""

import ctypes
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).parents[3]
PATIENCE = 120
SPIN = ["spin"]
WINDOWS = sys.platform == "win32"
# Wine lacks layers of confinement.
EMULATED = "WEXEC_TEST_EMULATED" in os.environ
# On Windows, `os.kill` ends a process with any of these numbers.
KILL = signal.SIGTERM if WINDOWS else signal.SIGKILL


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
    if WINDOWS:
        process = ctypes.windll.kernel32.OpenProcess(0x10_0000, False, int(pid))
        return bool(process) and ctypes.windll.kernel32.WaitForSingleObject(process, 0) != 0
    state = subprocess.run(["/bin/ps", "-o", "state=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def send_signal(number):
    """Sends it to this process. On Windows that is what the console does for Ctrl-C or Ctrl-Break."""
    if WINDOWS:
        routine = ctypes.windll.kernel32.CtrlRoutine
        ctypes.windll.kernel32.CreateThread(None, 0, routine, int(number == signal.SIGBREAK), 0, None)
    else:
        os.kill(os.getpid(), number)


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
    if EMULATED:
        stderr = "".join(line for line in stderr.splitlines(True) if "so it is less confined" not in line)
    assert (process.returncode, stderr) == (code, ""), stderr
    return stdout
