"""The wheel, and the samples and examples of the manual."""

import inspect
import re
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest
import wexec
from support import PATIENCE, ROOT


def output_of(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=PATIENCE, check=True).stdout


def example(name, *arguments):
    return output_of(sys.executable, ROOT / "docs/examples" / name, *arguments)


def test_the_wheel_has_the_command_engines_and_types_and_needs_no_compiler(tmp_path):
    assert Path(wexec.__file__).is_relative_to(sys.prefix) and not shutil.which("cargo") and not shutil.which("cc")
    assert "Tag: cp310-abi3-" in distribution("wexec").read_text("WHEEL")
    names = {file.name for file in distribution("wexec").files}
    assert names >= {"py.typed", "_native.pyi", "LICENSE-MIT", "python.txt", "javascript.txt"}
    assert output_of("wexec", "--version").startswith(f"wexec {wexec.__version__} (wasmtime 48.")
    for name, source in [("a.py", "print(6 * 7)"), ("a.js", "console.log(6 * 7)")]:
        (tmp_path / name).write_text(source)
        assert output_of("wexec", "run", tmp_path / name) == "42\n"


def test_all_that_is_public_has_a_docstring():
    for item in (getattr(wexec, name) for name in wexec.__all__):
        members = inspect.getmembers(item, lambda member: inspect.isfunction(member) or isinstance(member, property))
        for name, member in [(item.__name__, item), *members]:
            assert name.startswith("_") or member.__doc__, f"{item.__name__}.{name}"


@pytest.mark.parametrize("page", ["README.md", "docs/agents.md", "docs/python.md", "docs/saving.md"])
def test_the_samples_run(page):
    samples = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)
    assert samples
    output_of(sys.executable, "-c", "\n".join(samples))


def test_the_agent_keeps_its_variables_through_an_error_and_a_runaway():
    printed = example("agent.py")
    assert "KeyError: 'coffee'" in printed and "timeout: ran past its 2s limit" in printed
    assert printed.endswith("['tea', 'tea', 'cake']\n11.0\n")


def test_the_autotuner_survives_bad_candidates():
    lines = example("autotune.py").splitlines()
    assert {"gap: fuel_limit", "0: wrong", "gap.half(): error"} < set(lines)
    assert lines[-1] == "best: Math.ceil(gap / 2.3)"


def test_the_judge_tells_every_verdict_apart(tmp_path):
    submissions = {
        "right.py": ("print(sum(map(int, input().split())))", "accepted"),
        "right.js": ("console.log(wexec.readLine().split(' ').reduce((a, b) => +a + +b))", "accepted"),
        "wrong.py": ("print(3)", "wrong answer on 2"),
        "slow.py": ("while True: pass", "time limit on 1"),
        "asleep.py": ("import time; time.sleep(600)", "time limit on 1"),
        "hog.py": ("a = bytes(1 << 30)", "memory limit on 1"),
        "crash.py": ("1 / 0", "runtime error on 1"),
        "typo.py": ("print(", "compile error"),
    }
    cases = {"1.in": "1 2\n", "1.out": "3\n", "2.in": "20 22\r\n", "2.out": "42\r\n"}
    for name, text in {**cases, **{name: source for name, (source, _) in submissions.items()}}.items():
        (tmp_path / name).write_text(text)
    lines = example("judge.py", tmp_path, *(tmp_path / name for name in submissions)).splitlines()
    assert [line.split(": ")[1] for line in lines] == [verdict for _, verdict in submissions.values()]
