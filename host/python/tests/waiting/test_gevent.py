"""Under gevent, waits let other greenlets run, and host functions are greenlets."""

import textwrap

import pytest
from support import finish, start_python

pytestmark = pytest.mark.only_on_linux("gevent is installed only there")

PATCH = "from gevent import monkey; monkey.patch_all()"
PRELUDE = """
import asyncio, concurrent.futures, io, logging, gevent, gevent.event
pool = wexec.Pool(workers=2, timeout=PATIENCE)
probe = pool.load(guest("probe"))
"""


def run(code):
    return finish(start_python(PRELUDE + textwrap.dedent(code), first=PATCH))


@pytest.mark.parametrize("order", [{"first": PATCH}, {}], ids=["patched first", "imported first"])
def test_every_kind_of_work_runs(order):
    code = """
        async def later():
            await asyncio.sleep(0.001)
            return 2

        javascript = pool.javascript(host_functions={"now": lambda: time.sleep(0.001) or 1, "later": later})
        assert javascript.eval("now() + later()") == asyncio.run(javascript.aeval("now() + later()")) == 3
        assert [it.output for it in probe.map("value", range(500))] == list(range(500))
        futures = [probe.submit("value", number) for number in range(50)]
        assert sorted(it.result() for it in concurrent.futures.as_completed(futures)) == list(range(50))
        assert probe.submit("act", SPIN).cancel()
        assert (probe.instance().call("count"), probe.team(2).call("count")) == (1, [1, 1])
        calls = [gevent.spawn(probe.call, "value", number) for number in range(50)]
        assert [it.get() for it in calls] == list(range(50))
        logging.basicConfig(level="INFO", stream=sys.stdout, format="%(message)s")
        probe.call("act", [{"log": "logged"}])
        pool.load(guest("tool")).run(["say", "streamed"], stdout=sys.stdout)
        pool.close()
    """
    process = start_python(("" if order else PATCH) + PRELUDE + textwrap.dedent(code), **order)
    assert finish(process).split()[:2] == ["logged", "streamed"]


@pytest.mark.parametrize("wait", ["eval(code)", "submit_code(code).result().output", "instance().eval(code)"])
def test_a_host_function_can_wait_for_another_greenlet(wait):
    code = f"""
        asked, answer, code = gevent.event.Event(), gevent.event.AsyncResult(), "ask()"

        def ask():
            asked.set()
            return [answer.get(), gevent.get_hub() is hub]

        hub = gevent.get_hub()
        gevent.spawn(lambda: asked.wait() and answer.set(7))
        print(pool.javascript(host_functions=dict(ask=ask)).{wait})
    """
    assert run(code) == "[7, True]\n"


def test_a_greenlet_can_wait_for_a_callback():
    code = """
        result = gevent.event.AsyncResult()
        probe.submit("act", [{"sleep_ms": 50}, {"return": 1}]).add_done_callback(lambda it: result.set(it.result()))
        print(result.get())
    """
    assert run(code) == "1\n"


@pytest.mark.parametrize("wait", ["call('act', SPIN)", "submit('act', SPIN).result()", "map('act', [SPIN]).__next__()"])
def test_killing_a_greenlet_cancels_its_job(wait):
    code = f"""
        waiting = gevent.spawn(lambda: probe.{wait})
        eventually(lambda: pool.stats().busy == 1)
        waiting.kill()
        await_ended(pool, "cancelled")
        print(probe.call("value", 1))
    """
    assert run(code) == "1\n"


def test_a_fork_makes_its_own_pool():
    code = """
        if os.fork() == 0:
            print(wexec.Pool().javascript(host_functions=dict(one=lambda: 1)).eval("one()"))
            os._exit(0)
        os.wait()
        print(probe.submit("value", 2).result())
    """
    assert run(code) == "1\n2\n"
