"""What sessions and instances have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import partial
from typing import TYPE_CHECKING, Any

from .._data._outcome import unwrap
from .._waiting._awaiting import wait_for
from .._waiting._gevent import blocking
from ._closing import Closable

if TYPE_CHECKING:
    from typing_extensions import Self


class Savable(Closable, ABC):
    """Has a state that lasts, and that can be saved and forked between calls."""

    @abstractmethod
    def _enter(self) -> Any: ...

    @abstractmethod
    def _twin(self, native: Any) -> Self: ...

    def save(self, *, thin: bool = False) -> bytes:
        """Returns its state, for `Pool.restore` on any machine and in any later release.

        That has the memory, the module or engine, and a session's folder with its open files. It has no host functions,
        grants, secrets or limits. A `thin` state leaves the engine out, and needs the same build of it.
        """
        state: bytes = unwrap(blocking(self._enter().save, bool(thin)))
        return state

    async def asave(self, *, thin: bool = False) -> bytes:
        """Like `save`, for `asyncio`."""
        state: bytes = unwrap(await wait_for(partial(self._enter().start_save, bool(thin))))
        return state

    def fork(self) -> Self:
        """Returns an independent twin, which shares the pages of memory that neither has written since.

        The two draw different random numbers, unless a seed was chosen.
        """
        return self._twin(unwrap(blocking(self._enter().fork)))

    async def afork(self) -> Self:
        """Like `fork`, for `asyncio`."""
        return self._twin(unwrap(await wait_for(self._enter().start_fork)))
