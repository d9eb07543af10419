"""Fails unless auditwheel finds that the wheel in the argument, with the binary in it, fits the tag in its name."""

import json
import re
import subprocess
import sys


def glibc(tag: str) -> tuple[int, ...]:
    found = re.search(r"manylinux_(\d+)_(\d+)", tag)
    if not found:
        sys.exit(f"`{tag}` is for no manylinux")
    return tuple(map(int, found.groups()))


if __name__ == "__main__":
    [_, wheel] = sys.argv
    report = json.loads(subprocess.check_output([sys.executable, "-m", "auditwheel", "show", "--json", wheel]))
    print(f"auditwheel: it fits {report['overall_tag']}")
    if glibc(report["overall_tag"]) > glibc(wheel):
        sys.exit(f"`{wheel}` needs a later glibc than its name says")
