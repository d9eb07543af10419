"""Reads the recipes, and turns each into a folder of patched sources."""

import hashlib
import tarfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from steps import HERE, Failure, run


@dataclass
class Recipe:
    """A table of `recipes.toml`."""

    name: str
    version: str
    sha256: str
    copy: list[str] = field(default_factory=list)
    meson: dict[str, Any] | None = None
    c: dict[str, Any] | None = None
    cargo: dict[str, Any] | None = None
    # These two do not change what is compiled.
    first: list[str] = field(default_factory=list, repr=False)
    leave_out: list[str] = field(default_factory=list, repr=False)

    @property
    def patches(self) -> list[Path]:
        return sorted((HERE / "patches" / self.name).glob("*.patch"))


def read_recipes() -> list[Recipe]:
    return [Recipe(name, **table) for name, table in tomllib.loads((HERE / "recipes.toml").read_text()).items()]


def download(recipe: Recipe) -> bytes:
    """Uses pip's settings for the index. `pip download` would also start a native build, only to read the metadata."""
    from pip._internal.commands import create_command

    command: Any = create_command("download")
    options, _ = command.parse_args(["--no-binary=:all:"])
    with command.main_context():
        session = command.get_default_session(options)
        for candidate in command._build_package_finder(options, session).find_all_candidates(recipe.name):
            if str(candidate.version) == recipe.version:
                response = session.get(candidate.link.url_without_fragment)
                response.raise_for_status()
                return bytes(response.content)
    raise Failure(f"pip's index cannot be reached, or has no sdist of {recipe.name} {recipe.version}")


def fetch(recipe: Recipe, downloads: Path, source: Path) -> None:
    def is_right(data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == recipe.sha256

    archive = downloads / f"{recipe.name}-{recipe.version}.tar.gz"
    if not (archive.exists() and is_right(archive.read_bytes())):
        if not is_right(data := download(recipe)):
            raise Failure(f"the sdist of {recipe.name} {recipe.version} does not have the hash of its recipe")
        downloads.mkdir(exist_ok=True)
        archive.write_bytes(data)
    with tarfile.open(archive) as sdist:
        top = sdist.getnames()[0].partition("/")[0]
        sdist.extractall(source.parent, filter="data")
    source.with_name(top).rename(source)
    for patch in recipe.patches:
        run(["patch", "--strip=1", "--batch", "--fuzz=0", "--no-backup-if-mismatch", "--input", patch], source)
