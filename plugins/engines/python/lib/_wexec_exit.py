"""Ends a program in CPython's order. CPython's own ending visits every object, and outlasts most programs."""

import _wexec_files
import _wexec_waits
import sys
from _wexec_errors import complain, exit_code, explain, is_limit, report, show_uncaught
from atexit import _run_exitfuncs
from os import _exit
from sys import getrecursionlimit, setrecursionlimit

# CPython's exit code when it cannot write the last of stdout or stderr.
CANNOT_FLUSH = 120
# How deep ending a program may go, however low a limit it has set.
NEEDED_DEPTH = 100


def end_program(error: BaseException | None) -> None:
    """`error` is what the program did not catch. This only returns if that is a limit, which is then the outcome."""
    if getrecursionlimit() < NEEDED_DEPTH:
        setrecursionlimit(NEEDED_DEPTH)
    flush_streams(is_quiet=True)
    code = 0
    if isinstance(error, SystemExit):
        code = exit_code(error)
    elif error is not None and is_limit(error):
        report(error)
    elif error is not None:
        try:
            show_uncaught(error)
            code = 1
        except SystemExit as stop:
            code = exit_code(stop)
    if _wexec_waits.threads and not (error and is_limit(error)) and not _wexec_waits.threads.end_program():
        code = code or 1
    _wexec_waits.drop_alarms()
    has_flushed = shut_down()
    if error is None or not is_limit(error):
        _exit(code if has_flushed else CANNOT_FLUSH)


def shut_down() -> bool:
    """Returns whether the streams could be written."""
    _run_exitfuncs()
    has_flushed = flush_streams(is_quiet=False)
    # Finalizers print to the original streams. The script's own stay open until its files are closed.
    own = [getattr(sys, name, None) for name in ("stdout", "stderr")]
    sys.stdout, sys.stderr = getattr(sys, "__stdout__", None), getattr(sys, "__stderr__", None)
    has_flushed &= flush_streams(is_quiet=not has_flushed)
    _wexec_files.finalize_all()
    del own
    return has_flushed


def flush_streams(*, is_quiet: bool) -> bool:
    has_flushed = True
    for name in ("stdout", "stderr"):
        try:
            _wexec_files.flush_stream(name)
        except BaseException as error:
            has_flushed = False
            if name == "stdout" and not is_quiet:
                complain(f"Exception ignored while flushing sys.stdout:\n{explain(error)[1]}")
    return has_flushed
