"""Imports from granted folders: with the bytecode that the host keeps for packages, and without native extensions."""

import marshal
import os
import sys
import warnings
from _imp import _fix_co_filename, source_hash  # type: ignore[attr-defined]
from _wexec import call_host, fact
from _wexec_abi import LOOK_UP_BYTECODE, PACKAGES
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.machinery import FileFinder, ModuleSpec, PathFinder, SourceFileLoader, SourcelessFileLoader
from types import CodeType
from typing import Any

compile_source = SourceFileLoader.source_to_code
has_packages = False

# Packages, each with a module that it imports only when it is used, and then almost always.
DEFERRED = {"sympy": "sympy.tensor.tensor"}
IN_SCIENCE_ENGINE = {"numpy", "pandas", "pydantic_core", "regex", "rpds"}
ADVICE = (
    "the engine `python-science` has it: get that with `pip install 'wexec[science]'` or "
    "`wexec engine add python-science`, and choose it with `--engine` or `engine=`"
)


def prepare() -> None:
    # CPython's own hook would prefer an extension to the pure module of the same name.
    sys.path_hooks[-1] = FileFinder.path_hook((SourceFileLoader, [".py"]), (SourcelessFileLoader, [".pyc"]))
    sys.meta_path.insert(sys.meta_path.index(PathFinder), HttpClients())
    sys.meta_path.append(NativeExtensions())
    SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment, method-assign]


def extend_path() -> None:
    """The path may have some of these already, if modules were preloaded."""
    global has_packages
    packages = fact(PACKAGES)
    has_packages = packages is not None
    sys.path[:0] = [path for path in os.environ.get("PYTHONPATH", "").split(":") if path and path not in sys.path]
    if packages:
        sys.path += [path for path in packages.decode().split(":") if path not in sys.path]


def import_deferred() -> None:
    """Call this after preloading."""
    for package, module in DEFERRED.items():
        if package in sys.modules:
            with suppress(ImportError):
                __import__(module)


def key_of(source: bytes) -> bytes:
    """Code is found by its source and not by its path, so a file that has changed is simply compiled again."""
    return source_hash(0, source)


def source_to_code(loader: SourceFileLoader, data: Any, path: Any, *, _optimize: int = -1) -> Any:
    if has_packages and type(data) is bytes and type(path) is str and _optimize == -1:
        has_answered, found = call_host(LOOK_UP_BYTECODE, key_of(data), 0)
        if has_answered and found:
            code: CodeType = marshal.loads(found)
            _fix_co_filename(code, path)
            return code
    return compile_source(loader, data, path, _optimize=_optimize)


def make_bytecode(sources: bytes) -> bytes:
    """A file that does not compile is left out, and so fails when it is imported."""
    warnings.simplefilter("ignore")
    parts, start = [], 0
    while start < len(sources):
        end = start + 4 + int.from_bytes(sources[start : start + 4], "little")
        source, start = sources[start + 4 : end], end
        try:
            part = key_of(source) + marshal.dumps(compile(source, "<package>", "exec", dont_inherit=True))
        except Exception:
            continue
        parts += [len(part).to_bytes(4, "little"), part]
    return b"".join(parts)


class HttpClients:
    """Finds the packages that open connections for HTTP, and adapts each once it has been imported."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in ("httpcore", "urllib3") else None
        if spec is None or spec.loader is None or spec.submodule_search_locations is None:
            return None
        run = spec.loader.exec_module

        def run_and_adapt(module: Any) -> None:
            run(module)
            getattr(__import__("_wexec_http_clients"), f"adapt_{name}")(module)

        vars(spec.loader)["exec_module"] = run_and_adapt
        return spec


class NativeExtensions:
    """The last of the finders. It finds nothing, but explains an import that only an extension could satisfy."""

    def find_spec(self, name: str, path: Iterable[str] | None = None, target: object = None) -> None:
        # A package that only asks whether its extension is there is told that it is not.
        if sys._getframe(2).f_code.co_name != "_find_and_load_unlocked":
            return
        prefix = f"{name.rpartition('.')[2]}."
        for folder in sys.path if path is None else path:
            for file in getattr(sys.path_importer_cache.get(folder), "_path_cache", ()):
                if file.startswith(prefix) and file.endswith((".so", ".pyd")):
                    # With a `name`, `from package import extension` would put an error of its own in place of this.
                    why = f"`{name}` is a native extension ({folder}/{file}), and wexec only runs pure Python"
                    raise ModuleNotFoundError(f"{why}; {ADVICE}" if name.split(".")[0] in IN_SCIENCE_ENGINE else why)
        if name in IN_SCIENCE_ENGINE:
            raise ModuleNotFoundError(f"No module named {name!r}; {ADVICE}", name=name)
