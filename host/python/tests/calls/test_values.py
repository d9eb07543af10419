"""Values, outcomes and errors."""

import enum
import json
import os
import pickle
import random
import re
import signal
import sys
from collections import OrderedDict
from decimal import Decimal
from pathlib import Path

import pytest
import wexec
from support import KILL, ROOT, SPIN, eventually, guest


def test_values_and_bytes_come_back_as_they_went(probe, python):
    value = {"b": [1, -2.5, None, True], "a": "é\U0001f600\0", "big": 10**40}
    assert probe.call("verbatim", value) == python.eval("value", {"value": value}) == value
    assert list(probe.call("verbatim", value)) == ["b", "a", "big"]
    for data in (bytes(range(256)), bytearray(b"\xff"), memoryview(b"abc"), b""):
        assert probe.call("echo", data) == bytes(data)
    assert probe.call("echo", "é") == "é".encode()
    assert probe.call("echo", enum.Enum("Colour", {"RED": "red"}, type=str).RED) == b"red"
    assert probe.call("value", b"[1]") == [1]
    assert probe.call("count") == 1


def cycle():
    items = []
    items.append({"again": items})
    return items


def deep():
    value = []
    for _ in range(200_000):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: {"rows": [1, {"tags": {1}}]}, "input['rows'][1]['tags'] is of type set"),
        (lambda: [0.5, float("nan")], "input[1] is nan"),
        (lambda: {"data": b"x"}, "input['data'] is of type bytes"),
        (lambda: [{(1, 2): 3}], "input[0] has a key that is of type tuple"),
        (lambda: ["\ud800"], "input[0] is a string with half of a surrogate pair"),
        (lambda: {1: 5, "1": 7}, "input has the keys 1 and '1', which are the same in JSON"),
        (lambda: [{"a": ({"true": 0, True: 0},)}], "input[0]['a'][0] has the keys 'true' and True"),
        (lambda: {1: OrderedDict([(None, 0), ("null", 0)])}, "input[1] has the keys None and 'null'"),
        (lambda: {1.5: 0, "1.5": 0}, "input has the keys 1.5 and '1.5'"),
        (lambda: {enum.IntEnum("Size", "SMALL").SMALL: 0, "1": 0}, "input has the keys <Size.SMALL: 1> and '1'"),
        (lambda: [10**5000, {1}], "input[1] is of type set"),
        (cycle, "input[0]['again'] contains itself"),
        (deep, "input is nested too deeply"),
    ],
)
def test_a_value_that_json_cannot_hold_is_named_by_its_place(probe, make, message):
    with pytest.raises(TypeError) as caught:
        probe.call("value", make())
    assert message in str(caught.value)


def test_the_inputs_of_a_snippet_are_named_too(python):
    with pytest.raises(TypeError, match=r"inputs\['x'\]\[0\] is of type object"):
        python.eval("x", inputs={"x": [object()]})


def test_a_result_that_python_cannot_read_is_invalid_output(probe):
    assert probe.run_function("verbatim", b"[" * 200_000 + b"]" * 200_000).status == "invalid_output"


def test_keys_that_collide_are_refused_wherever_values_go_in(pool, probe):
    clash = {1: 5, "1": 7}
    python = pool.python(host_functions={"clash": lambda: clash})
    for attempt in (
        lambda: python.eval("x", {"x": clash}),
        lambda: probe.submit("value", clash),
        lambda: list(probe.map("value", [clash])),
        lambda: probe.team(1).call("value", wexec.Each([clash])),
    ):
        with pytest.raises(TypeError, match="has the keys 1 and '1'"):
            attempt()
    with pytest.raises(TypeError, match="the same variable"):
        python.eval("x", {"x": 1, Path("x"): 2})
    assert "TypeError: clash(...) has the keys 1 and '1'" in python.run_code("clash()").error


def test_keys_that_do_not_collide_become_strings_as_in_json(probe):
    nested = []
    for _ in range(110):
        nested = [nested]
    colour = enum.Enum("Colour", {"RED": "red"}, type=str).RED
    mixed = {2: "é\n", "a": (1.5, -0.0, 1e300), None: None, False: True, 0.5: {}, colour: [colour, signal.SIGINT]}
    for value in ({1: 2, -1: 3}, mixed, nested):
        assert probe.call("verbatim", value) == json.loads(json.dumps(value))


@pytest.fixture(params=[640, 4300, 0], ids="limit of {} digits".format)
def digit_limit(request):
    before = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(request.param)
    yield
    assert sys.get_int_max_str_digits() == request.param
    sys.set_int_max_str_digits(before)


def test_integers_of_any_length_keep_every_digit(probe, digit_limit):
    numbers = [10**digits + step for digits in (308, 640, 4300, 20_000) for step in (-1, 0)]
    numbers += [-random.getrandbits(bits) for bits in (1024, 2048, 2049, 50_000)]
    for number in numbers:
        digits = f"{Decimal(number):f}"
        assert probe.call("verbatim", digits.encode()) == number
        assert probe.call("verbatim", {number: [number, "0" * 700]}) == {digits: [number, "0" * 700]}
    assert [outcome.output for outcome in probe.map("verbatim", numbers)] == numbers


def test_an_integer_of_a_million_digits_goes_there_and_back(probe):
    assert probe.call("verbatim", b"9" * 400_000) == 10**400_000 - 1
    number = random.getrandbits(3_400_000)
    assert probe.call("verbatim", number) == number


def test_long_integers_pass_through_snippets_and_host_functions(pool, digit_limit):
    python = pool.python(host_functions={"negate": lambda number: -number})
    with python.instance() as repl:
        repl.eval("import sys; sys.set_int_max_str_digits(0)")
        assert repl.eval("negate(x * 7) + 1", {"x": 7**9000}) == 1 - 7**9001


@pytest.mark.parametrize(
    ("steps", "limits", "error", "status"),
    [
        ([{"fail": "why"}], {}, wexec.Error, "error"),
        (5, {}, wexec.InvalidInput, "invalid_input"),
        ([{"exit": 3}], {}, wexec.Exit, "exit"),
        ([{"panic": "why"}], {}, wexec.Panic, "panic"),
        (["trap"], {}, wexec.Trap, "trap"),
        (["recurse"], {}, wexec.StackOverflow, "stack_overflow"),
        (SPIN, {"timeout": 0.05}, wexec.Timeout, "timeout"),
        (SPIN, {"cpu_time": "50ms"}, wexec.CpuLimit, "cpu_limit"),
        ([{"hog": 100}], {"memory": "16MiB"}, wexec.MemoryLimit, "memory_limit"),
        ([{"print": "x" * 2000}], {"max_output": 1000}, wexec.OutputLimit, "output_limit"),
    ],
)
def test_each_failure_raises_the_class_of_its_status(probe, steps, limits, error, status):
    with pytest.raises(error) as caught:
        probe.call("act", steps, **limits)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.status, copy.outcome.status, str(copy)) == (
        error,
        status,
        status,
        caught.value.outcome.error,
    )
    assert isinstance(copy, TimeoutError) == (status == "timeout")


def test_every_status_has_a_class():
    names = {error.status for error in wexec.JobError.__subclasses__()}
    source = (ROOT / "host/core/src/spec/outcome.rs").read_text()
    assert names | {"ok"} == set(re.findall(r'^    \w+ = "(\w+)",$', source, re.M))


def test_an_outcome_has_what_the_job_printed_and_used(pool, probe):
    outcome = probe.run_function("act", [{"print_bytes": [255]}, {"spin_ms": 20}, {"return": [1]}])
    assert (outcome.ok, outcome.output, outcome.stdout, outcome.stderr) == (True, [1], b"\xff", b"\xff")
    assert outcome.usage.wall >= 0.02 and outcome.usage.memory > 0 and outcome.usage.fuel is None
    assert outcome.attempts == 1 and outcome.worker_pid in pool.stats().workers
    assert repr(outcome) == r"<wexec.Outcome ok output=[1] stdout=b'\xff' stderr=b'\xff'>"
    assert probe.run_function("act", [{"exit": 3}]).exit_code == 3
    assert probe.run_function("act", SPIN, timeout=0.02, retries=2).attempts == 3


def test_a_killed_worker_is_a_crash(pool, probe):
    future = probe.submit("act", SPIN)
    eventually(lambda: pool.stats().busy == 1)
    os.kill(pool.stats().workers[0], KILL)
    assert isinstance(future.exception(), wexec.Crashed)
    assert pool.stats().restarts == 1


def test_what_cannot_be_loaded_or_found_is_a_load_error(pool, probe):
    for attempt, words in [
        (lambda: pool.load("missing.wasm"), "`missing.wasm` does not exist"),
        (lambda: pool.script("python", "print("), "line 1 column 6"),
        (lambda: pool.load(guest("caller")), "needs the host functions"),
        (lambda: probe.call("nope"), "has no function `nope`"),
        (lambda: probe.submit("nope").result(), "has no function `nope`"),
        (lambda: probe.map("nope", []), "has no function `nope`"),
        (lambda: pool.script("python", "1 / 0\ndef f(): pass").call("f"), "ZeroDivisionError"),
    ]:
        with pytest.raises(wexec.LoadError) as caught:
            attempt()
        assert words in str(caught.value)
