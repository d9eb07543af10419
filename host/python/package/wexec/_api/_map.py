"""One function over many inputs."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator, Generator, Iterable

from .. import _native
from .._data._outcome import Outcome
from .._waiting._awaiting import wait_for
from .._waiting._gevent import blocking
from ._module import Module

# How many seconds outcomes that are ready may keep the other tasks of a loop from running.
_TURN = 0.002


class Map:
    """Takes turns with a feed: it adds inputs while they are wanted, and takes outcomes while there are any."""

    def __init__(self, module: Module, feed: _native.Feed, inputs: Iterable[object], takes_bytes: bool) -> None:
        self._feed, self._inputs, self._takes_bytes, self._module = feed, enumerate(inputs), takes_bytes, module
        # A failure of the inputs is raised in its place, after the outcomes of those before it.
        self._failure: Exception | None = None

    def _add_inputs(self) -> None:
        feed, takes_bytes = self._feed, self._takes_bytes
        try:
            self._module.pool.require_open()
            for index, value in self._inputs:
                if not feed.add(self._module.encode(value, f"inputs[{index}]", takes_bytes)):
                    break
            else:
                feed.end()
        except Exception as error:
            self._failure = error
            feed.end()
        feed.send()

    def _next_if_ready(self) -> Outcome | None:
        self._module.pool.require_own()
        if self._feed.wants_jobs():
            self._add_inputs()
        taken = self._feed.take()
        if self._failure and self._feed.is_finished:
            raise self._failure
        return taken and self._module.outcome(taken[1], taken[0])

    def outcomes(self) -> Generator[Outcome, None, None]:
        try:
            while not self._feed.is_finished:
                if outcome := self._next_if_ready():
                    yield outcome
                elif not self._feed.is_finished:
                    blocking(self._feed.wait)
        finally:
            self._feed.cancel()

    async def async_outcomes(self) -> AsyncGenerator[Outcome, None]:
        turn_began = time.monotonic()
        try:
            while not self._feed.is_finished:
                if time.monotonic() - turn_began > _TURN:
                    await asyncio.sleep(0)
                    turn_began = time.monotonic()
                if outcome := self._next_if_ready():
                    yield outcome
                elif not self._feed.is_finished:
                    await wait_for(self._feed.start_wait)
        finally:
            self._feed.cancel()
