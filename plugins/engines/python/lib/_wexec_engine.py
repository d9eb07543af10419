"""Runs a script: as a program, as functions, or one snippet at a time."""

import _wexec
import _wexec_describe
import _wexec_files
import _wexec_host
import _wexec_objects
import _wexec_packages
import _wexec_random
import _wexec_snippets
import _wexec_waits
import _wexec_wide
import builtins
import functools
import os
import site
import sys
import time
import wexec
from _wexec import fact, finish
from _wexec_abi import (
    BEGIN_PROGRAM,
    DESCRIBE,
    END_PROGRAM,
    FUNCTIONS,
    HAS_RICH_VALUES,
    INVALID_INPUT,
    INVALID_OUTPUT,
    MAKE_BYTECODE,
    NAME,
    PRELOAD,
    PREPARED,
    RESUME,
    RUN_STEP,
    SOURCE,
    SYNTAX_ERROR,
    VALUE,
)
from _wexec_errors import exit_code, explain, is_parser_overflow, report, to_bytes
from _wexec_exit import end_program
from _wexec_json import decode, encode
from _wexec_tzset import tzset
from collections.abc import Callable
from os import _exit
from types import CodeType, CoroutineType, ModuleType
from typing import Any

SNIPPET_FUNCTION = {"name": "eval", "signature": "def eval(snippet)", "doc": "Evaluates a snippet.", "input": "value"}

# Each function of the script, and whether it takes an input.
functions: list[tuple[Callable[..., Any], bool]] = []
# The variables that the interpreter was last given, as opposed to those that the script has set.
given_variables: dict[bytes, bytes] = {}


def prepare() -> None:
    """Does once, when the engine is built, what every script would otherwise pay for."""
    site.setquit()
    site.sethelper()
    _wexec_files.prepare()
    _wexec_packages.prepare()
    sys.executable = sys._base_executable = ""  # type: ignore[attr-defined]
    try:
        _wexec_describe.describe("def f(x: int) -> int: 'It is warm.'\nraise ValueError", "warm.py")
        eval(compile("[0][1] + 1", "warm.py", "eval"))
    except IndexError as error:
        explain(error)


def prepare_snippets() -> None:
    """Does once, for the engine's second image, what every interpreter and session would otherwise pay for."""
    import _wexec_session  # noqa: F401
    import asyncio
    import importlib

    # Each step calls this, and the first call imports twenty modules.
    importlib.invalidate_caches()
    run_coroutine(asyncio.sleep(0))
    _wexec_random.before_snapshot()


def dispatch(task: int, argument: Any) -> Callable[[], None] | None:
    """For `BEGIN_PROGRAM` it returns the program, which the driver calls. `END_PROGRAM` gets what that has raised."""
    if task == END_PROGRAM:
        end_program(argument)
        return None
    is_call = task >= 0 or task == RUN_STEP
    try:
        if is_call:
            try:
                call(task, argument)
            except BaseException:
                _wexec_waits.drop_alarms()
                raise
            finally:
                _wexec_waits.drop_calls()
                _wexec_files.after_call()
        elif task == BEGIN_PROGRAM:
            _wexec_files.open_stdin()
            return load("__main__")[0]
        elif task == DESCRIBE:
            describe()
        elif task == RESUME:
            resume(reseeds=bool(argument))
        elif task == MAKE_BYTECODE:
            finish(VALUE, _wexec_packages.make_bytecode(argument), b"")
        elif (modules := fact(PRELOAD)) is not None:
            preload(modules.decode().split(","))
        else:
            run_top_level()
    except SystemExit as stop:
        if (code := exit_code(stop)) != 0 or not is_call:
            _exit(code)
        # A function that exits with 0 has returned nothing, and its instance lives on.
        finish(VALUE, b"null", b"")
    except DoesNotCompile as error:
        finish(SYNTAX_ERROR, to_bytes(str(error)), b"")
    except BaseException as error:
        report(error)
    return None


def call(index: int, data: bytes) -> None:
    if _wexec_random.due:
        _wexec_random.after_snapshot()
    if index == RUN_STEP:
        import _wexec_session

        return _wexec_session.run_step(data)
    function, takes_input = functions[index]
    if takes_input:
        try:
            argument = _wexec_host.decode(data)
        except (ValueError, RecursionError) as error:
            return finish(INVALID_INPUT, f"it is not JSON: {error}".encode(), b"")
        result = function(argument)
    else:
        result = function()
    if type(result) is CoroutineType:
        result = run_coroutine(result)
    if _wexec_waits.threads or _wexec_waits.alarm:
        _wexec_waits.end_call()
    try:
        output = _wexec_host.encode(result)
    except (TypeError, ValueError) as error:
        return finish(INVALID_OUTPUT, to_bytes(str(error)), b"")
    return finish(VALUE, output, b"")


def run_coroutine(coroutine: Any) -> Any:
    import asyncio

    return asyncio.run(coroutine)


def describe() -> None:
    source = fact(SOURCE)
    if source is None:
        return finish(VALUE, encode({"functions": [SNIPPET_FUNCTION]}), b"")
    return finish(VALUE, encode(compiled_by(_wexec_describe.describe, source.decode())), b"")


class DoesNotCompile(Exception):
    pass


def compiled_by[T](compiler: Callable[[str, str], T], source: str) -> T:
    try:
        return compiler(source, script_path())
    except SyntaxError as error:
        place = f" at line {error.lineno} column {error.offset}" if error.lineno else ""
        raise DoesNotCompile(f"{type(error).__name__}: {error.msg}{place}") from None
    except (MemoryError, RecursionError) as error:
        if isinstance(error, MemoryError) and not is_parser_overflow(error):
            raise
        raise DoesNotCompile("it is nested too deeply") from None


def code_of(source: str) -> CodeType:
    """A program that runs once has not been described, so this may be the first to find that it does not compile."""
    if (prepared := fact(PREPARED)) is not None:
        return _wexec_describe.from_text(prepared)
    return compiled_by(_wexec_describe.compile_program, source)


def script_path() -> str:
    return (fact(NAME) or b"").decode()


def invocation() -> tuple[list[str], dict[bytes, bytes]]:
    arguments, variables = _wexec.invocation()
    parts = variables.split(b"\0")[:-1]
    return arguments.decode(errors="surrogateescape").split("\0")[:-1], dict(zip(parts[::2], parts[1::2], strict=True))


def resume(reseeds: bool) -> None:
    """A variable that the script has changed stays as it is, unless it is now given another value."""
    global given_variables
    earlier, given_variables, current = given_variables, invocation()[1], os.environ._data  # type: ignore[attr-defined]
    if given_variables != earlier:
        for name in earlier.keys() - given_variables.keys():
            if current.get(name) == earlier[name]:
                del current[name]
        current.update(given_variables.items() - earlier.items())
        tzset()
    _wexec_packages.extend_path()
    if reseeds:
        _wexec_random.reseed()


def enter(module_name: str) -> dict[str, Any]:
    """Gives the interpreter this job's arguments and variables, and returns the globals of a new module."""
    global given_variables
    arguments, given_variables = invocation()
    sys.argv = sys.orig_argv = [script_path(), *arguments[1:]]
    # These are libc's already, and setting them there again would take quadratic time.
    os.environ._data.update(given_variables)  # type: ignore[attr-defined]
    _wexec_packages.extend_path()
    _wexec_random.after_snapshot()
    tzset()
    if fact(HAS_RICH_VALUES) is not None:
        _wexec_host.use_rich_values()
    if "logging" in sys.modules:
        # It has been preloaded, and counts `relativeCreated` from this.
        vars(sys.modules["logging"])["_startTime"] = time.time_ns()
    module = sys.modules[module_name] = ModuleType(module_name)
    module.__builtins__ = builtins  # type: ignore[attr-defined]
    return vars(module)


def load(module_name: str) -> tuple[Callable[[], None], dict[str, Any]]:
    """Returns a function that runs the script and has no Python frame of its own, and the script's globals."""
    source, path, scope = (fact(SOURCE) or b"").decode(), script_path(), enter(module_name)
    _wexec_snippets.remember(path, source)
    scope["__file__"] = path
    _wexec_wide.adapt_to(source, scope)
    return functools.partial(eval, code_of(source), scope), scope


def preload(modules: list[str]) -> None:
    enter("__main__")
    _wexec_random.is_preloading = _wexec_random.is_before_snapshot = True
    try:
        for name in modules:
            __import__(name)
        _wexec_packages.import_deferred()
    finally:
        _wexec_random.is_preloading = False
        _wexec_files.flush_all()
    before_snapshot()


def run_top_level() -> None:
    _wexec_random.is_before_snapshot = True
    if fact(SOURCE) is None:
        _wexec_snippets.scope = enter("__main__")
        _wexec_snippets.scope |= {name: functools.partial(wexec.call, name) for name in wexec.host_functions()}
        functions.append((_wexec_snippets.evaluate, True))
        has_coroutines = True
    else:
        stem = os.path.basename(script_path()).partition(".")[0]
        # Not `__main__`, so that the part which makes it a program stays out.
        run, scope = load("__script__" if stem in sys.stdlib_module_names or stem in sys.modules else stem)
        try:
            run()
            _wexec_waits.end_call()
        finally:
            _wexec_files.flush_all()
        declared = decode(fact(FUNCTIONS) or b"[]")
        functions.extend((scope.get(it["name"]) or undefined(it["name"]), it["input"] != "none") for it in declared)
        has_coroutines = any(it["signature"].startswith("async") for it in declared)
    if has_coroutines:
        import asyncio

        run_coroutine(asyncio.sleep(0))
    before_snapshot()


def before_snapshot() -> None:
    _wexec_waits.drop_calls()
    _wexec_files.before_snapshot()
    _wexec_random.before_snapshot()
    _wexec_objects.before_snapshot()


def undefined(name: str) -> Callable[..., None]:
    def fail(*_: object) -> None:
        raise NameError(f"the top level did not define `{name}`")

    return fail
