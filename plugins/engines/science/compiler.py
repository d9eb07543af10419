"""Stands in for `cc` and `c++`. zig compiles, but its wasm-ld is called directly, or zig would link its own libc.

A shared library leaves what it lacks to the engine's linker. A program is only ever a probe of meson's, and is linked
to Rust's libc, which is the one that the engine has.
"""

import os
import sys

# `toolchain.py` gives the first five.
TOOLCHAIN, ZIG, RUST_LIBRARIES, NATIVE_HEADERS, LANGUAGE, *ARGUMENTS = sys.argv[1:]
HEADERS = f"{TOOLCHAIN}/include"

COMPILE = [
    *(ZIG, LANGUAGE, "-target", "wasm32-wasi", "-mcpu=lime1+simd128"),
    *("-fPIC", "-g0", "-fomit-frame-pointer", "-fno-sanitize=undefined"),
    *("-idirafter", HEADERS, "-idirafter", os.path.join(os.path.dirname(__file__), "support")),
    # With these, numpy uses `support/fenv.c`.
    *("-DFE_INVALID=1", "-DFE_DIVBYZERO=4", "-DFE_OVERFLOW=8", "-DFE_UNDERFLOW=16"),
]
LINK_LIBRARY = [
    *("-shared", "--experimental-pic", "--unresolved-symbols=import-dynamic", f"{TOOLCHAIN}/libcxx.a"),
    # A call with the wrong signature is only a warning, and would trap.
    *("--fatal-warnings", "--gc-sections", "--strip-debug", "--compress-relocations"),
]
LINK_PROGRAM = ["self-contained/crt1-command.o", "self-contained/libc.a", "libcompiler_builtins-*.rlib"]


def link(arguments: list[str]) -> int:
    # Most calls only compile, and start faster without these.
    import glob
    import subprocess
    import tempfile

    output = arguments.pop(arguments.index("-o") + 1)
    flags = [it for it in arguments if it.startswith(("-D", "-I", "-O", "-std", "-f", "-W")) and it[:4] != "-Wl,"]
    inputs = []
    with tempfile.TemporaryDirectory() as folder:
        for number, argument in enumerate(arguments):
            if argument.endswith((".c", ".cc", ".cpp")):
                inputs.append(f"{folder}/{number}.o")
                if code := subprocess.call([*COMPILE, *flags, "-c", argument, "-o", inputs[-1]]):
                    return code
            elif argument.endswith((".o", ".a")) or argument.startswith("-Wl,--export="):
                inputs.append(argument.removeprefix("-Wl,"))
            elif argument.startswith("-l") and argument != "-lm":
                sys.exit(f"the engine has no library `{argument}`")
        if "-shared" in arguments:
            inputs += LINK_LIBRARY
        else:
            inputs += [path for name in LINK_PROGRAM for path in glob.glob(f"{glob.escape(RUST_LIBRARIES)}/{name}")]
        return subprocess.call([ZIG, "wasm-ld", "-o", output, *inputs])


def main() -> None:
    # Ours keep the place of the native ones in the order, since both numpy and CPython have a `refcount.h`.
    arguments = [
        f"-I{HEADERS}" if it.startswith("-I") and os.path.realpath(it[2:]) == os.path.realpath(NATIVE_HEADERS) else it
        for it in ARGUMENTS
    ]
    if "-Wl,--version" in arguments:
        os.execv(ZIG, [ZIG, "wasm-ld", "--version"])
    if "-o" not in arguments or {"-c", "-E", "-S"} & set(arguments):
        os.execv(ZIG, COMPILE + arguments)
    sys.exit(link(arguments))


main()
