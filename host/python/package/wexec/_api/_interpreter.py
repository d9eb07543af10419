"""Interpreters, which evaluate snippets of Python, JavaScript or TypeScript."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._data import _values
from .._data._options import JobOptions, as_pairs, as_text
from .._data._outcome import Outcome
from .._waiting._future import Future
from ._plugin import Functions, Instance, Loaded

if TYPE_CHECKING:
    from typing_extensions import Unpack

Inputs = Mapping[str, object] | None


def _variables(inputs: Mapping[str, object]) -> dict[str, object]:
    pairs = as_pairs("inputs", inputs, lambda _, it: it)
    variables = dict(pairs)
    if len(variables) < len(pairs):
        raise TypeError("two keys of `inputs` name the same variable")
    return variables


def _snippet(code: str, inputs: Inputs) -> bytes:
    variables = _values.encode_json(_variables(inputs), "inputs") if inputs else b"{}"
    return b'{"code":%b,"inputs":%b}' % (_values.encode_json(as_text("the code", code), "the code"), variables)


class Snippets(Functions):
    """A snippet is any statements, which may `await`. Its `inputs` and the host functions are global names in it."""

    def eval(self, code: str, inputs: Inputs = None, **options: Unpack[JobOptions]) -> Any:
        """Returns the value of the snippet's last expression, or raises a `JobError`."""
        return self.call("eval", _snippet(code, inputs), **options)

    async def aeval(self, code: str, inputs: Inputs = None, **options: Unpack[JobOptions]) -> Any:
        """Like `eval`, for `asyncio`. Cancelling the task cancels the job."""
        return await self.acall("eval", _snippet(code, inputs), **options)

    def run_code(self, code: str, inputs: Inputs = None, **options: Unpack[JobOptions]) -> Outcome:
        """Like `eval`, but returns the whole outcome, with what the snippet printed."""
        return self.run_function("eval", _snippet(code, inputs), **options)

    async def arun_code(self, code: str, inputs: Inputs = None, **options: Unpack[JobOptions]) -> Outcome:
        """Like `run_code`, for `asyncio`."""
        return await self.arun_function("eval", _snippet(code, inputs), **options)

    def submit_code(self, code: str, inputs: Inputs = None, **options: Unpack[JobOptions]) -> Future[Outcome]:
        """Like `run_code`, without waiting."""
        return self.submit_function("eval", _snippet(code, inputs), **options)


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

    def __repr__(self) -> str:
        return f"<wexec.Interpreter {self.name!r}, with the host functions {[*self._module.host_functions.functions]}>"
