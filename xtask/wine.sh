#!/bin/bash
# Runs a test binary under Wine. Wine maps a program only if its sections start at pages, and else reads all of it at each
# start. So this first aligns the binary, and the `wexec` that it tests.
set -euo pipefail
for program in "$1" "$(dirname "$1")/../wexec.exe"; do
    x86_64-w64-mingw32-objcopy --preserve-dates --strip-debug --file-alignment 4096 "$program"
done
# As in `wine.rs`, it runs without random addresses.
exec setarch --addr-no-randomize wine "$@"
