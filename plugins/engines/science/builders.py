"""The ways to build a package. Each puts files in `site`, as a wheel would."""

import json
import shutil
import subprocess
import sys
from email import message_from_bytes
from pathlib import Path

from recipes import Recipe
from steps import Step, run
from toolchain import TARGET, Toolchain

MESON_OPTIONS = "buildtype=plain optimization=2 b_ndebug=true python.bytecompile=-1 wrap_mode=nodownload".split()
LICENSE_FILES = ["LICEN[CS]E*", "COPYING*", "NOTICE*"]


def install(recipe: Recipe, tools: Toolchain, source: Path, site: Path) -> None:
    """The licences go into a folder next to `site`."""
    site.mkdir()
    for name in recipe.copy:
        (source / name).copy_into(site)
    if recipe.meson:
        with_meson(tools, source, site, **recipe.meson)
    if recipe.c:
        with_c(tools, source, site, **recipe.c)
    if recipe.cargo:
        with_cargo(tools, source, site, **recipe.cargo)
    about = site / f"{recipe.name.replace('-', '_')}-{recipe.version}.dist-info"
    about.mkdir()
    shutil.copyfile(source / "PKG-INFO", about / "METADATA")
    declared = message_from_bytes((source / "PKG-INFO").read_bytes()).get_all("License-File", [])
    copy_licenses(source, site.with_name("licenses"), declared)


def copy_licenses(source: Path, destination: Path, declared: list[str]) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    for path in {path for pattern in LICENSE_FILES + declared for path in source.glob(pattern)}:
        for file in filter(Path.is_file, [path, *path.rglob("*")]):
            shutil.copyfile(file, destination / "-".join(file.relative_to(source).parts))


def extension(site: Path, module: str) -> Path:
    return site / f"{module.replace('.', '/')}.so"


def with_meson(tools: Toolchain, source: Path, site: Path, options: list[str], script: str | None = None) -> None:
    """`options` are the project's own. `script` is a meson that comes with it."""
    meson: list[str | Path] = [sys.executable, source / script] if script else ["meson"]
    build, variables = source.with_name("build"), {"PYTHONPATH": str(stand_in_for_numpy(site))}
    if not (configured := Step(build, "")).is_done():
        shutil.rmtree(build, ignore_errors=True)
        settings = [*MESON_OPTIONS, "prefix=/", "python.platlibdir=/", "python.purelibdir=/", *options]
        arguments = [f"--cross-file={tools.cross_file}", *(f"-D{setting}" for setting in settings)]
        run([*meson, "setup", build, *arguments], source, variables)
        configured.finish()
    run(["ninja"], build, variables)
    run([*meson, "install", "--no-rebuild", "--quiet", "--destdir", site], build, variables)


def stand_in_for_numpy(site: Path) -> Path:
    """A package imports numpy to ask for its headers. Returns a folder with a numpy that gives those for wasm."""
    built, folder = site.parent.with_name("numpy") / "site/numpy", site.with_name("imports")
    if built.exists():
        (folder / "numpy").mkdir(parents=True, exist_ok=True)
        (folder / "numpy/__init__.py").write_text(f"def get_include(): return {str(built / '_core/include')!r}\n")
        for declarations in built.glob("*.pxd"):
            shutil.copy2(declarations, folder / "numpy")
    return folder


def with_c(tools: Toolchain, source: Path, site: Path, module: str, sources: list[str]) -> None:
    """Makes the extension `module` of some C files."""
    run([tools.cc, "-O2", "-DNDEBUG", "-shared", *sources, "-o", extension(site, module)], source)


def with_cargo(tools: Toolchain, source: Path, site: Path, module: str, features: str = "") -> None:
    """Makes the extension `module` of a crate that uses PyO3."""
    name, target = module.rpartition(".")[2], tools.folder.with_name("cargo")
    variables = {
        "CARGO_TARGET_DIR": str(target),
        # The standard library is not position-independent, so LTO has to compile it again.
        "CARGO_PROFILE_RELEASE_LTO": "fat",
        "RUSTFLAGS": "-Crelocation-model=pic",
        "PYO3_BUILD_EXTENSION_MODULE": "1",
        "PYO3_CROSS_PYTHON_VERSION": "3.14",
    }
    manifest = source / "Cargo.toml"
    # Otherwise cargo would take it for a member of any workspace in a folder above.
    manifest.write_text(manifest.read_text().removesuffix("\n[workspace]\n") + "\n[workspace]\n")
    build = f"cargo rustc --locked --release --lib --crate-type=staticlib --target={TARGET} --features={features}"
    run(build.split(), source, variables)
    archive = target / TARGET / f"release/lib{name}.a"
    run([tools.cc, "-shared", f"-Wl,--export=PyInit_{name}", archive, "-o", extension(site, module)], source)

    listing = f"cargo metadata --quiet --locked --format-version=1 --filter-platform={TARGET}".split()
    for crate in json.loads(subprocess.check_output(listing, cwd=source))["packages"]:
        copy_licenses(Path(crate["manifest_path"]).parent, site.with_name("licenses") / "crates" / crate["name"], [])
