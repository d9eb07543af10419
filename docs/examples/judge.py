"""Judges programs against test cases, through `wexec batch`.

usage: python3 judge.py CASES SUBMISSION...

CASES is a folder of NAME.in and NAME.out files. A submission is a .py, .js or .wasm file.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

# CPU time does not depend on what else the machine is doing. Wall time stops a program that sleeps.
LIMITS = ["--cpu-time", "1s", "--timeout", "3s", "--memory", "128MiB", "--max-output", "1MiB"]
VERDICTS = {
    "cpu_limit": "time limit",
    "timeout": "time limit",
    "memory_limit": "memory limit",
    "output_limit": "output limit",
    "exit": "runtime error",
    "panic": "runtime error",
    "stack_overflow": "runtime error",
    "trap": "runtime error",
}


def fault(outcome: dict[str, Any], case: Path) -> str | None:
    """Says what is wrong with the outcome of one case, if anything is."""
    status = outcome["status"]
    if status == "load_error":
        return "compile error"
    if status == "ok":
        is_right = outcome.get("stdout", "").split() == case.with_suffix(".out").read_text().split()
        return None if is_right else f"wrong answer on {case.stem}"
    # Go and Zig exit when they are refused memory.
    if status == "exit" and outcome["usage"].get("memory_refused"):
        status = "memory_limit"
    # Any other status is no fault of the program's.
    return f"{VERDICTS.get(status, f'judge error ({status})')} on {case.stem}"


def main(folder: str, *submissions: str) -> None:
    cases = sorted(Path(folder).glob("*.in"))
    if not cases:
        sys.exit(f"`{folder}` has no NAME.in files")
    jobs = (json.dumps({"module": path, "stdin": case.read_text()}) for path in submissions for case in cases)
    batch = subprocess.run(["wexec", "batch", *LIMITS], input="\n".join(jobs), capture_output=True, text=True)
    if batch.returncode > 1:
        sys.exit(batch.stderr)
    outcomes = (json.loads(line) for line in batch.stdout.split("\n") if line)
    for path in submissions:
        faults = [fault(next(outcomes), case) for case in cases]
        print(f"{path}: {next(filter(None, faults), 'accepted')}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
