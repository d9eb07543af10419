"""Where gevent has turned threads into greenlets, wexec's become greenlets too, and its waits let others run."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from .. import _native

T = TypeVar("T")

# That of the main thread, from when a pool has been made under gevent.
_hub: Any = None
# Real threads, which block on behalf of greenlets. The hub's own are few, and resolve its names.
_threads: Any = None


def is_patched() -> bool:
    monkey = sys.modules.get("gevent.monkey")
    return monkey is not None and bool(monkey.is_module_patched("threading"))


def original(module: str, name: str) -> Any:
    """Returns an item of the standard library as it was before any patch."""
    monkey = sys.modules.get("gevent.monkey")
    return getattr(sys.modules[module], name) if monkey is None else monkey.get_original(module, name)


def attach() -> None:
    global _hub, _threads
    if _hub is None and is_patched() and _native.is_main_thread():
        hub = sys.modules["gevent"].get_hub()
        _threads = importlib.import_module("gevent.threadpool").ThreadPool(2**30, hub, idle_task_timeout=2)
        _hub = hub


def _forget_after_fork() -> None:
    global _hub
    _hub = None


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_after_fork)


def run(function: Callable[..., object], *args: object) -> None:
    """Calls `function` in a new greenlet of the main thread, or without gevent here and now."""
    if _hub is None:
        function(*args)
    else:
        _hub.loop.run_callback_threadsafe(sys.modules["gevent"].spawn, function, *args)


def pass_on(error: BaseException) -> None:
    """Ctrl-C strikes whichever greenlet is running, but is meant for the main one."""
    if isinstance(error, KeyboardInterrupt) and _hub is not None and _native.is_main_thread():
        _hub.handle_system_error(type(error), error)


def expect_event() -> Callable[[], None] | None:
    """Keeps the hub from deciding that nothing can ever happen, until the function that this returns is called."""
    if _hub is None or not _native.is_main_thread():
        return None
    watcher = _hub.loop.async_()
    watcher.start(lambda: None)
    close: Callable[[], None] = watcher.close
    return close


def blocking(function: Callable[..., T], *args: object) -> T:
    """Calls a function that blocks its thread. An exception such as `gevent.Timeout` interrupts it as Ctrl-C would."""
    if _hub is None or not _native.is_main_thread() or sys.modules["gevent"].getcurrent() is _hub:
        return function(*args)
    interrupt = _native.Interrupt()
    results: list[T] = []
    errors: list[BaseException] = []

    def call() -> None:
        interrupt.watch()
        try:
            results.append(function(*args))
        except BaseException as error:
            errors.append(error)

    called = None
    try:
        called = _threads.spawn(call)
        called.wait()
    except BaseException:
        interrupt.set()
        if called is not None:
            called.wait()
        raise
    if errors:
        raise errors.pop()
    return results.pop()
