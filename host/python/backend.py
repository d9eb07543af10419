"""Builds the wheel and the sdist. Maturin makes the extension, and this adds the `wexec` binary and two engines.

The wheel takes these settings (`pip wheel --config-settings`):

- `profile` is `release` unless it is `dev`.
- `binary` is the path of a `wexec` for this machine that has been built already.
- `target` is a Rust target, for a wheel that an index takes. Zig then links for Linux and macOS, and MinGW for Windows.
"""

import base64
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import maturin

# What the sdist holds. Cargo wants every member of the workspace, even those that the wheel does not need.
SOURCES = [
    *("Cargo.lock", "Cargo.toml", "Containerfile", "LICENSE-APACHE", "LICENSE-MIT", "README.md", "pyproject.toml"),
    *("bench", "docs", "guest-sdk", "host", "plugins", "tests", "xtask"),
]
GLIBC = "2.28"
# The frameworks of macOS that have its trusted certificates, by the crates that bind them.
FRAMEWORKS = {"core-foundation-sys": "CoreFoundation", "security-framework-sys": "Security"}


def describe_frameworks(folder: Path, triple: str) -> None:
    """Lets zig link without Apple's SDK. It needs only each framework's path on a Mac, and the names in it."""
    command = ["cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", triple]
    for package in json.loads(subprocess.check_output(command))["packages"]:
        if name := FRAMEWORKS.get(package["name"]):
            sources = "".join(path.read_text() for path in Path(package["manifest_path"]).parent.glob("src/*.rs"))
            symbols = sorted({f"_{found}" for found in re.findall(r"\b(?:fn|static) (k?[A-Z]\w+)", sources)})
            stub = folder / f"{name}.framework/{name}.tbd"
            stub.parent.mkdir(parents=True, exist_ok=True)
            stub.write_text(
                "--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\n"
                f"install-name: '/System/Library/Frameworks/{name}.framework/Versions/A/{name}'\n"
                f"exports:\n  - targets: [ arm64-macos ]\n    symbols: [ {', '.join(symbols)} ]\n...\n"
            )
    os.environ["CARGO_TARGET_AARCH64_APPLE_DARWIN_RUSTFLAGS"] = f"-Lframework={folder}"


def build_binary(target: Path, profile: str, triple: str | None = None) -> Path:
    command = ["cargo", "build"]
    if triple and "windows" in triple:
        command += ["--target", triple]
    elif triple:
        command = ["cargo-zigbuild", "build", "--target", f"{triple}.{GLIBC}" if "linux" in triple else triple]
    subprocess.run([*command, "--locked", "--bin", "wexec", "--profile", profile], check=True)
    name = "wexec.exe" if ("windows" in triple if triple else sys.platform == "win32") else "wexec"
    return target / (triple or "") / ("debug" if profile == "dev" else profile) / name


def maturin_arguments(profile: str, triple: str | None) -> list[str]:
    arguments = ["--profile", profile, *(["--target", triple] if triple else [])]
    if triple and "linux" in triple:
        return [*arguments, "--zig", "--compatibility", f"manylinux_{GLIBC.replace('.', '_')}"]
    return [*arguments, "--zig"] if triple and "apple" in triple else arguments


def build_engines(target: Path, binary: Path, names: list[str]) -> dict[str, Path]:
    """Returns each of their files by its name in the wheel. The tests keep theirs in the same place."""
    engines, work = target / "tmp/engines", target / "tmp/engine-build"
    command: list[str | Path] = [binary, "engine", "add", *names, "--build-dir", work]
    subprocess.run(command, env={**os.environ, "WEXEC_ENGINE_DIR": str(engines)}, check=True)
    files = (path for name in names for path in sorted(engines.glob(f"{name}-[0-9]*/**/*")) if path.is_file())
    return {f"wexec/engines/{path.relative_to(engines).as_posix()}": path for path in files}


def add_files(made: Path, destination: Path, files: dict[str, Path]) -> None:
    """Copies the wheel `made`, with `files` added to it and to its record."""
    with zipfile.ZipFile(made) as old, zipfile.ZipFile(destination, "w", zipfile.ZIP_DEFLATED) as new:
        lines = []
        for name, path in files.items():
            new.write(path, name)
            digest = base64.urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest()).rstrip(b"=").decode()
            lines.append(f"{name},sha256={digest},{path.stat().st_size}\n")
        for entry in old.infolist():
            added = "".join(lines) if entry.filename.endswith(".dist-info/RECORD") else ""
            new.writestr(entry, added.encode() + old.read(entry))


def build_wheel(
    wheel_directory: str, config_settings: dict[str, str] | None = None, metadata_directory: str | None = None
) -> str:
    settings = config_settings or {}
    profile, triple = settings.get("profile", "release"), settings.get("target")
    metadata = subprocess.check_output(["cargo", "metadata", "--format-version=1", "--no-deps"])
    target = Path(json.loads(metadata)["target_directory"])
    # The engines are wasm, so a `wexec` for this machine builds them for every target.
    own = Path(settings["binary"]) if "binary" in settings else build_binary(target, "dev" if triple else profile)
    files = build_engines(target, own, ["python", "javascript"])
    if triple and "apple" in triple:
        describe_frameworks(target / "frameworks", triple)
    binary = build_binary(target, profile, triple) if triple else own
    # The host and the guest read and write rich values with the same code.
    files["wexec/_data/_rich.py"] = Path("plugins/engines/python/lib/_wexec_rich.py")
    with tempfile.TemporaryDirectory() as folder:
        files[f"wexec/bin/{binary.name}"] = copy = Path(shutil.copy(binary, folder))
        # Cargo strips a release itself.
        if profile == "dev":
            subprocess.run(["llvm-strip", "--strip-debug", copy], check=True)
        arguments = " ".join(maturin_arguments(profile, triple))
        name: str = maturin.build_wheel(folder, {"build-args": arguments}, metadata_directory)
        add_files(Path(folder, name), Path(wheel_directory, name), files)
    return name


def source_files(path: Path) -> Iterator[Path]:
    """Leaves out what was built, and hidden folders other than cargo's."""
    if path.is_file():
        if path.suffix != ".wasm":
            yield path
    elif path.name not in ("target", "__pycache__") and (path.name == ".cargo" or not path.name.startswith(".")):
        for child in sorted(path.iterdir()):
            yield from source_files(child)


def build_sdist(sdist_directory: str, config_settings: dict[str, str] | None = None) -> str:
    """Maturin's would hold only what the extension is built from, and neither the binary's nor the engines' sources."""
    with tempfile.TemporaryDirectory() as folder:
        metadata = Path(folder, maturin.prepare_metadata_for_build_wheel(folder))
        files = {str(path): path for source in SOURCES for path in source_files(Path(source))}
        files["PKG-INFO"] = metadata / "METADATA"
        name = f"{metadata.stem}.tar.gz"
        with tarfile.open(Path(sdist_directory, name), "w:gz", format=tarfile.PAX_FORMAT) as archive:
            for place, path in files.items():
                entry, status = tarfile.TarInfo(f"{metadata.stem}/{place}"), path.stat()
                entry.size, entry.mtime = status.st_size, int(status.st_mtime)
                entry.mode = 0o755 if status.st_mode & 0o100 else 0o644
                with path.open("rb") as contents:
                    archive.addfile(entry, contents)
    return name


prepare_metadata_for_build_wheel = maturin.prepare_metadata_for_build_wheel
