"""Limits, grants, tenants, programs, and what a pool tells."""

import io
import sys
import tempfile
from datetime import timedelta

import pytest
import wexec
from support import EMULATED, SPIN, eventually, guest, is_alive


def test_limits_are_inherited_from_pool_to_plugin_to_job():
    with wexec.Pool(timeout="1m30s", memory=64e6, max_output="none") as pool:
        plugin = pool.load(guest("probe"), memory="32MiB", cpu_time=timedelta(seconds=50), timeout=None)
        wanted = {"timeout": 90, "memory": 32 << 20, "max_output": None, "cpu_time": 50, "stack": 1 << 20}
        assert {name: plugin.limits[name] for name in wanted} == wanted
        assert plugin.run_function("act", [{"hog": 40}]).status == "memory_limit"
        assert plugin.run_function("act", [{"hog": 40}], memory=64 << 20).ok
        assert pool.load(guest("probe"), fuel=10**6).run_function("act", SPIN).status == "fuel_limit"


def test_every_limit_is_a_keyword(pool, probe):
    assert pool.load(guest("probe"), **probe.limits).limits == probe.limits


@pytest.mark.parametrize(
    ("attempt", "error", "words"),
    [
        (lambda it: it.call("count", timout=1), TypeError, "'timout'; there are timeout"),
        (lambda it: it.call("count", timeout=-1), ValueError, "`timeout`: write a time above zero"),
        (lambda it: it.call("count", memory="lots"), ValueError, "64MiB"),
        (lambda it: it.call("count", memory=True), TypeError, "`memory` is a number or a string"),
        (lambda it: it.call("count", stack=1), TypeError, "fixed at load"),
        (lambda it: it.call("count", retries=-1), ValueError, "`retries`"),
        (lambda it: it.call(None), TypeError, "the name of a function"),
        (lambda it: it.run(args="a b"), TypeError, "`args` is a list"),
        (lambda it: it.run(files={"a": 1}), TypeError, "files['a'] must be bytes or a string"),
        (lambda it: it.team(3, groups=2), ValueError, "do not divide"),
        (lambda _: wexec.Pool(workers=0), ValueError, "`workers` must be at least 1"),
        (lambda _: wexec.Pool(idle_timeout=-1), ValueError, "`idle_timeout`"),
        (lambda _: wexec.Pool().script("perl", ""), ValueError, "'javascript' or 'typescript'"),
        (lambda _: wexec.Pool().python(config={"n": 1}), TypeError, "config['n'] must be a string"),
        (lambda _: wexec.Pool().python(host_functions={"f": 1}), TypeError, "not callable"),
        (lambda _: wexec.Pool(worker_program="/nowhere").python(), wexec.PoolError, "/nowhere"),
    ],
)
def test_a_bad_setting_names_its_cause(probe, attempt, error, words):
    with pytest.raises(error) as caught:
        attempt(probe)
    assert words in str(caught.value)


def test_a_guest_sees_what_it_is_granted_and_no_more(pool, tmp_path):
    (tmp_path / "a").write_text("tea")
    steps = ["read", "/data/a", "write", "/data/b", "cake"]
    assert pool.load(guest("tool")).run(steps).stdout.count(b"error") == 2
    assert pool.load(guest("tool"), dirs={tmp_path: "/data"}).run(steps).stdout.startswith(b"tea\nerror")
    assert pool.load(guest("tool"), dirs_rw={tmp_path: "/data"}).run(steps).stdout == b"tea\ndone\n"
    assert (tmp_path / "b").read_text() == "cake"
    plugin = pool.load(guest("probe"), config={"a": "1"}, env={"B": "2"})
    assert [plugin.call("setting", "a"), plugin.call("variable", "B"), plugin.call("variable", "PATH")] == [
        "1",
        "2",
        None,
    ]


def test_tenants_share_no_worker_and_reuse_keeps_an_instance():
    with wexec.Pool(workers=1) as pool:
        first, second = (pool.load(guest("probe"), tenant=name, reuse=True) for name in "ab")
        assert [first.call("count"), first.call("count")] == [1, 2]
        assert first.run_function("count").worker_pid != second.run_function("count").worker_pid


def test_a_program_has_arguments_variables_streams_and_files(pool):
    tool = pool.load(guest("tool"))
    steps = ["cat", "env", "warn", "oh", "rename", "in", "out", "exit", "3"]
    outcome = tool.run(steps, b"\xff", env={"A": "1"}, files={"in": b"\0"}, collect=["out", "absent"])
    assert (outcome.status, outcome.exit_code, outcome.stderr, outcome.files) == ("exit", 3, b"oh\n", {"out": b"\0"})
    assert outcome.stdout == b'\xff[1]\n[("A", "1")]\ndone\ndone\n'
    assert tool.submit_run(["fill", "/x"], files={"a": ""}, max_disk="1MiB").result().status == "disk_limit"


def test_files_are_streamed(pool):
    tool, text = pool.load(guest("tool")), "é" * 200_000
    stdout, stderr = io.StringIO(), io.BytesIO()
    outcome = tool.run(["cat", "warn", "oh"], io.BytesIO(text.encode()), stdout=stdout, stderr=stderr)
    assert (outcome.stdout, stdout.getvalue(), stderr.getvalue()) == (b"", f"{text}[400000]\ndone\n", b"oh\n")
    assert tool.run(["cat"], io.StringIO(text)).stdout == f"{text}[400000]\n".encode()
    with tempfile.NamedTemporaryFile("w+") as file:
        assert tool.run(["say", "é"], stdout=file).ok and file.tell() == 3
    stdout.close()
    assert "closed file" in tool.run(["say", "hello"], stdout=stdout).error


def test_a_pool_describes_itself_and_its_modules(pool, probe):
    probe.call("count")
    probe.run_function("act", ["trap"])
    assert pool.stats().outcomes == {"ok": 1, "trap": 1}
    assert pool.inspect(guest("caller")).host_functions == ["lookup", "repeat"]
    assert ("echo", "bytes") in [(function.name, function.input) for function in probe.info.functions]
    found = pool.confinement()
    assert len(found.layers) >= 2 and (EMULATED or all(found.layers.values()))
    assert found.seccomp == (sys.platform == "linux")
    assert repr(pool) == "<wexec.Pool of 2 workers>"
    assert repr(pool.script("python", "def f(): pass")) == "<wexec.Plugin 'script.py', a script with f>"


def test_closing_waits_for_jobs_unless_an_exception_cancels_them():
    with wexec.Pool(workers=1) as pool:
        plugin = pool.load(guest("probe"))
        workers = [plugin.run_function("count").worker_pid]
        future = plugin.submit("act", [{"sleep_ms": 100}, {"return": 1}])
    assert future.result() == 1 and not any(map(is_alive, workers))
    with pytest.raises(wexec.PoolError, match="closed"):
        plugin.call("count")
    with pytest.raises(KeyError), wexec.Pool(timeout="none") as pool:
        future = pool.load(guest("probe")).submit("act", SPIN)
        raise KeyError
    assert isinstance(future.exception(), wexec.Cancelled)


def test_a_full_queue_refuses_try_submit():
    with wexec.Pool(workers=1, queue_capacity=1) as pool:
        plugin = pool.load(guest("probe"))
        running = plugin.try_submit("act", SPIN)
        eventually(lambda: pool.stats().busy == 1)
        queued = plugin.try_submit("count")
        with pytest.raises(wexec.QueueFull):
            plugin.try_submit("count")
        running.cancel()
        assert queued.result() == 1


def test_packages_and_preloaded_modules(pool, tmp_path):
    (tmp_path / "shop.py").write_text("price = 12")
    code = "import sys; [sys.modules['shop'].price, sys.path]"
    for packages in (tmp_path, str(tmp_path), [tmp_path]):
        assert pool.python(packages=packages, preload=["shop"]).eval(code) == [12, ["/site-packages"]]
    with pytest.raises(wexec.LoadError, match="cannot preload `shop`"):
        pool.python(preload=["shop"])
    with pytest.raises(TypeError, match="not one string"):
        pool.python(preload="shop")
