"""Puts what a script has raised into words. A script can break much that this needs, so each step has a way out."""

import os
import sys
import traceback
from _wexec import finish
from _wexec_abi import EXCEPTION, OUT_OF_MEMORY, TOO_DEEP
from os import write
from sys import getrecursionlimit, setrecursionlimit

LIBRARY = os.path.dirname(__file__)
# Frames in these files are the engine's.
HIDDEN = (f"{LIBRARY}/_wexec", f"{LIBRARY}/wexec.py", "<frozen importlib")
# So are these, if they come before the script's first.
RUNNERS = f"{LIBRARY}/asyncio/"
# How deep writing a traceback may go.
NEEDED_DEPTH = 1000
# How an `OverflowError` ends if a 64-bit CPython might not have raised it.
NARROW_TYPES = ("C ssize_t", "C long", "index-sized integer")
NARROW_NOTE = "Python in wexec is a 32-bit build, in which sizes and C longs end at 2**31 - 1."


def is_parser_overflow(error: BaseException) -> bool:
    """The parser has a limit of its own on nesting, and calls that a `MemoryError`."""
    return type(error) is MemoryError and str(error).startswith("Parser stack overflowed")


def is_limit(error: BaseException) -> bool:
    return isinstance(error, (MemoryError, RecursionError)) and not is_parser_overflow(error)


def report(error: BaseException) -> None:
    """Makes `error` the outcome of the job."""
    if isinstance(error, MemoryError) and is_limit(error):
        return finish(OUT_OF_MEMORY, b"", b"")
    message, trace = explain(error)
    return finish(TOO_DEEP if is_limit(error) else EXCEPTION, to_bytes(message), to_bytes(trace))


def explain(error: BaseException) -> tuple[str, str]:
    """Returns the last line of its traceback, and all of that."""
    limit = getrecursionlimit()
    setrecursionlimit(max(limit, NEEDED_DEPTH))
    try:
        summary = summarize(error)
        # That of a syntax error starts with its place.
        message = next(line for line in summary.format_exception_only() if not line.startswith(" ")).rstrip()
        if isinstance(error, SyntaxError) and error.lineno:
            message += f" at line {error.lineno} column {error.offset}"
        return message, "".join(summary.format()).rstrip()
    except Exception:
        message = f"{type(error).__name__}: {as_text(error)}"
        return message, message
    finally:
        try:
            setrecursionlimit(limit)
        except RecursionError:
            # It is too low for the engine's own frames.
            pass


def summarize(error: BaseException) -> traceback.TracebackException:
    summary = traceback.TracebackException.from_exception(error, compact=True)
    if type(error) is OverflowError and as_text(error).endswith(NARROW_TYPES):
        summary.__notes__ = [*(summary.__notes__ or ()), NARROW_NOTE]
    pending = [summary]
    while pending:
        part = pending.pop()
        frames = [frame for frame in part.stack if not frame.filename.startswith(HIDDEN)]
        while frames and frames[0].filename.startswith(RUNNERS):
            del frames[0]
        part.stack[:] = frames
        pending += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    return summary


def show_uncaught(error: BaseException) -> None:
    """Does with an exception what CPython does when it ends a program. The script's hook may exit."""
    hook = getattr(sys, "excepthook", None)
    if hook is None or hook is getattr(sys, "__excepthook__", None):
        return complain(explain(error)[1])
    try:
        hook(type(error), error, error.__traceback__)
    except Exception as failure:
        complain(f"Error in sys.excepthook:\n{explain(failure)[1]}\n\nOriginal exception was:\n{explain(error)[1]}")
    return None


def exit_code(stop: SystemExit) -> int:
    if stop.code is None or isinstance(stop.code, int):
        return (stop.code or 0) & 0xFF
    complain(as_text(stop.code))
    return 1


def complain(text: str) -> None:
    try:
        sys.stderr.write(f"{text}\n")
    except Exception:
        try:
            write(2, to_bytes(f"{text}\n"))
        except OSError:
            # The script has closed that too.
            pass


def as_text(value: object) -> str:
    try:
        return str(value)
    except Exception:
        return "<str() failed>"


def to_bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
