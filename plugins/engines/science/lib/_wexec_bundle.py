"""The packages inside the engine: which of them come before the path, and their data files and metadata."""

import io
import os
import re
from _wexec_start import PACKAGES
from collections.abc import Iterator
from errno import EISDIR, ENOENT
from importlib.machinery import ModuleSpec
from typing import IO, Any


class Bundle:
    """A finder that goes before the one for `sys.path`."""

    def __init__(self, library: Any) -> None:
        self.library = library
        self.first = frozenset(library.read(f"{PACKAGES}/first.txt").decode().split())
        # The names in each folder.
        self.folders: dict[str, set[str]] = {}
        for _, _, path in library.index.values():
            while path.startswith(f"{PACKAGES}/"):
                path, name = os.path.split(path)
                self.folders.setdefault(path, set()).add(name)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return self.library.find_spec(name) if name in self.first else None

    def find_distributions(self, context: Any) -> Iterator[object]:
        """For `importlib.metadata`."""
        from importlib.metadata import PathDistribution

        wanted = context.name and re.sub(r"[-_.]+", "_", context.name).lower()
        for name in sorted(self.folders[PACKAGES]):
            if name.endswith(".dist-info") and wanted in (None, name.partition("-")[0]):
                yield PathDistribution(Resource(self, f"{PACKAGES}/{name}"))  # type: ignore[arg-type]

    def read(self, path: str) -> bytes:
        if path not in self.library.index:
            number = EISDIR if path in self.folders else ENOENT
            raise OSError(number, os.strerror(number), path)
        data: bytes = self.library.read(path)
        return data

    def resource(self, path: str) -> Resource:
        return Resource(self, path)


class Resource:
    """A data file or a folder, as `importlib.resources` wants it. A folder is also the reader of its package."""

    def __init__(self, bundle: Bundle, path: str) -> None:
        self.bundle, self.path, self.name = bundle, path, os.path.basename(path)

    def __repr__(self) -> str:
        return self.path

    def files(self) -> Resource:
        return self

    def joinpath(self, *parts: str | os.PathLike[str]) -> Resource:
        return Resource(self.bundle, os.path.normpath(os.path.join(self.path, *parts)))

    __truediv__ = joinpath

    @property
    def parent(self) -> Resource:
        return self / ".."

    def is_dir(self) -> bool:
        return self.path in self.bundle.folders

    def is_file(self) -> bool:
        return self.path in self.bundle.library.index

    def iterdir(self) -> Iterator[Resource]:
        """Modules have no source here, and so are left out."""
        return (self / name for name in sorted(self.bundle.folders[self.path]) if not name.endswith(".py"))

    def read_bytes(self) -> bytes:
        return self.bundle.read(self.path)

    def read_text(self, encoding: str | None = None, errors: str | None = None) -> str:
        return str(self.open("r", encoding, errors).read())

    def open(self, mode: str = "r", *args: Any, **kwargs: Any) -> IO[Any]:
        file = io.BytesIO(self.read_bytes())
        return file if "b" in mode else io.TextIOWrapper(file, *args, **kwargs)
