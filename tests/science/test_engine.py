"""What wexec adds to numpy and pandas, and the engine's other packages."""

import json
import re
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest
import wexec

ENGINE = "python-science"

# Each has to give what it does in the native packages, on a 64-bit machine.
SAME_AS_NATIVE = """\
np.arange(100000).sum(), np.array([2**31 - 1]) + 1, np.ones(3, int).dtype, np.prod(np.arange(1, 21, dtype='i1'))
np.cumsum(np.full(3, 2**31 - 1, 'i4')), np.ones(2, 'u1').sum().dtype, np.intp, np.iinfo(int).max, np.abs(-2**40)
(c := np.bincount(np.zeros(100000, int))) * (c - 1) // 2, np.unique(np.zeros(99999), return_counts=True)[1] ** 2
np.argsort([3, 1, 2]) << 40, np.argmax([1, 5]) << 40, np.nonzero([0, 1])[0] << 40, np.searchsorted([1], [2]) << 40
np.where([0, 1])[0].dtype, np.lexsort([[2, 1]]).dtype, np.count_nonzero([1]).dtype, np.histogram([1, 2])[0].dtype
np.unravel_index(np.array([5]), (2, 3)), np.ravel_multi_index([[1], [2]], (2, 3)) << 40, np.digitize([1], [0]).dtype
np.repeat([1, 2], np.array([2, 1])), np.take([5, 6], np.array([1])), np.choose(np.array([1]), [[3], [4]])
np.add.reduceat(np.arange(4), np.array([0, 2])), np.partition([3, 1, 2], np.array([1]))[1], np.strings.find(['ab'], 'c')
np.random.RandomState(1).randint(0, 10**12, 3), np.random.RandomState(1).poisson(9, 2) << 40
np.random.RandomState(1).permutation(3).dtype, np.random.default_rng(7).choice(10, 3), np.random.default_rng(7).normal()
np.random.default_rng(1).choice(10**12, 3, replace=False), np.random.RandomState(1).tomaxint(2)
np.linalg.inv([[4.0, 7], [2, 6]]).round(9), np.fft.fft([1, 2, 3, 4]), np.polyfit([0, 1, 2], [1, 3, 5.5], 1).round(9)
np.sort([2, np.nan, -np.inf, -np.nan, -1.5, 0]), np.sort(np.array([3, -2.5, -7], 'f4')), np.sort([2**40, -1, 0])
np.strings.slice(['abc'], -(2**40), 2**40, 2**32 + 1), np.sort(np.array([3, -2, 1], 'i4'))
np.save('a.npy', np.eye(2)), np.load('a.npy'), np.loadtxt(['1,2', '3,4.5'], delimiter=',')
pd.Series(['a'] * 99999).value_counts() ** 2, pd.factorize(np.array([7, 8]))[0] << 40, pd.Series([2, 1]).argsort()
pd.DataFrame({'k': list('aba'), 'v': [2**40, 1, 2]}).groupby('k').v.agg(['sum', 'size', 'idxmax'])
pd.Timestamp('2024-07-01 12:00', tz='UTC').tz_convert('Europe/Paris'), pd.Timestamp(0, tz='dateutil/Asia/Tokyo').hour
pd.Series([1, None, 3]).groupby([0, 0, 1]).ffill().rolling(2).mean(), pd.DataFrame({'a': [1]}).to_json()
"""


def test_integers_have_64_bits_and_results_are_those_of_the_native_packages(science, tmp_path):
    lines = SAME_AS_NATIVE.splitlines()
    program = "import numpy as np, pandas as pd\n" + "".join(f"print(repr(({line})))\n" for line in lines)
    native = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    outcome = science.run_code(program)
    assert (outcome.backtrace, outcome.stdout.decode()) == (None, native)


@pytest.mark.parametrize("use", ["a[i]", "a.take(i)", "a.repeat(i)", "np.bincount(i)", "a.put(i, 0)", "a.flat[i]"])
def test_an_index_beyond_32_bits_is_refused(science, use):
    outcome = science.run_code(f"import numpy as np; a, i = np.zeros(1), np.array([2**32]); {use}")
    assert outcome.error.startswith("IndexError: 4294967296 is out of bounds")


def test_matrix_products_of_any_shape_and_order_are_right(science):
    assert science.eval("""
import numpy as np
random, wrong = np.random.default_rng(1), []
for dtype in 'f8', 'f4', 'i8':
    for rows, depth, columns in [*random.integers(1, 20, (40, 3)), (5, 300, 7), (9, 129, 261)]:
        a, b = (random.integers(-9, 9, shape).astype(dtype) for shape in [(rows, depth), (depth, columns)])
        for a, b in (a, b), (a.T.copy().T, b[:, ::-1]):
            right = (a[:, :, None] * b).sum(1)
            wrong += [] if (a @ b == right).all() and (a.dot(b) == right).all() else [[dtype, rows, depth, columns]]
wrong == []""")


def test_a_session_reads_a_csv_groups_it_and_writes_a_file(pool):
    with pool.session("python", engine=ENGINE) as session:
        session.write_file("sales.csv", "item,sold\ntea,3\ncafé,1\ntea,4\n")
        step = session.run_code("import pandas as pd\ntotals = pd.read_csv('sales.csv').groupby('item').sum()\ntotals")
        assert (step.ok, step.output, step.display) == (True, None, "      sold\nitem      \ncafé     1\ntea      7")
        session.eval("totals.to_csv('totals.csv')")
        assert session.read_file("totals.csv").decode() == "item,sold\ncafé,1\ntea,7\n"

        step = session.run_code("s = totals.sold\n[s.sum(), s.mean(), s.any(), s.astype('f4').max()]")
        assert (repr(step.output), step.display) == ("[8, 4.0, True, 7.0]",) * 2
        assert session.run_code("s.to_numpy()").display == "array([1, 7])"
        assert [session.eval(it) for it in ("pd.NaT", "pd.Timedelta(1500)", "pd.Timestamp(1)")] == [None] * 3
        assert "pandas" in session.describe()
        assert "..." not in session.run_code("pd.DataFrame({f'column {n}': [n] for n in range(30)})").display


def test_scalars_cross_as_numbers_in_plain_json_too(science):
    assert science.eval("import numpy as np; [np.int64(2**40), np.float32(0.5), np.True_]") == [2**40, 0.5, True]
    assert science.run_code("import numpy as np; np.timedelta64(1, 'ns')").status == "invalid_output"


def test_generators_differ_from_job_to_job_unless_they_are_seeded(pool):
    def draws(top_level, draw):
        source = f"from numpy.random import *\n{top_level}\ndef draw(): return float({draw})"
        script = pool.script("python", source, engine=ENGINE)
        return len({script.call("draw") for _ in range(3)})

    for top_level in ["", "normal()", "seed(1); seed()"]:
        assert draws(top_level, "normal()") == 3
    for made in ["default_rng()", "RandomState()", "Generator(Philox())"]:
        assert draws(f"it = {made}", "it.random()") == 3
    for top_level in ["seed(1)", "set_state(RandomState(1).get_state())"]:
        assert draws(top_level, "normal()") == 1
    for made in ["default_rng(1)", "RandomState(1)", "Generator(Philox(key=1))"]:
        assert draws(f"it = {made}", "it.random()") == 1
    program = pool.script("python", "import numpy, random; print(numpy.random.rand(), random.random())", engine=ENGINE)
    assert len({word for _ in range(3) for word in program.run().stdout.split()}) == 6


def test_copies_of_a_session_have_its_arrays_and_only_its_seeded_numbers(pool, science):
    with science.session() as session:
        session.eval(
            "import numpy as np, pandas as pd; from numpy.random import *; table = pd.DataFrame({'a': [1, 2]})"
        )
        session.eval("free, fixed = default_rng(), default_rng(1); [default_rng().random() for _ in range(99)]")
        copies = [session.fork(), pool.restore(session.save()), pool.restore(session.save(thin=True)), session]
        drawn = [it.eval("free.random(), float(normal()), fixed.random(), int(table.a.sum())") for it in copies]
    assert [len(set(column)) for column in zip(*drawn, strict=True)] == [4, 4, 1, 1]
    assert drawn[0][3] == 3


def test_limits_hold_in_native_code(science):
    prelude = "import numpy as np, pandas as pd\n"
    assert science.eval(prelude + "try: np.ones(10**8)\nexcept MemoryError: n = 1\nn", memory="256MiB") == 1
    # These run out in numpy's C, in its C++, and in a hash table of pandas.
    for code in ["np.ones(10**8)", "np.unique(np.arange(10**7), sorted=False)", "pd.unique(np.arange(12 * 10**6))"]:
        assert science.run_code(prelude + code, memory="256MiB").status == "memory_limit", code
    endless = "a = np.broadcast_to(1.0, (4000, 50000)); print('begun'); a @ a.T"
    outcome = science.run_code(prelude + endless, timeout=3)
    assert (outcome.status, outcome.stdout) == ("timeout", b"begun\n")


def test_regex_pydantic_and_jsonschema_work(pool):
    code = r"""
import importlib.metadata, jsonschema, numpy, pydantic, regex
class Order(pydantic.BaseModel):
    count: pydantic.PositiveInt
    url: pydantic.HttpUrl | None = None
try: Order(count=0)
except pydantic.ValidationError as error: refused = error.errors()[0]['type']
try: jsonschema.validate([1], {'items': {'type': 'string'}})
except jsonschema.ValidationError as error: message = error.message
[regex.findall(r'\p{Greek}+', 'abc αβγ'), Order.model_validate_json('{"count": "2"}').model_dump(), refused, message,
 importlib.metadata.version('numpy') == numpy.__version__]"""
    right = [["αβγ"], {"count": 2, "url": None}, "greater_than", "1 is not of type 'string'", True]
    assert pool.python(engine=ENGINE).eval(code) == right


def test_only_the_engines_native_packages_win_over_those_in_packages(pool, tmp_path):
    for name in ("pandas", "dateutil"):
        (tmp_path / f"{name}.py").write_text("__version__ = 'mine'")
    code = "import dateutil, importlib.util as util; [dateutil.__version__, util.find_spec('pandas').origin]"
    version, origin = pool.python(engine=ENGINE, packages=tmp_path).eval(code)
    assert version == "mine" and origin.endswith("/pandas/__init__.py")


def test_the_command_line_chooses_it_by_flag_and_by_line():
    def batch(lines, *flags):
        command = [Path(sys.executable).with_name("wexec"), "batch", *flags]
        done = subprocess.run(command, input="\n".join(map(json.dumps, lines)), text=True, capture_output=True)
        return [json.loads(line)["status"] for line in done.stdout.splitlines()]

    python, javascript = {"source": "import numpy", "language": "python"}, {"source": "1", "language": "javascript"}
    assert batch([python, python | {"engine": ENGINE}]) == ["exit", "ok"]
    assert batch([python, python | {"engine": "python"}, javascript], "--engine", ENGINE) == ["ok", "exit", "ok"]


def test_the_sample_of_the_manual_runs():
    sample = re.findall("```python\n(.*?)```", (Path(__file__).parents[2] / "docs/science.md").read_text(), re.S)[0]
    assert subprocess.check_output([sys.executable, "-c", sample]).split() == [b"sold", b"item", b"tea", b"7"]


def test_the_wheel_fits_any_platform_and_has_the_licences():
    wheel = distribution("wexec-science")
    assert "Tag: py3-none-any" in wheel.read_text("WHEEL")
    licenses = Path(wexec.__file__).parent / "engines/python-science-1/licenses"
    for path in ["python.txt", "libcxx.txt", "numpy/LICENSE.txt", "pandas/LICENSE", "rpds-py/crates/pyo3/LICENSE-MIT"]:
        assert (licenses / path).stat().st_size > 500
    assert not any("engines/python-science" in str(file) for file in distribution("wexec").files)
