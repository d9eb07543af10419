"""Sets up what compiles C and C++ to shared libraries for the engine: zig, CPython's headers, and the support code."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from steps import HERE, Step, digest, note, run

TARGET = "wasm32-wasip1"
# These are meant for native builds.
UNWANTED_VARIABLES = {"CC", "CXX", "CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS", "PYTHONPATH"}
ZIG = Path(sysconfig.get_path("purelib"), "ziglang")

# Those of sysconfig's values that `pyconfig.h` defines, and what that has beside them.
CONFIGURED = re.compile(r"(ALIGNOF|DOUBLE_IS|HAVE|PTHREAD_KEY|PY|Py|SIZEOF|WITH)_\w+")
DEFINED = ["_GNU_SOURCE", "_WASI_EMULATED_GETPID", "_WASI_EMULATED_PROCESS_CLOCKS", "_WASI_EMULATED_SIGNAL"]

# The parts of the C++ library that the packages use. Each extension gets its own copy.
CXX_SOURCES = {
    "libcxx": "functional hash memory new_helpers stdexcept string verbose_abort",
    "libcxxabi": "abort_message cxa_default_handlers cxa_guard cxa_handlers cxa_virtual private_typeinfo "
    "stdlib_exception stdlib_new_delete stdlib_stdexcept stdlib_typeinfo",
}
CXX_DEFINES = "_LIBCPP_BUILDING_LIBRARY _LIBCXXABI_BUILDING_LIBRARY _LIBCXXABI_HAS_NO_THREADS _LIBCXXABI_NO_EXCEPTIONS"

CROSS_FILE = """\
[binaries]
c = {cc!r}
cpp = {cxx!r}
ar = [{zig!r}, 'ar']
cython = 'cython'
python = {python!r}

[properties]
needs_exe_wrapper = true
longdouble_format = 'IEEE_QUAD_LE'

[host_machine]
system = 'wasi'
cpu_family = 'wasm32'
cpu = 'wasm32'
endian = 'little'
"""


@dataclass
class Toolchain:
    folder: Path
    # The digest of all that decides what it compiles.
    inputs: str

    def __post_init__(self) -> None:
        self.cc, self.cxx, self.cross_file = self.folder / "cc", self.folder / "c++", self.folder / "cross.ini"

    def add_to_engine(self, engine: Path, licenses: Path) -> None:
        """Gives it the support code, and its own modules."""
        (engine / "libraries").mkdir()
        flags = [
            "-O3",
            "-shared",
            "-fvisibility=default",
            f"-I{self.folder / 'musl'}",
            "-o",
            str(engine / "libraries/support.so"),
        ]
        run([self.cc, *flags, *sorted((HERE / "support").glob("*.c"))], self.folder)
        shutil.copytree(HERE / "lib", engine / "lib", dirs_exist_ok=True)
        shutil.copyfile(ZIG / "lib/libcxx/LICENSE.TXT", licenses / "libcxx.txt")


def prepare(work: Path, standard_library: Path) -> Toolchain:
    os.environ.update(ZIG_GLOBAL_CACHE_DIR=str(work / "zig"), ZIG_LOCAL_CACHE_DIR=str(work / "zig"))
    values = standard_library / "_sysconfig_vars__wasi_wasm32-wasi.json"
    headers = sorted((HERE / "support").glob("*.h"))
    tools = Toolchain(work / "toolchain", digest(str(work), values, HERE / "tools.txt", HERE / "compiler.py", *headers))
    if not (step := Step(tools.folder, digest(tools.inputs, Path(__file__)))).is_done():
        note("preparing the compiler")
        shutil.rmtree(tools.folder, ignore_errors=True)
        write_headers(tools.folder, json.loads(values.read_text()))
        write_programs(tools)
        build_cxx_library(tools)
        step.finish()
    return tools


def write_headers(folder: Path, values: dict[str, object]) -> None:
    """CPython comes without headers, but those of the building machine differ only in `pyconfig.h`."""
    shutil.copytree(sysconfig.get_path("include"), folder / "include")
    defined = {name: value for name, value in values.items() if CONFIGURED.fullmatch(name) and type(value) is int}
    lines = [f"#define {name} {value}\n" for name, value in (defined | dict.fromkeys(DEFINED, 1)).items() if value]
    (folder / "include/pyconfig.h").write_text("".join(["#pragma once\n", *lines]))
    # For `support/strtold.c`, without the headers that only musl has.
    parser = (ZIG / "lib/libc/musl/src/internal/floatscan.c").read_text()
    (folder / "musl").mkdir()
    (folder / "musl/floatscan.inc").write_text(re.sub(r'#include ".*', "", parser))


def write_programs(tools: Toolchain) -> None:
    rust = subprocess.check_output(["rustc", "--print=target-libdir", f"--target={TARGET}"], text=True).strip()
    for program in (tools.cc, tools.cxx):
        given = [HERE / "compiler.py", tools.folder, ZIG / "zig", rust, sysconfig.get_path("include"), program.name]
        program.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, [sys.executable, "-ISB", *given]))} "$@"\n')
        program.chmod(0o755)
    paths = {"cc": tools.cc, "cxx": tools.cxx, "zig": ZIG / "zig", "python": sys.executable}
    tools.cross_file.write_text(CROSS_FILE.format_map({name: str(path) for name, path in paths.items()}))


def build_cxx_library(tools: Toolchain) -> None:
    flags = ["-O2", "-w", "-std=c++23", "-fno-exceptions", f"-I{ZIG}/lib/libcxx/src", f"-I{ZIG}/lib/libcxx/libc"]
    flags += [f"-D{name}" for name in [*CXX_DEFINES.split(), "LIBCXX_BUILDING_LIBCXXABI"]]
    sources = [ZIG / f"lib/{part}/src/{name}.cpp" for part, names in CXX_SOURCES.items() for name in names.split()]
    for source in sources:
        run([tools.cxx, *flags, "-c", source, "-o", f"{source.stem}.o"], tools.folder)
    run([ZIG / "zig", "ar", "rcs", "libcxx.a", *(f"{source.stem}.o" for source in sources)], tools.folder)
