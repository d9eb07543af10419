"""Runs the programs of the build, shows its progress, and remembers which of its steps are done."""

import hashlib
import os
import re
import shlex
import subprocess
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

HERE = Path(__file__).parent
# How much of a failed program's output is shown.
LAST_LINES = 60


class Failure(Exception):
    """The build cannot go on, for a reason that its user can read."""


def note(text: str) -> None:
    print(f"wexec: python-science: {text}", file=sys.stderr, flush=True)


def digest(*parts: str | Path) -> str:
    """That of some texts, and of the contents of some files."""
    return hashlib.sha256(repr([it.read_bytes() if isinstance(it, Path) else it for it in parts]).encode()).hexdigest()


class Step:
    """Work that leaves `result`. It has to be done again once the digest of its `inputs` changes."""

    def __init__(self, result: Path, inputs: str) -> None:
        self.result, self.stamp, self.inputs = result, result.with_name(f"{result.name}.done"), inputs

    def is_done(self) -> bool:
        return self.result.exists() and self.stamp.exists() and self.stamp.read_text() == self.inputs

    def finish(self) -> None:
        self.stamp.write_text(self.inputs)


def run(command: Sequence[str | Path], folder: Path, variables: Mapping[str, str] = {}) -> None:
    """Shows the program's output only if it fails, and of ninja's progress each tenth."""
    last_lines, tenths, has_failed = deque[str](maxlen=LAST_LINES), 0, False
    environment = {**os.environ, **variables}
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as process:
        for line in process.stdout or ():
            if not (progress := re.match(r"\[(\d+)/(\d+)\] ", line)):
                last_lines.append(line)
                has_failed |= line.startswith("FAILED: ")
            elif has_failed:
                # ninja lets its other commands finish, and their warnings would bury the error.
                process.communicate()
                break
            elif (reached := 10 * int(progress[1]) // int(progress[2])) > tenths:
                tenths = reached
                note(f"  {progress[1]} of {progress[2]} files")
    if process.returncode != 0:
        raise Failure(f"`{shlex.join(map(str, command))}` failed:\n{''.join(last_lines)}")
