"""Lists the functions of a script without running it."""

import ast
from collections.abc import Iterator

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


def describe(function: Function) -> dict[str, str]:
    arguments = function.args
    keyword = "async def" if isinstance(function, ast.AsyncFunctionDef) else "def"
    result = f" -> {as_source(function.returns)}" if function.returns else ""
    return {
        "name": function.name,
        "signature": f"{keyword} {function.name}({as_source(arguments)}){result}",
        "doc": ast.get_docstring(function) or "",
        "input": "value" if arguments.posonlyargs or arguments.args or arguments.vararg else "none",
    }


def functions(source: str, path: str) -> list[dict[str, str]]:
    tree = ast.parse(source, path)
    # Some errors, such as a `return` outside a function, only show now.
    compile(tree, path, "exec", dont_inherit=True)
    return list({function.name: describe(function) for function in definitions(tree)}.values())
