"""Host functions: what a guest calls in this process."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextvars
import inspect
import logging
import traceback
import weakref
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from .. import _native
from .._data import _values
from .._data._options import as_pairs
from .._waiting import _gevent, _threads
from .._waiting._waiters import SIGNAL_INTERVAL
from ._describing import describe_error, signature_of


class Stop(BaseException):
    """A host function raises this to end the step of a session at once. The step's `output` is then `value`.

    The session keeps its state. To a job that is in no session, this is an ordinary error.
    """

    def __init__(self, value: object = None) -> None:
        super().__init__(value)
        self.value = value


@dataclass(frozen=True)
class Context:
    """What the host functions of a job know of its caller."""

    data: object
    # That of a caller who awaits the job.
    loop: asyncio.AbstractEventLoop | None
    # The host function that started the job, if one did.
    parent: HostCall | None
    # Stands for the instance that runs the job, unless one of the pool's workers does.
    instance: object
    variables: contextvars.Context
    # The values with which host functions have stopped the job. The first counts.
    stops: list[object] = field(default_factory=list)


class HostCall:
    """What a host function knows of the job that calls it. `current_call` returns it."""

    def __init__(self, request: _native.Request, functions: HostFunctions) -> None:
        self._request, self._functions = request, functions
        # A team's job or a plugin's `init` has none, and runs on a worker of its own.
        self._context: Context = request.context() or Context(None, None, None, functions, contextvars.Context())
        self._has_returned = False

    @property
    def data(self) -> Any:
        """What the job was given as `data`. The guest never sees it."""
        return self._context.data

    @property
    def seconds_left(self) -> float | None:
        """The time until the job times out."""
        return self._request.seconds_left()

    @property
    def is_cancelled(self) -> bool:
        """Whether the job has ended, so that nobody waits for the reply."""
        return self._request.is_cancelled()

    def __repr__(self) -> str:
        return f"<wexec.HostCall data={self.data!r} seconds_left={self.seconds_left}>"


current: contextvars.ContextVar[HostCall | None] = contextvars.ContextVar("wexec.current_call", default=None)


def current_call() -> HostCall:
    """In a host function, returns what it knows of its job. Elsewhere it raises `RuntimeError`."""
    call = current.get()
    if call is None:
        raise RuntimeError("`current_call` only works in a host function")
    return call


class Reentry:
    """Refuses what a host function asks of its own pool if that would have to wait for the function to return."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        # The host functions that hold one of the pool's workers and have asked for another, in the order of asking.
        # It has no lock, since an `async` host function may run on the main thread.
        self._askers: dict[HostCall, None] = {}

    def _callers(self, call: HostCall | None) -> list[HostCall]:
        """Those of this pool's host functions that wait for `call`, which is among them."""
        callers = []
        while call is not None and not call._has_returned and not call.is_cancelled:
            if call._functions.reentry is self:
                callers.append(call)
            call = call._context.parent
        return callers

    def check_job(self, call: HostCall, instance: object) -> None:
        """Checks a job for `instance`, or with `None` for one of the pool's workers."""
        callers = [caller for caller in self._callers(call) if caller._context.instance is instance]
        if callers and instance is not None:
            raise _native.PoolError("a host function cannot use the instance or team that is waiting for it")
        new = [caller for caller in callers if caller not in self._askers]
        self._askers.update(dict.fromkeys(new))
        askers = [asker for asker in self._askers.copy() if not asker.is_cancelled]
        if any(caller in askers[self._workers - 1 :] for caller in new):
            for caller in new:
                self._askers.pop(caller, None)
            raise _native.PoolError(
                f"no worker is left for a job that a host function starts, since all {self._workers} would be "
                "waiting for one; give such jobs a pool of their own"
            )

    def check_close(self, call: HostCall | None) -> None:
        if self._callers(call):
            raise _native.PoolError("a host function cannot wait for its own pool to close")

    def leave(self, call: HostCall) -> None:
        call._has_returned = True
        self._askers.pop(call, None)


class HostFunctions:
    """Those of one plugin. Rust holds them weakly, so that a function which refers to its plugin is no leak."""

    def __init__(self, reentry: Reentry, is_rich: bool) -> None:
        self.functions: dict[str, tuple[Callable[..., object], list[inspect.Parameter] | None]] = {}
        self.reentry, self.is_rich = reentry, is_rich
        # That of the module.
        self.kind = ""
        self.is_of_session = False

    def add(self, given: Mapping[str, Callable[..., object]]) -> dict[str, Callable[..., object]]:
        """Adds all of them or none, and returns them."""
        functions = dict(as_pairs("host_functions", given, lambda _, function: function))
        for name, function in functions.items():
            if not callable(function):
                raise TypeError(f"the host function {name!r} is of type {type(function).__name__}, and not callable")
        self.functions.update({name: (function, _parameters(function)) for name, function in functions.items()})
        return functions

    def handler(self, name: str) -> Callable[[_native.Request], None]:
        return partial(_handle, weakref.ref(self), name)

    def _decode(
        self, request: _native.Request, parameters: list[inspect.Parameter] | None
    ) -> tuple[list[Any], dict[str, Any]]:
        if not self.is_rich and self.kind not in ("script", "extism", "component", "library_component"):
            return _arguments(request, parameters), {}
        args, kwargs = _shaped_arguments(request, _values.decode_rich if self.is_rich else _values.decode)
        if self.kind == "extism":
            args = [bytes(it) if isinstance(it, list) else it for it in args]
        return args, kwargs

    def _encode(self, result: object, name: str) -> bytes:
        if self.is_rich:
            return _values.encode_rich(result, name)
        if self.kind == "script":
            return _values.encode_json(result, name)
        return _values.encode(result, name, takes_bytes=self.kind == "extism")

    def answer(self, name: str, request: _native.Request, call: HostCall) -> None:
        current.set(call)
        try:
            function, parameters = self.functions[name]
            args, kwargs = self._decode(request, parameters)
            result = function(*args, **kwargs)
            if inspect.isawaitable(result):
                result = _gevent.blocking(contextvars.copy_context().run, _wait, result, call)
            request.reply(self._encode(result, f"{name}(...)"))
        except BaseException as error:
            _gevent.pass_on(error)
            self._fail(name, request, call, error)
        finally:
            self.reentry.leave(call)

    def _fail(self, name: str, request: _native.Request, call: HostCall, error: BaseException) -> None:
        if self.is_of_session and isinstance(error, Stop):
            call._context.stops.append(error.value)
            return request.stop()
        logging.getLogger("wexec").debug("the host function `%s` failed", name, exc_info=error)
        text = "".join(traceback.format_exception_only(error)).strip().encode(errors="backslashreplace").decode()
        return request.fail_as(text, describe_error(error)) if self.is_of_session else request.fail(text)


def _handle(reference: weakref.ref[HostFunctions], name: str, request: _native.Request) -> None:
    functions = reference()
    if functions is not None and not request.is_cancelled():
        call = HostCall(request, functions)
        call._context.variables.copy().run(functions.answer, name, request, call)


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter] | None:
    if (signature := signature_of(function)) is None:
        return None
    parameters = signature.parameters.values()
    return [it for it in parameters if it.kind not in (it.KEYWORD_ONLY, it.VAR_KEYWORD)]


def _shaped_arguments(request: _native.Request, decode: Callable[[bytes], Any]) -> tuple[list[Any], dict[str, Any]]:
    is_spread, has_keywords, is_bytes = request.shape()
    value: Any = request.data() if is_bytes else decode(request.data())
    args = (value or []) if is_spread else [value]
    return (args[:-1], args[-1]) if has_keywords else (args, {})


def _arguments(request: _native.Request, parameters: list[inspect.Parameter] | None) -> list[Any]:
    """A plugin sends one value, which is an array if it has several arguments. So the function has to tell."""
    if parameters == []:
        return []
    if parameters and parameters[0].annotation in (bytes, "bytes") and len(parameters) == 1:
        return [request.data()]
    try:
        value = _values.decode(request.data())
    except ValueError as error:
        raise TypeError(f"the argument is not JSON ({error}); to take bytes, annotate it as `bytes`") from None
    takes_several = parameters and (len(parameters) > 1 or parameters[0].kind == inspect.Parameter.VAR_POSITIONAL)
    return value if takes_several and isinstance(value, list) else [value]


def _wait(awaitable: Awaitable[object], call: HostCall) -> object:
    """Runs an `async` host function, and cancels it if its job ends first."""

    async def run() -> object:
        task = asyncio.ensure_future(_contain(awaitable))
        while not task.done():
            await asyncio.wait([task], timeout=SIGNAL_INTERVAL)
            if call.is_cancelled:
                task.cancel()
                await asyncio.wait([task])
        return task.result()

    context = call._context
    if context.loop is None and context.parent is not None:
        # The host function that waits for this job may be blocking the shared loop.
        return asyncio.run(run())
    loop = context.loop or _threads.shared_loop()
    future = asyncio.run_coroutine_threadsafe(run(), loop)
    while not concurrent.futures.wait([future], SIGNAL_INTERVAL).done:
        if loop.is_closed() or call.is_cancelled and not loop.is_running():
            raise RuntimeError("the event loop of the job's caller has stopped")
    return future.result()


async def _contain(awaitable: Awaitable[object]) -> object:
    try:
        return await awaitable
    except (SystemExit, KeyboardInterrupt) as error:
        # It would stop the loop.
        raise RuntimeError(repr(error)) from error
