"""Runs the steps of a session: snippets that share one event loop and one context, and may end in any value."""

import _wexec_host
import _wexec_json
import _wexec_overlap
import _wexec_rich
import _wexec_snippets
import _wexec_tools
import _wexec_waits
import _wexec_wide
import asyncio
import contextvars
import os
import sys
from _wexec import fact, finish
from _wexec_abi import INVALID_INPUT, OUTPUT_LEFT, SCRATCH, VALUE
from _wexec_display import display
from _wexec_errors import to_bytes
from _wexec_host import Stop
from collections.abc import Callable
from contextlib import suppress
from importlib import invalidate_caches
from inspect import isawaitable
from types import CodeType
from typing import Any

MAX_DISPLAY = 10_000
# A larger last value is only displayed, since writing it would take more than a second.
MAX_VALUE = 16 << 20
# What a character may take in JSON, and what the result takes beside its two parts.
MAX_CHARACTER = 6
FRAME = 32
# How many turns of the loop the tasks of a stopped step get to unwind.
TURNS_TO_UNWIND = 100

context = contextvars.copy_context()
functions: dict[str, Callable[..., Any]] = {}
loop: asyncio.AbstractEventLoop | None = None


def begin() -> None:
    _wexec_host.in_session = functions
    _wexec_host.use_rich_values()
    # One step may import what a later one names.
    _wexec_wide.widen_maxsize(_wexec_snippets.scope)
    folder = os.path.join("/", (fact(SCRATCH) or b"").decode())
    os.chdir(folder)
    sys.path.insert(0, folder)


def run_step(data: bytes) -> None:
    if _wexec_host.in_session is None:
        begin()
    step = _wexec_json.decode(data)
    _wexec_tools.update(step["functions"], functions, _wexec_snippets.scope)
    try:
        inputs = {name: _wexec_rich.untag(value) for name, value in step["snippet"]["inputs"].items()}
    except ValueError as error:
        return finish(INVALID_INPUT, to_bytes(f"an input is no rich value: {error}"), b"")
    # The host, or an earlier step, may have written a module.
    invalidate_caches()
    source = step["snippet"]["code"]
    value = run_until_stopped(_wexec_snippets.prepare(source, inputs), "create_task" in source)
    if value is not None:
        _wexec_snippets.scope["_"] = value
    return finish(VALUE, b"null" if value is None else context.run(present, value), b"")


def run_until_stopped(codes: list[CodeType], may_create_tasks: bool) -> Any:
    own_loop = current_loop()
    earlier_tasks = asyncio.all_tasks(own_loop)
    try:
        value = run(codes, own_loop, may_create_tasks)
        _wexec_waits.end_call()
        _wexec_overlap.wait_for_all()
        return None if _wexec_host.is_stopped else value
    except BaseException:
        # The step may have caught the stop, and then failed for lack of a result.
        if not _wexec_host.is_stopped:
            raise
        return None
    finally:
        if _wexec_host.is_stopped and not own_loop.is_closed():
            unwind(own_loop, asyncio.all_tasks(own_loop) - earlier_tasks)
        _wexec_overlap.abandon()
        _wexec_host.is_stopped = False


def current_loop() -> asyncio.AbstractEventLoop:
    """A step may have closed it, and `asyncio.run` leaves no loop set."""
    global loop
    if loop is None or loop.is_closed():
        loop = asyncio.new_event_loop()
        loop.set_exception_handler(report_unless_stop)
    asyncio.set_event_loop(loop)
    return loop


def report_unless_stop(loop: asyncio.AbstractEventLoop, details: dict[str, Any]) -> None:
    if not isinstance(details.get("exception"), Stop):
        loop.default_exception_handler(details)


def run(codes: list[CodeType], loop: asyncio.AbstractEventLoop, may_create_tasks: bool) -> Any:
    """Only a step that needs a running loop gets one, so that the others can call `asyncio.run`."""
    runs_own_loop = any("run" in code.co_names or "run_until_complete" in code.co_names for code in codes)
    if _wexec_snippets.awaits(codes) or may_create_tasks and not runs_own_loop:
        value = _wexec_snippets.evaluate_awaiting(codes)
    else:
        value = context.run(_wexec_snippets.evaluate_plainly, codes)
        if not isawaitable(value):
            return value
    loop = current_loop()
    return loop.run_until_complete(loop.create_task(await_fully(value), context=context))


async def await_fully(value: Any) -> Any:
    while isawaitable(value):
        value = await value
    return value


def unwind(loop: asyncio.AbstractEventLoop, tasks: set[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    for _ in range(TURNS_TO_UNWIND):
        if all(task.done() for task in tasks):
            break
        with suppress(Stop):
            # That makes it run for one turn.
            loop.stop()
            loop.run_forever()


def present(value: object) -> bytes:
    """Returns the result of the step. It fits in what is left of the output limit."""
    room = int(fact(OUTPUT_LEFT) or b"0") - FRAME
    shown = _wexec_json.encode(to_bytes(display(value, max(0, min(MAX_DISPLAY, room // MAX_CHARACTER - 1)))).decode())
    try:
        crossing = _wexec_rich.encode(value, budget=MAX_VALUE)
    except Exception:
        crossing = b"null"
    return b'{"display":%b,"value":%b}' % (shown, crossing if len(shown) + len(crossing) <= room else b"null")
