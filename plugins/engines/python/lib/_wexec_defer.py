"""Keeps `shutil` and `zipfile` from importing every compression module, which few of their users need."""

import sys

# The lines to replace in each module. No line changes its number.
CHANGES = {
    # It only asks whether they exist.
    "shutil": {
        "import bz2\n    del bz2\n": "pass\n\n",
        "import lzma\n    del lzma\n": "pass\n\n",
        "from compression import zstd\n    del zstd\n": "pass\n\n",
    },
    "zipfile": {
        "import bz2 #": "bz2 = __import__('_wexec_defer').Deferred('bz2') #",
        "import lzma #": "lzma = __import__('_wexec_defer').Deferred('lzma') #",
        "from compression import zstd #": "zstd = __import__('_wexec_defer').Deferred('compression.zstd') #",
    },
}


class Deferred:
    """Stands for a module, and imports it when it is first used."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, attribute: str) -> object:
        __import__(self.__name__)
        return getattr(sys.modules[self.__name__], attribute)


def defer_imports(name: str, source: bytes) -> bytes:
    """Returns the source from which a module of the standard library is compiled."""
    for old, new in CHANGES.get(name, {}).items():
        if source.count(old.encode()) != 1:
            raise ValueError(f"`{name}` does not have {old!r} exactly once")
        source = source.replace(old.encode(), new.encode())
    return source
