"""Runs the code of a DSPy module in a session: `dspy.RLM(signature, interpreter_factory=Interpreter)`.

It needs `pip install "wexec[dspy]"`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from dspy.primitives.code_interpreter import CodeExecutionError, CodeInterpreterError, FinalOutput

from . import JobError, Pool, PoolError, Step, Stop
from ._api._adapters import LazySession
from ._services._describing import describe_function

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import PluginOptions

__all__ = ["Interpreter"]

# No other code could do better after one of these.
_FATAL = ("cancelled", "crashed", "internal_error", "invalid_input", "state_lost")
_SYNTAX_ERRORS = ("SyntaxError", "IndentationError", "TabError")


def _removed(name: str, *_: object, **__: object) -> NoReturn:
    raise NameError(f"name {name!r} is not defined")


def _as_plain(tool: Callable[..., object]) -> Callable[..., object]:
    """DSPy's code does not await its tools. The host awaits what this returns."""

    def plain(*args: object, **kwargs: object) -> object:
        return tool(*args, **kwargs)

    plain.__dict__["__wrapped__"], plain.__doc__ = tool, tool.__doc__
    return plain if describe_function(tool)[2] else tool


class Interpreter:
    """A `CodeInterpreter`. It takes the keywords of `Pool.load`. Without a `pool`, it makes its own."""

    execution_instructions = (
        "Code runs as CPython with its standard library, in a sandbox that has no network. Variables, imports and "
        "files last from one execution to the next. Tools and SUBMIT are global functions."
    )

    def __init__(
        self,
        tools: Mapping[str, Callable[..., object]] | None = None,
        output_fields: list[dict[str, Any]] | None = None,
        *,
        pool: Pool | None = None,
        **options: Unpack[PluginOptions],
    ) -> None:
        self.tools, self.output_fields = dict(tools or {}), output_fields
        self._session: LazySession | None = LazySession(pool, options)
        # The tools as the session has them.
        self._sent: dict[str, Callable[..., object]] = {}

    def provide_dspy(self) -> NoReturn:
        """Tells DSPy not to offer sub-agents to the model."""
        raise CodeExecutionError("dspy needs native extensions, so it cannot be imported in wexec")

    def _submit(self, *args: object, **kwargs: object) -> NoReturn:
        """Ends the run with these outputs."""
        names = [field["name"] for field in self.output_fields or [{"name": "output"}]]
        values = dict(zip(names, args, strict=False)) | kwargs
        if len(args) + len(kwargs) != len(names) or set(values) != set(names):
            raise TypeError(f"SUBMIT takes {', '.join(names)}")
        raise Stop(values)

    def _run(self, code: str, variables: Mapping[str, object] | None) -> Step:
        if self._session is None:
            raise CodeInterpreterError("the interpreter has been shut down")
        tools = {**self.tools, "SUBMIT": self._submit}
        changed = {name: _as_plain(tool) for name, tool in tools.items() if self._sent.get(name) != tool}
        changed |= {name: partial(_removed, name) for name in self._sent if name not in tools}
        try:
            self._session.get().add_host_functions(changed)
            self._sent = tools
            return self._session.get().run_code(code, variables)
        except (JobError, PoolError, TypeError) as error:
            raise CodeInterpreterError(str(error)) from error

    def start(self) -> None:
        """Starts the session, unless it has started."""
        self.execute("")

    def execute(self, code: str, variables: Mapping[str, object] | None = None) -> FinalOutput | str | None:
        """Returns a `FinalOutput` if the code calls `SUBMIT`. Otherwise it returns the output and the last value."""
        step = self._run(code, variables)
        if step.status in _FATAL:
            raise CodeInterpreterError(step.text)
        # A syntax error that the code raises as it runs has frames before it.
        if (step.error or "").startswith(_SYNTAX_ERRORS) and not (step.backtrace or "").startswith("Traceback"):
            raise SyntaxError(step.text)
        if not step.ok:
            raise CodeExecutionError(step.text)
        return FinalOutput(step.output) if step.stopped else step.text or None

    def shutdown(self) -> None:
        """Ends the session."""
        session, self._session = self._session, None
        if session is not None:
            session.close()
