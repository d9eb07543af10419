"""Calls of the host that overlap. An event loop takes their replies whenever it would wait."""

import _wexec
import _wexec_host
import _wexec_waits
import asyncio
import math
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

type Reply = asyncio.Future[tuple[int, bytes]]

# The calls that have been sent, by their numbers, and how to start those for which the worker has no room yet.
sent: dict[int, Reply] = {}
queued: deque[tuple[Callable[[], int], Reply]] = deque()


def enqueue(start: Callable[[], int]) -> Reply:
    reply: Reply = asyncio.get_running_loop().create_future()
    queued.append((start, reply))
    send_queued()
    return reply


async def call(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    start = partial(_wexec.start_call, name.encode(), *_wexec_host.pack(args, kwargs))
    return _wexec_host.unpack(*await enqueue(start))


async def request(message: bytes) -> tuple[int, bytes]:
    reply = enqueue(partial(_wexec.start_request, message))
    try:
        return await reply
    except asyncio.CancelledError:
        for number in [number for number, other in sent.items() if other is reply]:
            _wexec.abandon(number)
        raise


def is_wanted(reply: Reply) -> bool:
    return not (reply.done() or reply.get_loop().is_closed())


def send_queued() -> None:
    while queued:
        start, reply = queued[0]
        if is_wanted(reply):
            if (number := start()) < 0:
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
    """The host has ended the calls of a job that has ended."""
    for reply in filter(is_wanted, [*sent.values(), *(it[-1] for it in queued)]):
        reply.set_result((False, b"the job that made this call ended before the reply came"))
    sent.clear()
    queued.clear()
    _wexec_waits.take_reply = None
