"""Plugins and their lasting instances."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Mapping, Sequence
from contextlib import aclosing
from contextvars import copy_context
from functools import partial
from typing import IO, TYPE_CHECKING, Any, TypeVar

from .. import _native
from .._data._info import ModuleInfo
from .._data._options import (
    CommandOptions,
    JobOptions,
    MapOptions,
    StrPath,
    as_bytes,
    parse_job,
    require_count,
    require_known,
)
from .._data._outcome import Outcome, unwrap
from .._services._host import Context, current
from .._waiting._awaiting import wait_for, wait_for_job
from .._waiting._future import Future
from .._waiting._gevent import blocking
from ._map import Map
from ._module import Module
from ._saving import Savable
from ._team import Team

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

T = TypeVar("T")
Stdin = bytes | str | IO[bytes] | IO[str]
# The function, or `None` for the program; its input; and its options.
Job = tuple[str | None, bytes, _native.Options | None]


class Functions:
    """What a plugin and an instance have in common.

    Each method that starts jobs takes these keywords: the limits `timeout`, `cpu_time`, `fuel`, `memory`,
    `max_output`, `max_disk`, `max_input`, `max_requests` and `max_response`; `retries` after a crash or timeout; `data`
    for `current_call`; `files` to put in the scratch folder and files, folders or globs to `collect` from it; `profile`
    to sample the guest; and, but for a `map`, files to stream `stdout` and `stderr` to.
    """

    def __init__(self, module: Module, native: _native.Plugin, instance: object = None) -> None:
        self._module, self._instance = module, instance
        self._native: _native.Plugin | None = native

    def _enter(self) -> _native.Plugin:
        self._module.enter(self._instance)
        if self._native is None:
            raise _native.PoolError("the instance is closed")
        return self._native

    def _options(
        self,
        given: Mapping[str, Any],
        known: type = JobOptions,
        loop: asyncio.AbstractEventLoop | None = None,
        args: Iterable[object] = (),
        stdin: object = None,
    ) -> _native.Options | None:
        has_host_functions = bool(self._module.host_functions.functions)
        if not (given or has_host_functions or known is CommandOptions):
            return None
        require_known(given, known)
        context = None
        if has_host_functions:
            context = Context(given.get("data"), loop, current.get(), self._instance, copy_context())
        return parse_job(given, context, args, stdin)

    def _job(
        self, name: str, input: object, given: Mapping[str, Any], loop: asyncio.AbstractEventLoop | None = None
    ) -> Job:
        if not isinstance(name, str):
            raise TypeError(f"the name of a function is a string, not {type(name).__name__}")
        data = self._module.encode(input, "input", self._module.takes_bytes(name))
        return name, data, self._options(given, JobOptions, loop)

    def _submit(self, job: Job, convert: Callable[[Any], T]) -> Future[T]:
        return Future(self._module.unfinished, self, partial(self._enter().start, *job), convert)

    async def _await(self, job: Job) -> Outcome:
        return self._module.outcome(await wait_for_job(self._module.unfinished, partial(self._enter().start, *job)))

    def call(self, name: str, input: object = None, /, **options: Unpack[JobOptions]) -> Any:
        """Calls a function, and returns its result or raises a `JobError`."""
        return self._module.result(blocking(self._enter().run, *self._job(name, input, options)))

    async def acall(self, name: str, input: object = None, /, **options: Unpack[JobOptions]) -> Any:
        """Like `call`, for `asyncio`. Cancelling the task cancels the job."""
        return (await self.arun_function(name, input, **options)).result()

    def run_function(self, name: str, input: object = None, /, **options: Unpack[JobOptions]) -> Outcome:
        """Calls a function, and returns its whole outcome, whatever that is."""
        return self._module.outcome(blocking(self._enter().run, *self._job(name, input, options)))

    async def arun_function(self, name: str, input: object = None, /, **options: Unpack[JobOptions]) -> Outcome:
        """Like `run_function`, for `asyncio`."""
        return await self._await(self._job(name, input, options, asyncio.get_running_loop()))

    def submit(self, name: str, input: object = None, /, **options: Unpack[JobOptions]) -> Future[Any]:
        """Queues a call without waiting, and returns the future of its result."""
        return self._submit(self._job(name, input, options), self._module.result)

    def submit_function(self, name: str, input: object = None, /, **options: Unpack[JobOptions]) -> Future[Outcome]:
        """Like `submit`, but the future's result is the whole outcome."""
        return self._submit(self._job(name, input, options), self._module.outcome)

    def try_submit(self, name: str, input: object = None, /, **options: Unpack[JobOptions]) -> Future[Any]:
        """Like `submit`, but raises `QueueFull` if `queue_capacity` jobs are waiting for a worker."""
        start = partial(blocking, self._enter().try_start, name, *self._job(name, input, options)[1:])
        return Future(self._module.unfinished, self, start, self._module.result)

    def map(
        self, name: str, inputs: Iterable[object], /, *, ordered: bool = True, **options: Unpack[MapOptions]
    ) -> Generator[Outcome, None, None]:
        """Calls a function for each of `inputs` on all workers, and yields the outcomes.

        It is lazy, takes inputs only a bounded distance ahead, and cancels what is left when it is closed or dropped.
        With `ordered=False`, outcomes come as their jobs end, and `index` says whose each is.
        """
        return self._map(name, inputs, ordered, self._options(options, MapOptions)).outcomes()

    async def amap(
        self, name: str, inputs: Iterable[object], /, *, ordered: bool = True, **options: Unpack[MapOptions]
    ) -> AsyncGenerator[Outcome, None]:
        """Like `map`, for `async for`. The inputs are still a plain iterable, which is read on the loop."""
        parsed = self._options(options, MapOptions, asyncio.get_running_loop())
        unwrap(await wait_for(self._enter().start_prepare))
        async with aclosing(self._map(name, inputs, ordered, parsed).async_outcomes()) as outcomes:
            async for outcome in outcomes:
                yield outcome

    def _map(self, name: str, inputs: Iterable[object], ordered: bool, options: _native.Options | None) -> Map:
        feed = unwrap(blocking(self._enter().feed, name, options, ordered))
        return Map(self._module, feed, inputs, self._module.takes_bytes(name))


class Instance(Functions, Savable):
    """One instance of a plugin, in a worker of its own, that keeps its state from call to call.

    Its calls run one at a time, in order. After one that traps or reaches a limit, the rest raise `StateLost`, unless
    it rolls back.
    """

    def _twin(self, native: _native.Plugin) -> Self:
        return type(self)(self._module, native, object())

    def __repr__(self) -> str:
        return f"<wexec.{type(self).__name__} of {self._module.name!r}{'' if self._native else ', closed'}>"


class Loaded(Functions):
    """What a plugin and an interpreter have in common."""

    @property
    def name(self) -> str:
        """What messages call it."""
        return self._module.name

    @property
    def limits(self) -> dict[str, float | None]:
        """The limits that its jobs inherit, in seconds or bytes. `None` is no limit."""
        values = self._module.limits.values()
        return {name: value / 1e9 if value and is_time else value for name, value, is_time in values}

    def _start_instance(self, rollback: bool) -> _native.Plugin:
        return unwrap(blocking(self._enter_apart().instance, rollback))

    async def _await_instance(self, rollback: bool) -> _native.Plugin:
        started: _native.Plugin = unwrap(await wait_for(partial(self._enter_apart().start_instance, rollback)))
        return started

    def _enter_apart(self) -> _native.Plugin:
        """For what takes none of the pool's workers."""
        self._module.pool.require_open()
        assert self._native is not None
        return self._native


class Plugin(Loaded):
    """A module or script that is ready to run. Each of its jobs gets a fresh sandbox. Threads may share it."""

    @property
    def info(self) -> ModuleInfo:
        """What the module is and exports."""
        return self._module.info

    def _command(
        self, args: Iterable[object], stdin: Stdin, given: CommandOptions, loop: asyncio.AbstractEventLoop | None = None
    ) -> Job:
        file = stdin if hasattr(stdin, "read") else None
        data = as_bytes("`stdin`", stdin) if file is None else b""
        return None, data, self._options(given, CommandOptions, loop, args, file)

    def run(self, args: Sequence[StrPath] = (), stdin: Stdin = b"", **options: Unpack[CommandOptions]) -> Outcome:
        """Runs it as a whole program, which also takes the keyword `env`. A file as `stdin` is read on demand."""
        return self._module.outcome(blocking(self._enter().run, *self._command(args, stdin, options)))

    async def arun(
        self, args: Sequence[StrPath] = (), stdin: Stdin = b"", **options: Unpack[CommandOptions]
    ) -> Outcome:
        """Like `run`, for `asyncio`."""
        return await self._await(self._command(args, stdin, options, asyncio.get_running_loop()))

    def submit_run(
        self, args: Sequence[StrPath] = (), stdin: Stdin = b"", **options: Unpack[CommandOptions]
    ) -> Future[Outcome]:
        """Like `run`, without waiting."""
        return self._submit(self._command(args, stdin, options), self._module.outcome)

    def _rolls_back(self, rollback: bool | None) -> bool:
        return self.info.kind == "script" if rollback is None else rollback

    def instance(self, *, rollback: bool | None = None) -> Instance:
        """Starts an instance that keeps its state.

        With `rollback`, a call that would lose the state is undone instead. That is the default for a script.
        """
        return Instance(self._module, self._start_instance(self._rolls_back(rollback)), object())

    async def ainstance(self, *, rollback: bool | None = None) -> Instance:
        """Like `instance`, for `asyncio`."""
        return Instance(self._module, await self._await_instance(self._rolls_back(rollback)), object())

    def team(self, workers: int, *, groups: int = 1) -> Team:
        """Starts `workers` instances that can reach each other, split in order into `groups` of equal size."""
        sizes = require_count("workers", workers), require_count("groups", groups)
        return Team(self._module, unwrap(blocking(self._enter_apart().team, *sizes)), workers)

    async def ateam(self, workers: int, *, groups: int = 1) -> Team:
        """Like `team`, for `asyncio`."""
        sizes = require_count("workers", workers), require_count("groups", groups)
        return Team(self._module, unwrap(await wait_for(partial(self._enter_apart().start_team, *sizes))), workers)

    def __repr__(self) -> str:
        functions = ", ".join(function.name for function in self.info.functions)
        return f"<wexec.Plugin {self.name!r}, a {self.info.kind}{f' with {functions}' if functions else ''}>"
