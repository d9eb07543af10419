"""The daemon threads that run Python code for a pool: host functions, streams, log records and futures' callbacks."""

import asyncio
import logging
import os
import threading
from contextlib import suppress

from . import _native

# How many seconds a thread waits for more to do, unless it is the only one that waits.
_LINGER = 2.0


class _Threads:
    """One of them always waits for the next event, so that a call which blocks holds up no other."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.idle = 0
        self.loop: asyncio.AbstractEventLoop | None = None

    def keep_one_idle(self) -> None:
        with self.lock:
            if self.idle == 0:
                threading.Thread(target=self.serve, name="wexec", daemon=True).start()
                self.idle += 1

    def serve(self) -> None:
        while self.serve_one():
            pass

    def serve_one(self) -> bool:
        event = _native.next_event(_LINGER if self.idle > 1 else None)
        with self.lock:
            if event is None and self.idle == 1:
                return True
            self.idle -= 1
        if event is None:
            return False
        # If there is no thread to be had, later events wait for this one.
        with suppress(RuntimeError):
            self.keep_one_idle()
        try:
            event[0](event[1])
        except BaseException:
            logging.getLogger("wexec").exception("a callback failed")
        with self.lock:
            self.idle += 1
        return True


_threads = _Threads()


def _forget_after_fork() -> None:
    global _threads
    _threads = _Threads()


os.register_at_fork(after_in_child=_forget_after_fork)


def start() -> None:
    _threads.keep_one_idle()


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # A task that raises one of these stops its loop. Whoever awaits the task gets it too.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def shared_loop() -> asyncio.AbstractEventLoop:
    """Returns the loop for `async` host functions whose caller has none. It lasts, since clients are tied to a loop."""
    with _threads.lock:
        if _threads.loop is None:
            loop = asyncio.new_event_loop()
            threading.Thread(target=_keep_running, args=[loop], name="wexec-loop", daemon=True).start()
            _threads.loop = loop
        return _threads.loop
