"""Compiles and evaluates the snippets of an interpreter."""

import _wexec_wide
import ast
import linecache
from types import CodeType
from typing import Any

CO_COROUTINE = 0x80
FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT

count = 0
# Their globals.
scope: dict[str, Any] = {}


def remember(path: str, source: str) -> None:
    """Lets tracebacks and `inspect` find the lines of a file that no grant has."""
    linecache.cache[path] = (len(source), None, [f"{line}\n" for line in source.split("\n")], path)


def evaluate(snippet: dict[str, Any]) -> Any:
    """Returns the value of the last statement, if that is an expression, or else a coroutine that gives it."""
    codes = prepare(snippet["code"], snippet.get("inputs", ()))
    return evaluate_awaiting(codes) if awaits(codes) else evaluate_plainly(codes)


def prepare(source: str, inputs: Any) -> list[CodeType]:
    """Returns the code of its statements, and then that of its last expression."""
    global count
    count += 1
    path = f"<snippet-{count}>"
    remember(path, source)
    scope.update(inputs)
    _wexec_wide.adapt_to(source, scope)
    if "\n" not in source:
        try:
            return [compile(source, path, "eval", FLAGS, True)]
        except SyntaxError:
            pass
    tree: Any = compile(source, path, "exec", FLAGS | ast.PyCF_ONLY_AST, True)
    last = [ast.Expression(tree.body.pop().value)] if tree.body and type(tree.body[-1]) is ast.Expr else []
    statements = compile(tree, path, "exec", FLAGS, True)
    return [statements, *(compile(expression, path, "eval", FLAGS, True) for expression in last)]


def awaits(codes: list[CodeType]) -> bool:
    return bool((codes[0].co_flags | codes[-1].co_flags) & CO_COROUTINE)


def evaluate_plainly(codes: list[CodeType]) -> Any:
    for code in codes:
        value = eval(code, scope)
    return value


async def evaluate_awaiting(codes: list[CodeType]) -> Any:
    for code in codes:
        value = eval(code, scope)
        if code.co_flags & CO_COROUTINE:
            value = await value
    return value
