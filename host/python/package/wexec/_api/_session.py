"""Sessions: interpreters that last, with the defaults that an agent's code tool needs."""

from __future__ import annotations

import asyncio
import errno
import os
from collections.abc import Callable, Mapping
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING, Any

from .. import _native
from .._data import _values
from .._data._options import JobOptions, StrPath, as_bytes, as_pairs, as_text, parse_job, require_known
from .._data._outcome import Step, unwrap
from .._services._describing import describe_function
from .._services._host import Context, HostFunctions, current
from .._waiting._awaiting import wait_for, wait_for_job
from .._waiting._gevent import blocking
from ._module import Module
from ._saving import Savable

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Inputs = Mapping[str, object] | None


def variables(inputs: Mapping[str, object]) -> dict[str, object]:
    pairs = as_pairs("inputs", inputs, lambda _, it: it)
    named = dict(pairs)
    if len(named) < len(pairs):
        raise TypeError("two keys of `inputs` name the same variable")
    return named


def _found(path: str, contents: bytes | None) -> bytes:
    if contents is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    return contents


class Session(Savable):
    """An interpreter whose snippets are steps that behave as in a notebook. They run in turn, in its own worker.

    Steps share their variables, and a working folder that lasts until the session is closed. Values are rich, any last
    value is a result, and `async` host functions can overlap. A step that reaches a limit is undone, but for its files.
    """

    def __init__(self, module: Module, native: _native.Session, functions: HostFunctions | None = None) -> None:
        self._module, self._identity = module, object()
        self._native: _native.Session | None = native
        self._functions = HostFunctions(module.host_functions.reentry, is_rich=True)
        self._functions.is_of_session = True
        given = (functions or module.host_functions).functions
        self.add_host_functions({name: function for name, (function, _) in given.items()})

    def _twin(self, native: _native.Session) -> Self:
        return type(self)(self._module, native, self._functions)

    def _open(self) -> _native.Session:
        if self._native is None:
            raise _native.PoolError("the session is closed")
        return self._native

    def _enter(self) -> _native.Session:
        self._module.enter(self._identity)
        return self._open()

    def _step(
        self, code: str, inputs: Inputs, given: Mapping[str, Any], loop: asyncio.AbstractEventLoop | None
    ) -> tuple[Context, tuple[str, list[tuple[str, bytes]], _native.Options]]:
        require_known(given, JobOptions)
        encoded = [(name, _values.encode_rich(it, f"inputs[{name!r}]")) for name, it in variables(inputs or {}).items()]
        context = Context(given.get("data"), loop, current.get(), self._identity, copy_context())
        return context, (as_text("the code", code), encoded, parse_job(given, context, (), None))

    def run_code(self, code: str, inputs: Inputs = None, **options: Unpack[JobOptions]) -> Step:
        """Runs a step, whatever comes of it. Its `inputs` become global variables. It takes the keywords of any job."""
        context, step = self._step(code, inputs, options, None)
        return Step(blocking(self._enter().run, *step), *context.stops[:1])

    async def arun_code(self, code: str, inputs: Inputs = None, **options: Unpack[JobOptions]) -> Step:
        """Like `run_code`, for `asyncio`. `async` host functions run on this loop. Cancelling undoes the step."""
        context, step = self._step(code, inputs, options, asyncio.get_running_loop())
        return Step(
            await wait_for_job(self._module.unfinished, partial(self._enter().start, *step)), *context.stops[:1]
        )

    def eval(self, code: str, inputs: Inputs = None, **options: Unpack[JobOptions]) -> Any:
        """Like `run_code`, but returns the step's `output` or raises a `JobError`."""
        return self.run_code(code, inputs, **options).result()

    async def aeval(self, code: str, inputs: Inputs = None, **options: Unpack[JobOptions]) -> Any:
        """Like `eval`, for `asyncio`."""
        return (await self.arun_code(code, inputs, **options)).result()

    def add_host_functions(self, host_functions: Mapping[str, Callable[..., object]], /) -> None:
        """Gives later steps more host functions, or others in place of some."""
        native = self._open()
        for name, function in self._functions.add(host_functions).items():
            native.add_host_function(name, self._functions.handler(name), *describe_function(function))

    def describe(self) -> str:
        """Returns the description of a tool that runs a model's code here, with the host functions' signatures."""
        return self._open().describe()

    def write_file(self, path: StrPath, contents: bytes | str) -> None:
        """Puts a file in the working folder, with the folders that lead to it. Text is written as UTF-8."""
        unwrap(blocking(self._enter().write_file, as_text("the path", path), as_bytes("the contents", contents)))

    async def awrite_file(self, path: StrPath, contents: bytes | str) -> None:
        """Like `write_file`, for `asyncio`."""
        file = as_text("the path", path), as_bytes("the contents", contents)
        unwrap(await wait_for(partial(self._enter().start_write_file, *file)))

    def read_file(self, path: StrPath) -> bytes:
        """Returns a regular file of the working folder. It raises `FileNotFoundError`, also for a symlink."""
        text = as_text("the path", path)
        return _found(text, unwrap(blocking(self._enter().read_file, text)))

    async def aread_file(self, path: StrPath) -> bytes:
        """Like `read_file`, for `asyncio`."""
        text = as_text("the path", path)
        return _found(text, unwrap(await wait_for(partial(self._enter().start_read_file, text))))

    def list_files(self) -> list[str]:
        """Returns the paths of the regular files in the working folder and below it, in order."""
        return unwrap(blocking(self._enter().list_files))

    async def alist_files(self) -> list[str]:
        """Like `list_files`, for `asyncio`."""
        paths: list[str] = unwrap(await wait_for(self._enter().start_list_files))
        return paths

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "" if self._native else ", closed"
        return f"<wexec.Session with the host functions {[*self._functions.functions]}{state}>"
