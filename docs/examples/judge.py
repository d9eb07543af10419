"""Judges programs against test cases.

usage: python3 judge.py CASES SUBMISSION...

CASES is a folder of NAME.in and NAME.out files. A submission is a .py, .js or .wasm file.
"""

import sys
from pathlib import Path

import wexec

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


def fault(outcome: wexec.Outcome, case: Path) -> str | None:
    """Says what is wrong with the outcome of one case, if anything is."""
    if outcome.ok:
        is_right = outcome.stdout.split() == case.with_suffix(".out").read_bytes().split()
        return None if is_right else f"wrong answer on {case.stem}"
    # Go and Zig exit when they are refused memory.
    status = "memory_limit" if outcome.status == "exit" and outcome.usage.memory_refused else outcome.status
    # Any other status is no fault of the program's.
    return f"{VERDICTS.get(status, f'judge error ({status})')} on {case.stem}"


def judge(pool: wexec.Pool, submission: str, cases: list[Path]) -> str:
    try:
        program = pool.load(submission)
    except wexec.LoadError as error:
        return f"compile error: {error}"
    runs = [program.submit_run(stdin=case.read_bytes()) for case in cases]
    try:
        faults = (fault(run.result(), case) for run, case in zip(runs, cases, strict=True))
        return next(filter(None, faults), "accepted")
    finally:
        for run in runs:
            run.cancel()


def main(folder: str, *submissions: str) -> None:
    cases = sorted(Path(folder).glob("*.in"))
    if not cases:
        sys.exit(f"`{folder}` has no NAME.in files")
    # CPU time does not depend on what else the machine is doing. Wall time stops a program that sleeps.
    with wexec.Pool(cpu_time="1s", timeout="3s", memory="128MiB", max_output="1MiB") as pool:
        for submission in submissions:
            print(f"{submission}: {judge(pool, submission, cases)}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
