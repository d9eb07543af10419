"""Makes a session's host functions feel local: each has its signature and docstring, and raises built-in classes."""

import _wexec_host
import _wexec_json
import _wexec_overlap
import _wexec_rich
import ast
import builtins
import functools
from _wexec_host import HostError
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

# The descriptions as the last step got them, and the version of each function in those.
described = ""
versions: dict[str, int] = {}


def update(descriptions: str, functions: dict[str, Callable[..., Any]], scope: dict[str, Any]) -> None:
    """Defines the functions that are new. A step may have given the names of the others to values of its own."""
    global described
    if descriptions == described:
        return
    for it in _wexec_json.decode(descriptions.encode()):
        if versions.get(it["name"]) != it["version"]:
            scope[it["name"]] = functions[it["name"]] = define(it["name"], it["signature"], it["doc"], it["is_async"])
            versions[it["name"]] = it["version"]
    described = descriptions


def define(name: str, signature: str, doc: str, is_async: bool) -> Callable[..., Any]:
    def plain(*args: Any, **kwargs: Any) -> Any:
        return _wexec_host.call(name, args, kwargs)

    async def overlapping(*args: Any, **kwargs: Any) -> Any:
        return await _wexec_overlap.call(name, args, kwargs)

    function: Any = overlapping if is_async else plain
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__, function.__annotations__ = "wexec", doc or None, {}
    function.__signature__ = parse_signature(signature)
    return function  # type: ignore[no-any-return]


class Unknown:
    """Stands for a type or a default that only the host has."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text


def value_of(node: ast.expr | None) -> Any:
    if node is None:
        return Parameter.empty
    try:
        if not any(isinstance(part, ast.Call) for part in ast.walk(node)):
            return eval(compile(ast.Expression(node), "<signature>", "eval"), {})
    except Exception:
        pass
    return Unknown(ast.unparse(node))


def parse_signature(text: str) -> Signature | None:
    try:
        definition: Any = ast.parse(f"def f{text}: ...").body[0]
    except SyntaxError:
        return None
    given = definition.args
    positional = [(it, Parameter.POSITIONAL_ONLY) for it in given.posonlyargs]
    positional += [(it, Parameter.POSITIONAL_OR_KEYWORD) for it in given.args]  # type: ignore[misc]
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    nodes: list[tuple[Any, ...]] = [(*it, default) for it, default in zip(positional, defaults, strict=True)]
    nodes += [(given.vararg, Parameter.VAR_POSITIONAL, None)]
    nodes += [
        (it, Parameter.KEYWORD_ONLY, default) for it, default in zip(given.kwonlyargs, given.kw_defaults, strict=True)
    ]
    nodes += [(given.kwarg, Parameter.VAR_KEYWORD, None)]
    parameters = [
        Parameter(it.arg, kind, default=value_of(default), annotation=value_of(it.annotation))
        for it, kind, default in nodes
        if it is not None
    ]
    return Signature(parameters, return_annotation=value_of(definition.returns), __validate_parameters__=False)


# The engine would take the first two for a limit of the job's. The others mean something else to the language.
NOT_PASSED_ON = (MemoryError, RecursionError, StopIteration, StopAsyncIteration, BaseExceptionGroup)


@functools.cache
def host_class(name: str) -> type[HostError]:
    """A class that is both the built-in one and `HostError`, and shows as the first."""
    built_in = getattr(builtins, name, None)
    if not (isinstance(built_in, type) and issubclass(built_in, Exception)) or built_in is Exception:
        return HostError
    if issubclass(built_in, NOT_PASSED_ON):
        return HostError

    def as_in_host(error: Any) -> str:
        return str(vars(error).get("_message", ""))

    return type(name, (built_in, HostError), {"__module__": "builtins", "__str__": as_in_host})


def exception(details: dict[str, Any]) -> HostError:
    kind = host_class(details["class"])
    if kind is HostError:
        return HostError(details["text"])
    try:
        error = kind(*_wexec_rich.untag(details.get("args", [details["message"]])))
    except TypeError, ValueError:
        error = kind.__new__(kind, details["message"])
    vars(error)["_message"] = details["message"]
    if "own_class" in details:
        error.add_note(f"The host function raised it as {details['own_class']}.")
    return error
