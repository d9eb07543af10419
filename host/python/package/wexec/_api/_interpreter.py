"""Interpreters, which evaluate snippets of Python, JavaScript or TypeScript."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._data import _values
from .._data._options import JobOptions, as_text
from .._data._outcome import Outcome, unwrap
from .._waiting._awaiting import wait_for
from .._waiting._future import Future
from .._waiting._gevent import blocking
from ._plugin import Functions, Instance, Loaded
from ._session import Inputs, Session, variables

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Snippets(Functions):
    """A snippet is any statements, which may `await`. Its `inputs` and the host functions are global names in it."""

    def _snippet(self, code: str, inputs: Inputs) -> bytes:
        encode = _values.encode_rich if self._module.is_rich else _values.encode_json
        parts = (
            _values.encode_json(as_text("the code", code), "the code"),
            encode(variables(inputs), "inputs") if inputs else b"{}",
        )
        return _values.Encoded(b'{"code":%b,"inputs":%b}' % parts)

    def eval(self, code: str, inputs: Inputs = None, **options: Unpack[JobOptions]) -> Any:
        """Returns the value of the snippet's last expression, or raises a `JobError`."""
        return self.call("eval", self._snippet(code, inputs), **options)

    async def aeval(self, code: str, inputs: Inputs = None, **options: Unpack[JobOptions]) -> Any:
        """Like `eval`, for `asyncio`. Cancelling the task cancels the job."""
        return await self.acall("eval", self._snippet(code, inputs), **options)

    def run_code(self, code: str, inputs: Inputs = None, **options: Unpack[JobOptions]) -> Outcome:
        """Like `eval`, but returns the whole outcome, with what the snippet printed."""
        return self.run_function("eval", self._snippet(code, inputs), **options)

    async def arun_code(self, code: str, inputs: Inputs = None, **options: Unpack[JobOptions]) -> Outcome:
        """Like `run_code`, for `asyncio`."""
        return await self.arun_function("eval", self._snippet(code, inputs), **options)

    def submit_code(self, code: str, inputs: Inputs = None, **options: Unpack[JobOptions]) -> Future[Outcome]:
        """Like `run_code`, without waiting."""
        return self.submit_function("eval", self._snippet(code, inputs), **options)


class Repl(Snippets, Instance):
    """An interpreter whose snippets share their variables. They run one at a time, in a worker of its own."""


class Interpreter(Snippets, Loaded):
    """Evaluates each snippet in a fresh sandbox. Threads may share it."""

    def instance(self, *, rollback: bool = True) -> Repl:
        """Starts an interpreter that keeps its variables. With `rollback`, a snippet that reaches a limit is undone."""
        return Repl(self._module, self._start_instance(rollback), object())

    async def ainstance(self, *, rollback: bool = True) -> Repl:
        """Like `instance`, for `asyncio`."""
        return Repl(self._module, await self._await_instance(rollback), object())

    def session(self) -> Session:
        """Starts a session. That is quicker than `Pool.session`, which loads an interpreter each time."""
        return Session(self._module, unwrap(blocking(self._enter_apart().session)))

    async def asession(self) -> Session:
        """Like `session`, for `asyncio`."""
        return Session(self._module, unwrap(await wait_for(self._enter_apart().start_session)))

    def __repr__(self) -> str:
        return f"<wexec.Interpreter {self.name!r}, with the host functions {[*self._module.host_functions.functions]}>"
