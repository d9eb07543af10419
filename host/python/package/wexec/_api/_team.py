"""Teams: one plugin on many workers at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import _native
from .._data._options import require_count
from .._data._outcome import Outcome, unwrap
from .._waiting._awaiting import wait_for, wait_for_job
from .._waiting._future import Future
from .._waiting._gevent import blocking
from ._closing import Closable
from ._module import Module


@dataclass(frozen=True)
class Each:
    """As the input of a team's call: one input for each worker, in worker order."""

    inputs: Sequence[object]


class Kept:
    """The results of `Team.keep`, each on the worker that made it. They are freed when this is."""

    def __init__(self, native: _native.Kept, name: str) -> None:
        self._native, self._name = native, name

    def __repr__(self) -> str:
        return f"<wexec.Kept results of {self._name!r}>"


class Team(Closable):
    """Workers that each hold one instance of a plugin, and that reach each other with `wexec_guest::team`.

    The input of a call is one value for all workers, an `Each` or a `Kept`. If a call traps, reaches a limit or is
    cancelled on one worker, it ends on all of them, and every later one raises `StateLost`.
    """

    def __init__(self, module: Module, native: _native.Team, workers: int) -> None:
        self._module, self._workers = module, workers
        self._native: _native.Team | None = native

    def _enter(self) -> _native.Team:
        self._module.enter(self._module.host_functions)
        if self._native is None:
            raise _native.PoolError("the team is closed")
        return self._native

    def _input(self, name: str, input: object) -> bytes | _native.Kept | list[bytes]:
        encode = partial(self._module.encode, takes_bytes=self._module.takes_bytes(name))
        if isinstance(input, Each):
            return [encode(value, f"inputs[{index}]") for index, value in enumerate(input.inputs)]
        return input._native if isinstance(input, Kept) else encode(input, "input")

    def _results(self, raw: list[_native.RawOutcome] | _native.RawOutcome) -> list[Any]:
        outcomes: list[_native.RawOutcome] = unwrap(raw)
        return [self._module.result(outcome) for outcome in outcomes]

    def call(self, name: str, input: object = None, /) -> list[Any]:
        """Calls a function on every worker, and returns the results in worker order or raises the first failure."""
        return self._results(blocking(self._enter().call, name, self._input(name, input)))

    async def acall(self, name: str, input: object = None, /) -> list[Any]:
        """Like `call`, for `asyncio`."""
        start = partial(self._enter().start, name, self._input(name, input))
        return self._results(await wait_for_job(self._module.unfinished, start))

    def run_function(self, name: str, input: object = None, /) -> list[Outcome]:
        """Like `call`, but returns each worker's whole outcome."""
        return [self._module.outcome(raw) for raw in blocking(self._enter().outcomes, name, self._input(name, input))]

    def submit(self, name: str, input: object = None, /) -> Future[list[Any]]:
        """Like `call`, without waiting."""
        return Future(
            self._module.unfinished, self, partial(self._enter().start, name, self._input(name, input)), self._results
        )

    def keep(self, name: str, input: object = None, /) -> Kept:
        """Queues a call whose results stay on the workers. If it fails, `join` says so."""
        return Kept(self._enter().keep(name, self._input(name, input)), name)

    def fetch(self, kept: Kept, worker_id: int) -> Any:
        """Waits for the result that one worker keeps."""
        return self._module.result(blocking(self._enter().fetch, kept._native, require_count("worker_id", worker_id)))

    def join(self) -> None:
        """Waits for all calls that are queued, and raises the first failure that nobody has been told of."""
        unwrap(blocking(self._enter().sync))

    async def ajoin(self) -> None:
        """Like `join`, for `asyncio`."""
        unwrap(await wait_for(self._enter().start_sync))

    @property
    def is_broken(self) -> bool:
        """Whether a call has found a worker to be lost."""
        return self._enter().is_broken()

    def __repr__(self) -> str:
        return f"<wexec.Team of {self._workers} workers with {self._module.name!r}{'' if self._native else ', closed'}>"
