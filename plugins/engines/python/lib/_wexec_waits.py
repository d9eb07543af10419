"""The places where threads and alarms get their turn. They stay empty until a script uses either."""

import functools
import time
from collections.abc import Callable
from typing import Any

real_sleep = time.sleep
# The module `_wexec_threads`, once a thread has been started.
threads: Any = None
# While an alarm is set, this sleeps in a way that lets it ring.
alarm: Callable[[float], None] | None = None
# While calls that overlap are open, this waits for a reply, and returns whether one came in time.
take_reply: Callable[[float | None], bool] | None = None


def pause(seconds: float) -> None:
    (alarm or real_sleep)(seconds)


# Like a built-in function, a static method does not bind to a class that holds it.
@staticmethod  # type: ignore[misc]
@functools.wraps(real_sleep)
def sleep(seconds: float, /) -> None:
    if not isinstance(seconds, (int, float)) or not seconds >= 0:
        real_sleep(seconds)
    elif threads is None:
        pause(seconds)
    else:
        threads.turns.sleep(seconds)


def prepare() -> None:
    """A script may take `sleep` from `time` before it imports `threading`."""
    time.sleep = sleep  # type: ignore[assignment]


def adapt_signal(signal: Any) -> None:
    import _wexec_alarms

    for name in ("alarm", "getitimer", "setitimer", "ItimerError"):
        setattr(signal, name, getattr(_wexec_alarms, name))
    signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF = range(3)


def end_call() -> None:
    """Ends a call or a top level. Its threads do their work, and its alarms are dropped."""
    try:
        if threads is not None:
            threads.end_call()
    finally:
        drop_alarms()


def drop_alarms() -> None:
    if alarm is not None:
        import _wexec_alarms

        _wexec_alarms.clear()


def drop_calls() -> None:
    """A task may outlive its job, but its request does not."""
    if take_reply is not None:
        import _wexec_overlap

        _wexec_overlap.abandon()
