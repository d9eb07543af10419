#!/bin/bash
# With `--run`, runs a program for 64-bit ARM so that it can start others. The kernel starts each through this script,
# by a rule that exists only in a namespace of its own.
set -euo pipefail
case $1 in
--run)
    exec unshare --user --map-root-user --mount "$0" --inside "${@:2}"
    ;;
--inside)
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    # An ELF header whose machine is AArch64.
    magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
    mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
    echo ":aarch64:M::$magic:$mask:$0:P" >/proc/sys/fs/binfmt_misc/register
    # This puts the libraries where ARM's loader looks. QEMU's own `-L` would redirect the opening of `/` too.
    mount -t overlay none -o lowerdir=/usr/aarch64-linux-gnu/lib:/usr/lib /usr/lib
    exec "${@:2}"
    ;;
*)
    # With the flag P, the program's path comes before all of its argv.
    exec /usr/bin/qemu-aarch64 -cpu cortex-a72 -0 "$2" "$1" "${@:3}"
    ;;
esac
