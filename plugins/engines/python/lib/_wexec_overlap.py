"""Calls of host functions that overlap. An event loop takes their replies whenever it would wait."""

import _wexec
import _wexec_host
import _wexec_waits
import asyncio
import math
from collections import deque
from typing import Any

type Reply = asyncio.Future[tuple[int, bytes]]

# The calls that have been sent, by their numbers, and those for which the worker has no room yet.
sent: dict[int, Reply] = {}
queued: deque[tuple[bytes, bytes, int, Reply]] = deque()


async def call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    reply: Reply = asyncio.get_running_loop().create_future()
    queued.append((name.encode(), *_wexec_host.pack(args, kwargs), reply))
    send_queued()
    return _wexec_host.unpack(*await reply)


def is_wanted(reply: Reply) -> bool:
    return not (reply.done() or reply.get_loop().is_closed())


def send_queued() -> None:
    while queued:
        name, argument, shape, reply = queued[0]
        if is_wanted(reply):
            if (number := _wexec.start_call(name, argument, shape)) < 0:
                break
            sent[number] = reply
        queued.popleft()
    _wexec_waits.take_reply = take_reply if sent else None


def take_reply(timeout: float | None) -> bool:
    """Waits for one reply, and returns whether it came in time."""
    number, succeeded, data = _wexec.next_reply(math.inf if timeout is None else timeout)
    if number < 0:
        return False
    reply = sent.pop(number)
    if not succeeded:
        # A stop does not wait for the turn of the task that has made the call.
        _wexec_host.details_of(data)
    if is_wanted(reply):
        reply.set_result((succeeded, data))
    send_queued()
    return True


def wait_for_all() -> None:
    """The host drops a call when its step ends. So a task that outlives a step must have its reply by then."""
    while queued or any(map(is_wanted, sent.values())):
        take_reply(None)


def abandon() -> None:
    for reply in filter(is_wanted, [*sent.values(), *(it[-1] for it in queued)]):
        reply.set_result((False, b"the step that made this call failed before the reply came"))
    sent.clear()
    queued.clear()
    _wexec_waits.take_reply = None
