"""Builds the packages of the engine `python-science`. `wexec engine add` runs this with CPython 3.14.

Its arguments are a folder to work in, the folder that the linker has unpacked CPython to, and one for licences. What is
in the first is kept, so a second run goes on where the first has stopped.
"""

import fcntl
import fnmatch
import os
import shutil
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import builders
import toolchain
from recipes import Recipe, fetch, read_recipes
from steps import HERE, Failure, Step, digest, note, run

# Scripts have no use for these.
LEFT_OUT = ["*/tests/*", "*/conftest.py", "*/_examples/*", "*/include/*", "*.a", "*.pxd", "*.pyi", "*.pyc", "*.pc"]


def require_tools() -> None:
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise Failure(f"`{sys.executable}` has no C headers; install them, as with `apt install python3.14-dev`")
    if find_spec("ensurepip") is None:
        raise Failure(f"`{sys.executable}` has no pip; install it, as with `apt install python3.14-venv`")
    if shutil.which("patch") is None:
        raise Failure("`patch` is missing; install it, as with `apt install patch`")


def enter_environment(work: Path) -> None:
    """Starts this program again in a virtual environment that has the tools, unless it runs in that."""
    folder = work / "tools"
    if Path(sys.prefix) == folder:
        return
    require_tools()
    python = folder / "bin/python"
    if not (step := Step(folder, digest(sys.executable, HERE / "tools.txt"))).is_done():
        note("installing the tools")
        run([sys.executable, "-m", "venv", "--clear", folder], work)
        run([python, "-m", "pip", "install", "--only-binary=:all:", "-r", HERE / "tools.txt"], work)
        step.finish()
    inherited = {name: value for name, value in os.environ.items() if name not in toolchain.UNWANTED_VARIABLES}
    os.execve(python, [str(python), "-B", *sys.argv], inherited | {"PATH": f"{python.parent}:{os.environ['PATH']}"})


def build(recipe: Recipe, tools: toolchain.Toolchain, work: Path, inputs: str) -> Path:
    """Returns the folder that has the package as a wheel would install it."""
    folder = work / "packages" / recipe.name
    source, site = folder / "source", folder / "site"
    if not (unpacked := Step(source, inputs)).is_done():
        shutil.rmtree(folder, ignore_errors=True)
        fetch(recipe, work / "downloads", source)
        unpacked.finish()
    if not (installed := Step(site, inputs)).is_done():
        shutil.rmtree(site, ignore_errors=True)
        builders.install(recipe, tools, source, site)
        installed.finish()
    return site


def add_to_engine(recipe: Recipe, site: Path, engine: Path) -> None:
    for path in filter(Path.is_file, site.rglob("*")):
        name = path.relative_to(site).as_posix()
        if any(fnmatch.fnmatch(name, pattern) for pattern in LEFT_OUT + recipe.leave_out):
            continue
        if path.suffix == ".so":
            destination = engine / "extensions" / f"{name.partition('.')[0].replace('/', '.')}.so"
        else:
            destination = engine / "lib/site-packages" / name
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, destination)


def main(work: Path, engine: Path, licenses: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    enter_environment(work)
    with open(work / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        tools, recipes = toolchain.prepare(work, engine / "lib"), read_recipes()
        # A package that meson builds may use the headers of those before it.
        with_headers = tools.inputs
        for number, recipe in enumerate(recipes, 1):
            note(f"building {recipe.name} {recipe.version} ({number} of {len(recipes)})")
            inputs = digest(with_headers if recipe.meson else tools.inputs, repr(recipe), *recipe.patches)
            with_headers = inputs if recipe.meson else with_headers
            site = build(recipe, tools, work, inputs)
            add_to_engine(recipe, site, engine)
            shutil.copytree(site.with_name("licenses"), licenses / recipe.name, dirs_exist_ok=True)
        tools.add_to_engine(engine, licenses)
        first = sorted(name for recipe in recipes for name in recipe.first)
        (engine / "lib/site-packages/first.txt").write_text("\n".join(first))


if __name__ == "__main__":
    try:
        main(*(Path(argument).resolve() for argument in sys.argv[1:]))
    except (Failure, OSError) as error:
        sys.exit(f"wexec: python-science: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
