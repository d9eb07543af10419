"""Compiles a function that waits once more, as a generator, so that its thread can be paused in it."""

import ast
import functools
import linecache
from collections.abc import Callable
from copy import deepcopy
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

# A call is only looked at if it has one of these names, or that of a function in the same file that waits.
WAITS = frozenset("** acquire done empty get is_alive is_set join put result sleep wait wait_for".split())
# These may wait where they cannot be paused.
HOLDS = ("**", "as_completed", "run", "run_forever", "run_until_complete")
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
COMPREHENSIONS = (ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp)
# The flags of generators and coroutines.
IS_RESUMABLE = 0x2A0
# The free variable through which the new code reaches `_wexec_steps`.
STEPS = "_wexec_steps"
CALL = f"{STEPS}.unwrap((yield from _wexec_value.steps)) if {STEPS}.is_paused(_wexec_value := 0) else _wexec_value"
FETCH = f"_wexec_value = yield from _wexec_value\nif {STEPS}.is_end(_wexec_value): break\nITEM = _wexec_value"
# A generator would turn this into a `RuntimeError`.
BODY = f"try: pass\nexcept {STEPS}.STOP as _wexec_value: return {STEPS}.Raised(_wexec_value)\nreturn\nyield"


def name_of(node: ast.AST) -> str | None:
    """Returns the name that `node` calls, unless that is plainly a method of a dict or a string.

    The call that a decorator passes on could be of anything, and has the name `**`.
    """
    if not isinstance(node, ast.Call):
        return None
    if isinstance(node.func, ast.Name) and any(it.arg is None for it in node.keywords):
        return "**"
    if isinstance(node.func, ast.Attribute):
        is_plain = isinstance(node.func.value, ast.Constant) or (node.func.attr == "get" and node.args)
        return None if is_plain else node.func.attr
    return node.func.id if isinstance(node.func, ast.Name) else None


def with_callers(names: set[str], calls: list[tuple[str, set[str | None]]]) -> set[str]:
    while more := {name for name, called in calls if called & names} - names:
        names |= more
    return names


class File:
    def __init__(self, source: str) -> None:
        # By name and first line. Lambdas that share a line cannot be told apart.
        self.definitions: dict[tuple[str, int], ast.FunctionDef | None] = {}
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Lambda):
                body = ast.copy_location(ast.Return(node.body), node)
                node = ast.copy_location(ast.FunctionDef("<lambda>", node.args, [body]), node)
            if isinstance(node, ast.FunctionDef):
                key = (node.name, node.decorator_list[0].lineno if node.decorator_list else node.lineno)
                self.definitions[key] = None if key in self.definitions else node
        functions = [it for it in self.definitions.values() if it]
        calls = [
            (function.name, {"wait" if type(it) is ast.With else name_of(it) for it in ast.walk(function)})
            for function in functions
        ]
        self.waits = with_callers(set(WAITS), calls)
        # The functions that may keep the starter of their thread from going on.
        self.holding = with_callers({*HOLDS, *(it.name for it in functions if self.may_hold(it))}, calls)

    def may_hold(self, function: ast.FunctionDef) -> bool:
        """A loop with no wait may be spinning until the starter acts, and a comprehension cannot be paused."""
        return any(
            not self.may_wait(it) if isinstance(it, ast.While) else isinstance(it, COMPREHENSIONS) and self.may_wait(it)
            for it in ast.walk(function)
        )

    def may_wait(self, node: ast.AST) -> bool:
        return any(type(it) is ast.With or name_of(it) in self.waits for it in ast.walk(node))


@functools.cache
def find(code: CodeType, path: str) -> tuple[File, ast.FunctionDef] | None:
    file = None if code.co_flags & IS_RESUMABLE else read(path)
    node = file and file.definitions.get((code.co_name, code.co_firstlineno))
    return (file, node) if file and node else None


@functools.cache
def read(path: str) -> File | None:
    try:
        return File("".join(linecache.getlines(path)))
    except SyntaxError:
        return None


def may_run_at_once(function: Any) -> bool:
    function = function.__func__ if type(function) is MethodType else function
    if type(function) is not FunctionType or not (found := find(function.__code__, function.__code__.co_filename)):
        return False
    file, node = found
    return not file.may_hold(node) and not any(name_of(it) in file.holding for it in ast.walk(node))


def template(source: str, place: ast.AST) -> Any:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        ast.copy_location(node, place)
    return tree.body


class Rewriter(ast.NodeTransformer):
    def __init__(self, file: File) -> None:
        self.file = file

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, (*SCOPES, *COMPREHENSIONS)):
            return node
        self.generic_visit(node)
        if isinstance(node, ast.Call) and name_of(node) in self.file.waits:
            node.func = self.through(f"{STEPS}.pick()", node.func)
            choice = template(CALL, node)[0].value
            choice.test.args[0].value = node
            return choice
        if isinstance(node, ast.withitem):
            node.context_expr = self.through(f"(yield from {STEPS}.entering())", node.context_expr)
        if isinstance(node, ast.For) and isinstance(node.iter, ast.Call) and name_of(node.iter) == "iter":
            return self.until_sentinel(node, node.iter.args)
        return node

    def through(self, source: str, argument: ast.expr) -> Any:
        outer = template(source, argument)[0].value
        (outer if isinstance(outer, ast.Call) else outer.value).args.append(argument)
        return outer

    def until_sentinel(self, loop: Any, arguments: list[ast.expr]) -> Any:
        """For `for item in iter(queue.get, None)`."""
        if len(arguments) != 2 or loop.orelse:
            return loop
        fetch, check, assign = template(FETCH, loop)
        assign.targets = [loop.target]
        arguments.insert(0, loop.iter.func)
        loop.iter.func = template(f"{STEPS}.fetches", loop)[0].value
        loop.target, loop.body = fetch.targets[0], [fetch, check, assign, *loop.body]
        return loop


@functools.cache
def recompile(code: CodeType, path: str) -> CodeType | None:
    if not (found := find(code, path)):
        return None
    file, node = found[0], deepcopy(found[1])
    if not file.may_wait(node) and not any(name_of(it) == "iter" for it in ast.walk(node)):
        return None
    if {ast.unparse(it.func) for it in ast.walk(node) if isinstance(it, ast.Call)} & {node.name, f"self.{node.name}"}:
        # Generators cannot recurse as deep as functions can.
        return None
    body = template(BODY, node)
    body[0].body = [Rewriter(file).visit(statement) for statement in node.body]
    # The function's own name must still mean what it did.
    node.body, node.decorator_list, node.name = body, [], "_wexec_function"
    # Private names are mangled with the name of the innermost class.
    scopes = code.co_qualname.split(".")
    classes = [name for name, inner in zip(scopes, scopes[1:], strict=False) if "<locals>" not in (name, inner)]
    outer = template(f"def outer({', '.join((STEPS, *code.co_freevars))}): pass", node)[0]
    outer.body = [node]
    if classes:
        holder = template(f"class {classes[-1]}: pass", node)[0]
        holder.body = [outer]
        outer = holder
    try:
        new = compile(ast.Module([outer], []), path, "exec", dont_inherit=True)
    except SyntaxError:
        return None
    while new.co_name != node.name:
        new = [it for it in new.co_consts if isinstance(it, CodeType) and it.co_name != "__annotate__"][-1]
    # The source may not be what the function was compiled from.
    if not set(code.co_names) <= set(new.co_names) or not set(new.co_freevars) <= {STEPS, *code.co_freevars}:
        return None
    return new.replace(co_name=code.co_name, co_qualname=code.co_qualname)


def pausable(function: FunctionType, steps: object) -> Callable[..., Any] | None:
    code = function.__code__
    if (new := recompile(code, code.co_filename)) is None:
        return None
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True)) | {STEPS: CellType(steps)}
    closure = tuple(cells[name] for name in new.co_freevars)
    return FunctionType(new, function.__globals__, None, function.__defaults__, closure, function.__kwdefaults__)
