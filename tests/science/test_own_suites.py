"""numpy's and pandas' own tests, in the engine. A failure has to be in the table of `docs/science.md`."""

import os
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CORE = """api array_coercion arrayprint datetime defchararray dtype einsum function_base half indexerrors indexing
item_selection longdouble multiarray nditer nep50_promotions numeric numerictypes records regression scalar_methods
scalarmath scalarprint shape_base stringdtype strings ufunc umath umath_complex"""
SUITES = {
    "numpy": [f"{name}/tests/test_*.py" for name in ("fft", "lib", "linalg", "random")]
    + [f"_core/tests/test_{name}.py" for name in CORE.split()],
    "pandas": [f"tests/{name}/**/test_*.py" for name in ("frame", "groupby", "io/parser")]
    + ["tests/io/formats/test_to_csv.py"],
}
# Each package's own settings. The data files of pandas' tests are not in its sdist.
OPTIONS = {
    "numpy": ["-c", "/source/pytest.ini"],
    "pandas": ["-c", "/source/pyproject.toml", "--no-strict-data-files"],
}


def run_file(pool, package, path):
    """Returns the outcome of each test, and the text of any failure."""
    built, results, started = Path(os.environ["WEXEC_TEST_BUILT"], package), {}, []

    def report(name, outcome, text):
        started.extend([name] if outcome == "started" else [])
        name = f"{path}::{name.partition('::')[2]}"
        results[name] = ("passed" if outcome == "started" else outcome, text)

    script = pool.load(
        HERE / "in_guest.py",
        engine="python-science",
        packages=os.environ["WEXEC_TEST_PACKAGES"],
        preload=[package, "pytest"],
        dirs={built / "site": "/suite", built / "source": "/source"},
        scratch="/",
        host_functions={"report": report},
        timeout="20m",
        memory="2GiB",
        max_disk="2GiB",
    )
    while True:
        before = len(started)
        outcome = script.run(args=[f"/suite/{path}", str(before), *OPTIONS[package]])
        if outcome.ok:
            assert results or b"deselected" in outcome.stdout or not outcome.stderr, outcome.stderr.decode()
            return results
        assert len(started) > before, f"{path}: {outcome.error}\n{outcome.stderr.decode()}"
        report(started[-1], "failed", f"{outcome.error}\n{outcome.backtrace}")


def run_suite(pool, package):
    site = Path(os.environ["WEXEC_TEST_BUILT"], package, "site")
    files = [path for pattern in SUITES[package] for path in (site / package).glob(pattern)]
    files.sort(key=lambda path: -path.stat().st_size)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        parts = threads.map(lambda path: run_file(pool, package, path.relative_to(site)), files)
        return {name: result for part in parts for name, result in part.items()}


def explained():
    """The patterns in the first column of the manual's last table."""
    table = (HERE.parents[1] / "docs/science.md").read_text().partition("| failing tests |")[2]
    return [pattern for row in table.splitlines() for pattern in re.findall("`(.*?)`", row.partition(" | ")[0])]


@pytest.mark.parametrize("package", SUITES)
def test_99_percent_pass_and_the_manual_explains_the_rest(pool, package):
    results, patterns = run_suite(pool, package), explained()
    counts = Counter(outcome for outcome, _ in results.values())
    print(f"\n{package}: {dict(counts)}")
    failed = {name: text for name, (outcome, text) in results.items() if outcome == "failed"}
    unexplained = [name for name in failed if not any(fnmatchcase(name, f"*{it}*") for it in patterns)]
    assert not unexplained, "\n\n".join(f"{name}\n{failed[name]}" for name in unexplained)
    assert counts["passed"] > 20_000 and counts["passed"] >= 99 * counts["failed"]
