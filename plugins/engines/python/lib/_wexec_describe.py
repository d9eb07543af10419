"""Compiles a script and lists its functions, without running it."""

import ast
import marshal
import warnings
from _wexec import compile_with_outline
from collections.abc import Iterator
from types import CodeType

# The host holds the code of each script, so a larger one is compiled again.
MAX_KEPT = 1 << 20

Function = ast.FunctionDef | ast.AsyncFunctionDef


def definitions(tree: ast.Module) -> Iterator[Function]:
    """Those under an `if` or a `try` are at the top level too. Each `elif` nests, so this does not recurse."""
    pending: list[ast.AST] = [*reversed(tree.body)]
    while pending:
        node = pending.pop()
        if isinstance(node, Function):
            yield node
        elif isinstance(node, ast.If | ast.Try | ast.With | ast.ExceptHandler):
            pending += reversed([*ast.iter_child_nodes(node)])


def as_source(node: ast.AST) -> str:
    try:
        return ast.unparse(node)
    except RecursionError:
        return "..."


def describe_function(function: Function) -> dict[str, str]:
    arguments = function.args
    keyword = "async def" if isinstance(function, ast.AsyncFunctionDef) else "def"
    result = f" -> {as_source(function.returns)}" if function.returns else ""
    return {
        "name": function.name,
        "signature": f"{keyword} {function.name}({as_source(arguments)}){result}",
        "doc": ast.get_docstring(function) or "",
        "input": "value" if arguments.posonlyargs or arguments.args or arguments.vararg else "none",
    }


def describe(source: str, path: str) -> dict[str, object]:
    """Returns what the export `DESCRIBE` ends with."""
    with warnings.catch_warnings(record=True, action="always") as warned:
        code, outline = compile_with_outline(source, path)
    functions = {function.name: describe_function(function) for function in definitions(outline)}
    # Each job has to print the warnings, which it does by compiling.
    return {"functions": [*functions.values()], "prepared": None if warned else to_text(code)}


def compile_program(source: str, path: str) -> CodeType:
    """Prints warnings only for a source that compiles, since one that `describe` refuses prints none."""
    with warnings.catch_warnings(record=True, action="always") as warned:
        code = compile(source, path, "exec", dont_inherit=True)
    return compile(source, path, "exec", dont_inherit=True) if warned else code


def to_text(code: CodeType) -> str | None:
    """Returns `None` if `from_text` would not give the same code."""
    try:
        data = marshal.dumps(code)
    except ValueError:
        # It is nested too deeply.
        return None
    return None if len(data) > MAX_KEPT or has_set(code) else data.hex()


def from_text(text: bytes) -> CodeType:
    code: CodeType = marshal.loads(bytes.fromhex(text))
    return code


def has_set(code: CodeType) -> bool:
    """`marshal` sorts the items of a constant set, which can change the order in which a loop meets them."""
    pending = [code]
    while pending:
        for constant in pending.pop().co_consts:
            if type(constant) is frozenset:
                return True
            if type(constant) is CodeType:
                pending.append(constant)
    return False
