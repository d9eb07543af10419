"""Ctrl-C, and the user's own handlers."""

import signal
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import wexec
from support import SPIN, WINDOWS, await_ended, eventually, guest, send_signal

OTHER = signal.SIGBREAK if WINDOWS else signal.SIGUSR1
WAITS = {
    "call": lambda pool, probe: probe.call("act", SPIN),
    "map": lambda pool, probe: list(probe.map("act", [SPIN] * 100)),
    "future": lambda pool, probe: probe.submit("act", SPIN).result(),
    "program": lambda pool, probe: pool.load(guest("tool")).run(["sleep", "600000"]),
    "snippet": lambda pool, probe: pool.python().eval("import time; time.sleep(600)"),
    "instance": lambda pool, probe: probe.instance().call("act", SPIN),
    "team": lambda pool, probe: probe.team(2).call("act", SPIN),
    "init": lambda pool, probe: pool.load(guest("table"), config={"trouble": "hang"}),
    "top level": lambda pool, probe: pool.script("python", "def f(): pass\nwhile True: pass").call("f"),
}


@contextmanager
def signal_when(is_time, number, send=send_signal):
    def sender():
        eventually(is_time)
        send(number)

    thread = threading.Thread(target=sender)
    thread.start()
    yield
    thread.join()


def stays_busy(pool):
    """Returns a check that a job has run for a while, and so is not one that only prepares the wait."""
    seen = []

    def check():
        stats = pool.stats()
        seen.append((stats.busy > 0, stats.outcomes))
        return seen[-40:] == [(True, stats.outcomes)] * 40

    return check


@pytest.fixture
def handle():
    previous = {}
    yield lambda number, handler: previous.setdefault(number, signal.signal(number, handler))
    for number, handler in previous.items():
        signal.signal(number, handler)


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_ctrl_c_cancels_the_work_and_leaves_the_pool_usable(pool, probe, handle, wait):
    handle(signal.SIGINT, signal.default_int_handler)
    with signal_when(stays_busy(pool), signal.SIGINT), pytest.raises(KeyboardInterrupt):
        wait(pool, probe)
    await_ended(pool, "cancelled")
    assert pool.stats().queued == 0 and "timeout" not in pool.stats().outcomes
    assert probe.call("value", 1) == 1


@pytest.mark.skipif(not WINDOWS, reason="only Windows has Ctrl-Break")
def test_ctrl_break_does_the_same(pool, probe):
    with signal_when(stays_busy(pool), signal.SIGBREAK), pytest.raises(KeyboardInterrupt):
        probe.call("act", SPIN)
    await_ended(pool, "cancelled")


@pytest.mark.parametrize("name", ["call", "map", "future", "init"])
def test_the_exception_of_a_handler_arrives_as_that_very_object(pool, probe, handle, name):
    mine = ValueError("mine")

    def handler(*_):
        raise mine

    handle(OTHER, handler)
    # Unlike `kill`, this reaches the thread that sends it, and interrupts no wait of the main one.
    with signal_when(stays_busy(pool), OTHER, signal.raise_signal), pytest.raises(ValueError) as caught:
        WAITS[name](pool, probe)
    assert caught.value is mine
    await_ended(pool, "cancelled")


@pytest.mark.parametrize(
    "wait",
    [
        lambda plugin, steps: plugin.call("act", steps),
        lambda plugin, steps: next(plugin.map("act", [steps])).result(),
        lambda plugin, steps: plugin.submit("act", steps).result(),
    ],
)
def test_a_handler_that_returns_lets_the_wait_go_on(pool, handle, tmp_path, wait):
    plugin = pool.load(guest("probe"), dirs_rw={tmp_path: "/"})
    handle(OTHER, lambda *_: (tmp_path / "handled").touch())
    with signal_when((tmp_path / "begun").exists, OTHER):
        assert wait(plugin, [{"touch": "/begun"}, {"await": "/handled"}, {"return": 1}]) == 1


@pytest.mark.only_on_linux("it reads /proc")
def test_ctrl_c_ends_the_compiler(handle):
    def children():
        return [pid for task in Path("/proc/self/task").iterdir() for pid in read_if_there(task / "children").split()]

    handle(signal.SIGINT, signal.default_int_handler)
    with wexec.Pool(cache=False) as pool:
        pool.load(b"(module)")
        eventually(lambda: not children())
        with signal_when(children, signal.SIGINT), pytest.raises(KeyboardInterrupt):
            pool.python()
        eventually(lambda: not children())
        assert pool.stats().compilations == 1


def read_if_there(path):
    try:
        return path.read_text()
    except OSError:
        return ""
