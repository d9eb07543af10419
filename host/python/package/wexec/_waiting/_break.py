"""Ctrl-Break on Windows, which Python by default lets end the process on the spot."""

import contextlib
import signal
import sys


def catch() -> None:
    """Has it raise `KeyboardInterrupt` as Ctrl-C does, unless the program has a handler of its own."""
    if sys.platform == "win32" and signal.getsignal(signal.SIGBREAK) == signal.SIG_DFL:
        # Only the main thread can set a handler.
        with contextlib.suppress(ValueError):
            signal.signal(signal.SIGBREAK, signal.default_int_handler)
