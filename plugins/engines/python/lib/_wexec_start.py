"""Runs when the engine is built: first to compile the standard library, and then to start the interpreter for good."""

import _wexec
import gc
import marshal
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType

ROOT = os.path.dirname(__file__)
# These need a screen, or a part of CPython that is not built for WASI.
LEFT_OUT = {"ctypes", "curses", "ensurepip", "idlelib", "tkinter", "turtle", "turtledemo", "venv"}
# Lines that are added to the end of a module.
PATCHES = {
    "asyncio": "import _wexec_asyncio; del _wexec_asyncio",
    "random": "from _wexec_engine import watch_seed as _watch; seed = _watch(seed); del _watch",
}
# Scripts import these for free. Each makes every snapshot larger.
PRELOADED = "bisect collections dataclasses datetime functools heapq itertools json math re string typing".split()

Index = dict[str, tuple[int, int, str]]


def sources() -> Iterator[tuple[str, str]]:
    for folder, _, files in os.walk(ROOT):
        for path in sorted(os.path.join(folder, file) for file in files if file.endswith(".py")):
            name = os.path.relpath(path, ROOT).removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            if name.partition(".")[0] not in LEFT_OUT:
                yield name, path


def pack(destination: str) -> None:
    """Writes the length of the index, the index, and the compressed code of each module."""
    index: Index = {}
    codes = bytearray()
    for name, path in sources():
        with open(path, "rb") as file:
            source = file.read() + b"\n" + PATCHES.get(name, "").encode()
        code = zlib.compress(marshal.dumps(compile(source, path, "exec", dont_inherit=True)))
        index[name] = (len(codes), len(code), path)
        codes += code
    head = marshal.dumps(index)
    with open(destination, "wb") as output:
        output.write(len(head).to_bytes(4) + head + codes)


class StandardLibrary:
    """Imports modules from the bytecode inside the engine."""

    def __init__(self) -> None:
        length = int.from_bytes(_wexec.bytecode(0, 4))
        self.index: Index = marshal.loads(_wexec.bytecode(4, length))
        self.start = 4 + length

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.index:
            return None
        origin = self.index[name][2]
        spec = ModuleSpec(name, self, origin=origin, is_package=origin.endswith("/__init__.py"))  # type: ignore[arg-type]
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def get_code(self, name: str) -> CodeType:
        offset, length, _ = self.index[name]
        code: CodeType = marshal.loads(zlib.decompress(_wexec.bytecode(self.start + offset, length)))
        return code

    def exec_module(self, module: ModuleType) -> None:
        # Tracebacks leave out the frames of an import only if they end in this function.
        call = sys.modules["_frozen_importlib"]._call_with_frames_removed
        call(exec, self.get_code(module.__spec__.name if module.__spec__ else module.__name__), vars(module))


def start() -> Callable[[int, bytes], None] | None:
    if destination := _wexec.config(b"pack"):
        pack(destination.decode())
        return None
    sys.meta_path.append(StandardLibrary())
    sys.path.clear()
    sys.path_importer_cache.clear()
    for module in sys.modules.values():
        if hasattr(module, "__path__"):
            module.__path__ = []
    for name in PRELOADED:
        __import__(name)
    import _wexec_engine

    _wexec_engine.prepare()
    gc.collect()
    gc.freeze()
    return _wexec_engine.dispatch
