"""A step behaves as the cell of a notebook does, and any last value is a result."""

import json
import math
import textwrap
from collections import Counter
from datetime import datetime
from decimal import Decimal

import pytest
import wexec
from support import ROOT

# For each snippet: its output, and its text.
AS_MODELS_WRITE = {
    "datetime": (datetime(2024, 2, 15), "datetime.datetime(2024, 2, 15, 0, 0)"),
    "decimal": (Decimal("59.97"), "Decimal('59.97')"),
    "dataclass": ({"x": 1, "y": 2}, "P(x=1, y=2)"),
    "intkeys": ({0: 0, 1: 1, 2: 4}, "{0: 0, 1: 1, 2: 4}"),
    "tuplekeys": (Counter(zip("abab", "baba", strict=True)), "Counter({('a', 'b'): 2, ('b', 'a'): 2})"),
    "hugeint": (math.factorial(50), str(math.factorial(50))),
    "dictkeys": (None, "dict_keys(['a'])"),
    "regex": (None, "<re.Match object; span=(4, 7), match='123'>"),
    "bytes": (b"aGVsbG8=", "b'aGVsbG8='"),
    "fraction": (None, "Fraction(1, 2)"),
    "zoneinfo": (None, "JST\n"),
    "prints": (None, "mean 2.50 — ok ✓\n"),
    "main": (None, "hello\n"),
    "asynciorun": (None, "1\n"),
    "threads": (None, "[1, 2]\n"),
    "sqlite": ([(2,)], "[(2,)]"),
    "writefile": (None, "hi\n"),
}


def test_snippets_as_models_write_them_behave(session):
    lines = (ROOT / "tests/data/scripts/snippets.jsonl").read_text("utf-8").splitlines()
    steps = {it["id"]: session.run_code(it["code"]) for it in map(json.loads, lines)}
    for name, expected in AS_MODELS_WRITE.items():
        step = steps.pop(name)
        assert (step.status, step.output, step.text) == ("ok", *expected), name
    assert steps.pop("set").output == {"a", "b", "c"}
    assert repr(steps.pop("nan").output) == "{'mean': nan, 'max': inf}"
    huge = steps.pop("hugeint2")
    assert huge.output == 2**20000 and len(huge.display) == 6021
    error = steps.pop("error").text
    assert error.startswith("before\nTraceback") and error.endswith("KeyError: 'price'") and "d['price'] * 2" in error
    assert steps.pop("syntax").text.endswith("SyntaxError: expected ':'")
    assert all("No module named" in step.text for step in steps.values()) and len(steps) == 3


def test_python_keeps_its_loop_its_tasks_and_its_context(session):
    session.eval("import asyncio, decimal\nawait asyncio.sleep(0)\ndecimal.getcontext().prec = 3")
    assert session.eval("str(decimal.Decimal(1) / 3)") == "0.333"
    session.eval("queue = asyncio.Queue()\ntask = asyncio.create_task(queue.get())")
    assert session.eval("asyncio.run(asyncio.sleep(0, 5))") == 5
    assert session.eval("await queue.put(_ + 1)\ntask") == 6
    session.eval("loop = asyncio.get_event_loop()\nloop.close()")
    assert session.eval("asyncio.gather(asyncio.sleep(0, 1))") == [1]


def test_javascript_declares_again_imports_and_returns(pool):
    session = pool.session("javascript")
    session.write_file("lib.mjs", "export default 'tea'; export const cost = 3")
    for code, expected in [
        ("const total = summ(2, 3)", "ReferenceError: summ is not defined"),
        ("const total = 2 + 3; total", "5"),
        ("const twice = () => 2 * total\nlet unset = 1\nclass Cup { size = 1 }", ""),
        (
            "const total = 7\nlet unset\nclass Cup { size = 2 }\n[twice(), unset, new Cup().size]",
            "[ 14, undefined, 2 ]",
        ),
        ("total = 1", "TypeError: Assignment to constant variable."),
        ("const fixed = 1; fixed++", "TypeError: Assignment to constant variable."),
        ("let total = 1; total += 1", "2"),
        ("const { a, b: [c, ...d] } = await { a: 1, b: [2, 3] }", ""),
        ("{ a, c, d }", "{ a: 1, c: 2, d: [ 3 ] }"),
        ("import name, { cost as price } from './lib.mjs'\nimport * as fs from 'node:fs'", ""),
        ("[name, price, fs.existsSync('lib.mjs'), require('path').sep]", "[ 'tea', 3, true, '/' ]"),
        ("import { missing } from './lib.mjs'", "SyntaxError: The requested module './lib.mjs' does not provide"),
        ("const n = 1 + 2;\nreturn n;", "3"),
        (
            "for (const i of [1, 2]) try { if (i > 1) return later(i) } finally { console.log(i) }\nconsole.log('no')\n"
            "function later(i) { return -i }",
            "1\n2\n-2",
        ),
        ("if (n) return\n4", ""),
        ("export async function slow() { return 8 }\nslow()", "8"),
        ("setTimeout(() => console.log('later'), 20); console.log('now')", "now\nlater\n"),
        ("setTimeout(() => console.log('never'), 20); throw new Error('no')", "Error: no"),
        ("await new Promise((resolve) => setTimeout(resolve, 50))", ""),
        ("let = ;", "SyntaxError"),
    ]:
        step = session.run_code(code)
        assert step.text == expected if step.ok else expected and step.text.startswith(expected), code
    assert ":3:" in session.run_code("import x from './lib.mjs'\nconst y = 1\nnull.z").backtrace


def test_a_step_may_give_the_names_of_the_language_to_its_own_values(pool):
    async def double(n, factor=2):
        return factor * n

    session = pool.session("javascript", host_functions={"double": double})
    session.eval("class Promise {}; class Set { items = [] }; const Map = 1, Date = 2, Object = 3, JSON = 4, Array = 5")
    step = session.run_code("console.log(new Set()); ({ n: await double(2, undefined) })")
    assert (step.text, step.output) == ("Set { items: [] }\n{ n: 4 }", {"n": 4})


def test_python_has_help_and_a_wide_maxsize_from_step_to_step(session):
    session.add_host_functions({"dedent": textwrap.dedent})
    assert "dedent(text)" in session.run_code("from sys import *; help(dedent)").text
    assert session.eval("maxsize") == 2**63 - 1


def test_typescript_keeps_an_import_for_a_later_step(pool):
    session = pool.session("typescript")
    session.eval("import { join, ParsedPath } from 'path'; enum Size { Large = 2 }; const n: number = 1")
    assert session.eval("const n: string = join('a', `${Size.Large}`); return n") == "a/2"
    assert session.eval("enum Size { Small }; enum Size { Tiny = 5 }; Object.keys(Size)") == ["0", "5", "Small", "Tiny"]
    assert session.eval("if (!n) return\nif (n === 'é') return; else return { n } as object\nthrow 1") == {"n": "a/2"}


def test_a_value_that_cannot_cross_is_only_displayed(pool, language):
    session = pool.session(language, max_output="64KiB")
    cases = {
        "python": [
            ("len", "<built-in function len>"),
            ("a = [1]; a.append(a); a", "[1, [...]]"),
            ("class Shy:\n  def __repr__(self): 1 / 0\nShy()", "<Shy object, whose repr raised ZeroDivisionError>"),
            ("a = []\nfor _ in range(90): a = [a, a]\na", "[[[[[["),
            ("list(range(100_000))", "[0, 1, 2, "),
        ],
        "javascript": [
            ("Math.max", "[Function: max]"),
            ("const a = [1]; a.push(a); a", "<ref *1> [ 1, [Circular *1] ]"),
            ("new Set([{}])", "Set(1) { {} }"),
            ("new Set([1, true])", "Set(2) { 1, true }"),
            ("'x'.repeat(100_000)", "'xxxx"),
        ],
    }
    for code, display in cases[language]:
        step = session.run_code(code)
        assert (step.status, step.output) == ("ok", None) and step.display.startswith(display), code
        assert len(step.display) <= 10_001


def test_text_is_what_a_model_should_read(pool):
    session = pool.session("python")
    assert (step := session.run_code("x = 1")).display is None and step.text == ""
    assert session.run_code("import sys; print('out'); print('err', end='', file=sys.stderr); x").text == "out\nerr\n1"
    text = session.run_code("for i in range(100_000): print(i)\n'end'").text
    assert text.startswith("0\n1\n") and "\n…\n" in text and text.endswith("99999\n'end'") and len(text) < 17_000

    text = session.run_code("x = 2; print('begun')\nwhile True: pass", timeout=0.5).text
    assert text.startswith("begun\ntimeout: ran past") and "undone" in text
    assert session.eval("x") == 1
    session.close()
    with pytest.raises(wexec.PoolError, match="closed"):
        session.run_code("x")


def test_an_instance_of_the_same_interpreter_keeps_its_defaults(pool):
    async def double(n):
        return 2 * n

    python = pool.python(host_functions={"double": double})
    assert python.session().eval("{await double(2)}") == {4}
    assert python.instance().eval("double(2)") == 4
    assert python.instance().run_code("{1}").status == "invalid_output"
