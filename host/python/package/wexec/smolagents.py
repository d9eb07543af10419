"""Runs the code of a smolagents `CodeAgent` in a session: `CodeAgent(tools, model, executor=Executor())`.

It needs `pip install "wexec[smolagents]"`.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from smolagents.local_python_executor import CodeOutput, InterpreterError, PythonExecutor

from . import Pool, Session, Stop
from ._api._adapters import LazySession

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import PluginOptions

__all__ = ["Executor"]


def _host_function(name: str, tool: Any) -> Callable[..., object]:
    """`tool` may also be a managed agent."""

    def function(*args: object, **kwargs: object) -> object:
        result = tool(*args, **kwargs)
        if name == "final_answer":
            raise Stop(result)
        return result

    function.__doc__ = tool.description
    with suppress(AttributeError, ValueError):
        given = inspect.signature(tool.forward).parameters.values()
        function.__dict__["__signature__"] = inspect.Signature([it for it in given if it.name != "self"])
    return function


class Executor(PythonExecutor):  # type: ignore[misc]
    """It takes the keywords of `Pool.load`. Without a `pool`, it makes its own, which `cleanup` closes."""

    def __init__(self, pool: Pool | None = None, **options: Unpack[PluginOptions]) -> None:
        self._session = LazySession(pool, options)
        # After an error, the agent reads what was printed from here.
        self.state = {"_print_outputs": ""}

    @property
    def session(self) -> Session:
        """The session in which the agent's code runs, such as for its files."""
        return self._session.get()

    def send_tools(self, tools: Mapping[str, Any]) -> None:
        """Makes each a host function. `final_answer` stops the code."""
        self.session.add_host_functions({name: _host_function(name, tool) for name, tool in tools.items()})

    def send_variables(self, variables: Mapping[str, object]) -> None:
        """Sets global variables. It raises `TypeError` for one that is no rich value."""
        self.session.eval("", variables)

    def __call__(self, code_action: str) -> CodeOutput:
        """Runs a step. A last value that cannot cross is given as its display."""
        step = self.session.run_code(code_action)
        logs = self.state["_print_outputs"] = (step.stdout + step.stderr).decode(errors="replace")
        if not step.ok:
            raise InterpreterError(step.backtrace if step.status == "error" else f"{step.status}: {step.error}")
        output = step.display if step.output is None and not step.stopped else step.output
        return CodeOutput(output=output, logs=logs, is_final_answer=step.stopped)

    def cleanup(self) -> None:
        """Ends the session."""
        self._session.close()
