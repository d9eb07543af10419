"""Runs when the engine is built: first to compile the standard library, and then to start the interpreter for good."""

import _wexec
import builtins
import marshal
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from importlib._bootstrap import _call_with_frames_removed  # type: ignore[attr-defined]
from importlib.machinery import ModuleSpec
from marshal import loads
from types import CodeType, ModuleType
from typing import Any
from zlib import decompress

# The engine's own modules get this copy, since a script may replace anything in `builtins`.
OWN_BUILTINS = globals()["__builtins__"] = dict(vars(builtins))

ROOT = os.path.dirname(__file__)
# Only the engine `python-science` has any.
PACKAGES = f"{ROOT}/site-packages"
# These need a screen, or a part of CPython that is not built for WASI.
LEFT_OUT = {"ctypes", "curses", "ensurepip", "idlelib", "tkinter", "turtle", "turtledemo", "venv", "ssl"}
# A module with this prefix stands in for the one that the rest of its name says.
STAND_IN = "_wexec_as_"
# Scripts import these for free. Each makes every snapshot larger.
PRELOADED = "bisect collections copy dataclasses datetime functools heapq itertools json math re string typing".split()

# The offset, length and path of each module by its name, and of each of the packages' data files by its path.
Index = dict[str, tuple[int, int, str]]


def module_name(path: str) -> str:
    """That of a file or a folder."""
    within = path.removeprefix(f"{PACKAGES}/").removeprefix(f"{ROOT}/")
    return within.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def sources() -> Iterator[tuple[str, str]]:
    for folder, _, files in os.walk(ROOT):
        for path in sorted(os.path.join(folder, file) for file in files):
            if not path.endswith(".py"):
                if path.startswith(PACKAGES):
                    yield path, path
            elif (name := module_name(path)).partition(".")[0] not in LEFT_OUT:
                yield name.removeprefix(STAND_IN), path


def pack(destination: str) -> None:
    """Writes the length of the index, the index, and the compressed code of each module or data of each file."""
    from _wexec_defer import defer_imports

    index: Index = {}
    codes = bytearray()
    for name, path in sources():
        with open(path, "rb") as file:
            data = file.read()
        if name != path:
            data = marshal.dumps(compile(defer_imports(name, data), path, "exec", dont_inherit=True))
        code = zlib.compress(data)
        index[name] = (len(codes), len(code), path)
        codes += code
    head = marshal.dumps(index)
    with open(destination, "wb") as output:
        output.write(len(head).to_bytes(4) + head + codes)


class StandardLibrary:
    """Imports modules from the bytecode inside the engine. It does not rely on `sys.modules`."""

    def __init__(self) -> None:
        length = int.from_bytes(_wexec.bytecode(0, 4))
        self.index: Index = loads(_wexec.bytecode(4, length))
        self.start = 4 + length
        # What is done to some modules once they have run.
        self.after_import: dict[str, Callable[[ModuleType], None]] = {}
        # `_wexec_bundle.Bundle`, in an engine that has packages.
        self.bundle: Any = None
        # These come from `_wexec_ready`.
        self.find_ready: Callable[[str], ModuleType | None] = lambda _: None
        self.hand_out: Callable[[ModuleType], bool] = lambda _: False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.index:
            return None
        origin = self.index[name][2]
        spec = ModuleSpec(name, self, origin=origin, is_package=origin.endswith("/__init__.py"))  # type: ignore[arg-type]
        spec.has_location = True
        if spec.submodule_search_locations is not None:
            spec.submodule_search_locations.append(origin.removesuffix("/__init__.py"))
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self.find_ready(spec.name)

    def read(self, name: str) -> bytes:
        offset, length, _ = self.index[name]
        return decompress(_wexec.bytecode(self.start + offset, length))

    def get_code(self, name: str) -> CodeType:
        code: CodeType = loads(self.read(name))
        return code

    def get_resource_reader(self, name: str) -> Any:
        path = self.index[name][2]
        return self.bundle.resource(os.path.dirname(path)) if path.startswith(PACKAGES) else None

    def exec_module(self, module: ModuleType) -> None:
        if self.hand_out(module):
            return
        name = module.__spec__.name if module.__spec__ else module.__name__
        if name.startswith(("_wexec", "wexec")):
            vars(module)["__builtins__"] = OWN_BUILTINS
        else:
            vars(module).setdefault("__builtins__", vars(builtins))
        # Tracebacks leave out the frames of an import only if they end in this function.
        _call_with_frames_removed(exec, self.get_code(name), vars(module))
        if name in self.after_import:
            self.after_import[name](module)

    def run(self, name: str) -> None:
        """Runs one of the engine's modules anew."""
        self.exec_module(ModuleType(name))

    def find_folder(self, path: str) -> Package:
        """A hook for `sys.path_hooks`."""
        if not path.startswith(f"{ROOT}/"):
            raise ImportError("it is not in the standard library")
        return Package(self, module_name(path))


class Package:
    """Stands for the folder in the `__path__` of a standard package, so that no granted folder is searched."""

    def __init__(self, library: StandardLibrary, name: str) -> None:
        self.library, self.name = library, name

    def find_spec(self, name: str, target: object = None) -> ModuleSpec | None:
        return self.library.find_spec(name)

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        """For `pkgutil`."""
        for name, (_, _, path) in sorted(self.library.index.items()):
            package, _, own = name.rpartition(".")
            if package == self.name:
                yield prefix + own, path.endswith("/__init__.py")


def start() -> Callable[[int, Any], object] | None:
    if destination := _wexec.config(b"pack"):
        pack(destination.decode())
        return None
    library = StandardLibrary()
    sys.meta_path.append(library)
    sys.path_hooks.insert(0, library.find_folder)
    sys.path.clear()
    sys.path_importer_cache.clear()
    for name in PRELOADED:
        __import__(name)
    # `typing` makes some of its names when they are first asked for.
    exec("from typing import *", {})
    import _wexec_engine
    import _wexec_objects
    import _wexec_os
    import _wexec_random
    import _wexec_ready
    import _wexec_tempfile
    import _wexec_waits
    import _wexec_wide

    def adapt_random(module: ModuleType) -> None:
        _wexec_random.watch_random(module)
        _wexec_wide.adapt_random(module)

    library.after_import |= {
        "asyncio": lambda _: library.run("_wexec_asyncio"),
        "concurrent.futures.thread": lambda module: __import__("_wexec_locks").adapt_futures(module),
        "csv": _wexec_wide.adapt_csv,
        "hashlib": lambda _: library.run("_wexec_hashlib"),
        "http.client": lambda module: __import__("_wexec_http_clients").adapt_http_client(module),
        "queue": lambda module: __import__("_wexec_locks").adapt_queue(module),
        "random": adapt_random,
        "signal": _wexec_waits.adapt_signal,
        "threading": lambda module: __import__("_wexec_locks").adapt_threading(module),
        "tempfile": _wexec_tempfile.adapt,
        "zoneinfo": lambda module: __import__("_wexec_zones").serve(module),
    }
    _wexec_waits.prepare()
    _wexec_os.prepare()
    _wexec_engine.prepare()
    if "_wexec_science" in library.index:
        __import__("_wexec_science").prepare(library)
    if _wexec.config(b"snippets"):
        _wexec_engine.prepare_snippets()
    else:
        _wexec_ready.prepare()
        library.find_ready, library.hand_out = _wexec_ready.find, _wexec_ready.hand_out
    _wexec_objects.prepare()
    return _wexec_engine.dispatch
