"""Runs a script: as a program, as functions, or one snippet at a time. `engine_abi` has the numbers."""

import _wexec
import _wexec_describe
import ast
import atexit
import builtins
import functools
import gc
import linecache
import os
import site
import sys
import traceback
import warnings
import wexec
from _wexec import fact, finish
from _wexec_json import decode, encode

# A script may replace these in `builtins`.
from builtins import BaseException, compile, eval, isinstance, type  # noqa: A004, UP029
from collections.abc import Callable
from types import CodeType, CoroutineType, ModuleType
from typing import Any

SOURCE, NAME, HOST_FUNCTIONS, FUNCTIONS = range(4)
VALUE, EXCEPTION, INVALID_INPUT, INVALID_OUTPUT, SYNTAX_ERROR, OUT_OF_MEMORY, TOO_DEEP = range(7)
DESCRIBE, RUN_PROGRAM, RUN_TOP_LEVEL = -1, -2, -3

LIBRARY = os.path.dirname(__file__)
# Frames in these files are the engine's.
HIDDEN = (f"{LIBRARY}/_wexec", f"{LIBRARY}/wexec.py", "<frozen importlib")
# So are these, if they come before the script's first.
RUNNERS = f"{LIBRARY}/asyncio/"
CO_COROUTINE = 0x80
SNIPPET_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
SNIPPET_FUNCTION = {"name": "eval", "signature": "def eval(snippet)", "doc": "Evaluates a snippet.", "input": "value"}

# Each function of the script, and whether it takes an input.
functions: list[tuple[Callable[..., Any], bool]] = []
# Set while `random` is as a snapshot left it, and the script has not chosen a seed itself.
seed_random: Callable[[], None] | None = None
is_seed_chosen = False
snippets = 0
snippet_globals: dict[str, Any] = {}


def prepare() -> None:
    """Does once, when the engine is built, what every script would otherwise pay for."""
    site.setquit()
    for stream in (sys.stdout, sys.stderr):
        # What a job has printed must survive its being stopped.
        stream.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    sys.executable = sys._base_executable = ""  # type: ignore[attr-defined]
    try:
        _wexec_describe.functions("def f(x: int) -> int: ...\nraise ValueError", "warm.py")
        eval(compile("[0][1] + 1", "warm.py", "eval"))
    except IndexError as error:
        format_traceback(error)


def dispatch(task: int, data: bytes) -> None:
    global seed_random
    try:
        if task >= 0:
            if seed_random:
                seed_random()
                seed_random = None
            call(task, data)
        elif task == DESCRIBE:
            describe()
        elif task == RUN_TOP_LEVEL:
            run_top_level()
        else:
            run_program()
    except BaseException as error:
        report(error)
    flush()


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except AttributeError, ValueError:
            # The script has closed or removed it.
            pass


def call(index: int, data: bytes) -> None:
    function, takes_input = functions[index]
    if takes_input:
        try:
            argument = decode(data)
        except (ValueError, RecursionError) as error:
            return finish(INVALID_INPUT, f"it is not JSON: {error}".encode(), b"")
        result = function(argument)
    else:
        result = function()
    if type(result) is CoroutineType:
        result = run_coroutine(result)
    try:
        output = encode(result)
    except (TypeError, ValueError) as error:
        return finish(INVALID_OUTPUT, to_bytes(str(error)), b"")
    return finish(VALUE, output, b"")


def run_coroutine(coroutine: Any) -> Any:
    import asyncio

    return asyncio.run(coroutine)


def describe() -> None:
    source = fact(SOURCE)
    if source is None:
        return finish(VALUE, encode([SNIPPET_FUNCTION]), b"")
    try:
        with warnings.catch_warnings(action="ignore"):
            described = _wexec_describe.functions(source.decode(), script_path())
    except SyntaxError as error:
        place = f" at line {error.lineno} column {error.offset}" if error.lineno else ""
        return finish(SYNTAX_ERROR, to_bytes(f"{type(error).__name__}: {error.msg}{place}"), b"")
    return finish(VALUE, encode(described), b"")


def script_path() -> str:
    return (fact(NAME) or b"").decode()


def enter(module_name: str) -> dict[str, Any]:
    """Gives the interpreter this job's arguments and variables, and returns the globals of a new module."""
    arguments, variables = (joined.decode(errors="surrogateescape").split("\0")[:-1] for joined in _wexec.invocation())
    sys.argv = sys.orig_argv = [script_path(), *arguments[1:]]
    # These are libc's already, and setting them there again would take quadratic time.
    os.environ._data.update(zip(map(os.fsencode, variables[::2]), map(os.fsencode, variables[1::2]), strict=True))  # type: ignore[attr-defined]
    sys.path += filter(None, os.environ.get("PYTHONPATH", "").split(":"))
    module = sys.modules[module_name] = ModuleType(module_name)
    module.__builtins__ = builtins  # type: ignore[attr-defined]
    return vars(module)


def remember(path: str, source: str) -> None:
    """Lets tracebacks and `inspect` find the lines of a file that no grant has."""
    linecache.cache[path] = (len(source), None, [f"{line}\n" for line in source.split("\n")], path)


def execute(module_name: str) -> dict[str, Any]:
    source, path, scope = (fact(SOURCE) or b"").decode(), script_path(), enter(module_name)
    remember(path, source)
    scope["__file__"] = path
    eval(compile(source, path, "exec", dont_inherit=True), scope)
    return scope


def run_program() -> None:
    code = 0
    try:
        execute("__main__")
    except MemoryError, RecursionError:
        raise
    except SystemExit as stop:
        code = exit_code(stop)
    except BaseException as error:
        flush()
        if sys.excepthook is sys.__excepthook__:
            sys.stderr.write(f"{format_traceback(error)}\n")
        else:
            sys.excepthook(type(error), error, error.__traceback__)
        code = 1
    atexit._run_exitfuncs()
    # This closes files that the script has left open, which writes what they still hold.
    vars(sys.modules["__main__"]).clear()
    gc.collect()
    flush()
    os._exit(code)


def exit_code(stop: SystemExit) -> int:
    if stop.code is None or isinstance(stop.code, int):
        return (stop.code or 0) & 0xFF
    sys.stderr.write(f"{stop.code}\n")
    return 1


def run_top_level() -> None:
    global seed_random, snippet_globals
    if fact(SOURCE) is None:
        snippet_globals = enter("__main__")
        snippet_globals |= {name: functools.partial(wexec.call, name) for name in wexec.host_functions()}
        functions.append((evaluate, True))
        has_coroutines = True
    else:
        stem = os.path.basename(script_path()).partition(".")[0]
        # Not `__main__`, so that the part which makes it a program stays out.
        scope = execute("__script__" if stem in sys.stdlib_module_names or stem in sys.modules else stem)
        declared = decode(fact(FUNCTIONS) or b"[]")
        functions.extend((scope.get(it["name"]) or undefined(it["name"]), it["input"] != "none") for it in declared)
        has_coroutines = any(it["signature"].startswith("async") for it in declared)
    if has_coroutines:
        import asyncio

        run_coroutine(asyncio.sleep(0))
    if "random" in sys.modules and not is_seed_chosen:
        seed_random = sys.modules["random"].seed
    # A job then never touches these objects only to look for garbage.
    gc.collect()
    gc.freeze()


def undefined(name: str) -> Callable[..., None]:
    def fail(*_: object) -> None:
        raise NameError(f"the top level did not define `{name}`")

    return fail


def watch_seed(seed: Callable[..., None]) -> Callable[..., None]:
    """Wraps `random.seed`. Jobs keep a seed that the top level has chosen."""

    @functools.wraps(seed)
    def watched(a: object = None, version: int = 2) -> None:
        global is_seed_chosen
        is_seed_chosen = a is not None
        seed(a, version)

    return watched


def evaluate(snippet: dict[str, Any]) -> Any:
    """Returns the value of the last statement, if that is an expression."""
    global snippets
    snippets += 1
    source, path = snippet["code"], f"<snippet-{snippets}>"
    remember(path, source)
    snippet_globals.update(snippet.get("inputs", ()))
    codes = compile_snippet(source, path)
    if any(code.co_flags & CO_COROUTINE for code in codes):
        return evaluate_awaiting(codes)
    for code in codes:
        value = eval(code, snippet_globals)
    return value


def compile_snippet(source: str, path: str) -> list[CodeType]:
    if "\n" not in source:
        try:
            return [compile(source, path, "eval", SNIPPET_FLAGS, True)]
        except SyntaxError:
            pass
    tree: Any = compile(source, path, "exec", SNIPPET_FLAGS | ast.PyCF_ONLY_AST, True)
    last = [ast.Expression(tree.body.pop().value)] if tree.body and type(tree.body[-1]) is ast.Expr else []
    statements = compile(tree, path, "exec", SNIPPET_FLAGS, True)
    return [statements, *(compile(expression, path, "eval", SNIPPET_FLAGS, True) for expression in last)]


async def evaluate_awaiting(codes: list[CodeType]) -> Any:
    for code in codes:
        value = eval(code, snippet_globals)
        if code.co_flags & CO_COROUTINE:
            value = await value
    return value


def report(error: BaseException) -> None:
    if isinstance(error, SystemExit):
        code = exit_code(error)
        flush()
        os._exit(code)
    elif isinstance(error, MemoryError):
        finish(OUT_OF_MEMORY, b"", b"")
    else:
        summary = summarize(error)
        lines = list(summary.format_exception_only())
        # That of a syntax error starts with its place.
        message = next(line for line in lines if not line.startswith(" ")).rstrip()
        if isinstance(error, SyntaxError) and error.lineno:
            message += f" at line {error.lineno} column {error.offset}"
        ending = TOO_DEEP if isinstance(error, RecursionError) else EXCEPTION
        finish(ending, to_bytes(message), to_bytes("".join(summary.format()).rstrip()))


def summarize(error: BaseException) -> traceback.TracebackException:
    summary = traceback.TracebackException.from_exception(error, compact=True)
    pending = [summary]
    while pending:
        part = pending.pop()
        frames = [frame for frame in part.stack if not frame.filename.startswith(HIDDEN)]
        while frames and frames[0].filename.startswith(RUNNERS):
            del frames[0]
        part.stack[:] = frames
        pending += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    return summary


def format_traceback(error: BaseException) -> str:
    return "".join(summarize(error).format()).rstrip()


def to_bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
