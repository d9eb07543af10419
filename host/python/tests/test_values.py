"""Values, outcomes and errors."""

import enum
import os
import pickle
import re
import signal

import pytest
import wexec
from support import ROOT, SPIN, eventually, guest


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
    for text in (b"[" * 200_000 + b"]" * 200_000, b"9" * 1_000_000):
        assert probe.run_function("verbatim", text).status == "invalid_output"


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
    os.kill(pool.stats().workers[0], signal.SIGKILL)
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
