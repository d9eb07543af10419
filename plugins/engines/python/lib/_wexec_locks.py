"""Gives `threading` locks whose waits let other threads run. The rest is loaded when a thread starts."""

import _thread
import sys
from _thread import TIMEOUT_MAX
from collections.abc import Callable
from typing import Any


def wait(is_met: Callable[[], object], timeout: float | None) -> bool:
    import _wexec_turns

    return _wexec_turns.wait(is_met, timeout)


class Lock:
    __slots__ = ("__weakref__", "is_held")

    def __init__(self) -> None:
        self.is_held = False

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if timeout != -1:
            if not blocking:
                raise ValueError("can't specify a timeout for a non-blocking call")
            if timeout < 0:
                raise ValueError("timeout value must be a non-negative number")
            if timeout > TIMEOUT_MAX:
                raise OverflowError("timeout value is too large")
        if self.is_held and not (blocking and wait(self.is_free, None if timeout == -1 else timeout)):
            return False
        self.is_held = True
        return True

    __enter__ = acquire

    def release(self) -> None:
        if not self.is_held:
            raise RuntimeError("release unlocked lock")
        self.is_held = False

    def __exit__(self, *_: object) -> None:
        self.release()

    def locked(self) -> bool:
        return self.is_held

    def is_free(self) -> bool:
        return not self.is_held

    def __reduce__(self) -> str:
        raise TypeError("cannot pickle '_thread.lock' object")

    def __repr__(self) -> str:
        return f"<{'locked' if self.is_held else 'unlocked'} _thread.lock object at {id(self):#x}>"


def start(thread: Any) -> None:
    import _wexec_threads

    _wexec_threads.start(thread)


def start_new_thread(function: Callable[..., object], args: tuple[Any, ...], kwargs: Any = None) -> int | None:
    thread = sys.modules["threading"].Thread(target=function, args=args, kwargs=kwargs, daemon=True)
    thread.start()
    ident: int | None = thread.ident
    return ident


def adapt_threading(threading: Any) -> None:
    from _threading_local import local

    threading.Lock = threading._allocate_lock = Lock
    # That of C knows only the real thread.
    threading._CRLock = None
    threading.local = local
    threading.Thread.start = start
    vars(_thread).update(start_new_thread=start_new_thread)


def adapt_queue(queue: Any) -> None:
    queue.SimpleQueue = queue._PySimpleQueue


def adapt_futures(module: Any) -> None:
    import _wexec_threads

    _wexec_threads.adapt_futures(module._base)
