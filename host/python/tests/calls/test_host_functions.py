"""What a guest asks of Python: functions, and the log."""

import asyncio
import contextvars
import gc
import logging
import sys
import threading
import weakref

import pytest
import wexec
from support import PATIENCE, eventually, guest, is_alive


def test_a_script_passes_its_arguments_as_it_wrote_them(pool):
    functions = {"seen": lambda *args, **kwargs: [args, kwargs]}
    python = pool.python(host_functions=functions)
    assert python.eval("[seen(), seen(None), seen([1, 2]), seen(1, 2), seen({'a': 1}), seen(a=1), seen(1, a=2)]") == [
        [[], {}],
        [[None], {}],
        [[[1, 2]], {}],
        [[1, 2], {}],
        [[{"a": 1}], {}],
        [[], {"a": 1}],
        [[1], {"a": 2}],
    ]
    assert pool.javascript(host_functions=functions).eval("seen(1, [2])") == [[1, [2]], {}]


def test_a_plugin_passes_values_and_bytes(pool):
    def raw(key: bytes):
        return key.decode()

    functions = {"lookup": str.upper, "repeat": lambda data, times: bytes([data]) * times}
    plugin = pool.load(guest("caller"), host_functions=functions)
    assert (plugin.call("ask", "tea"), plugin.call("measure", 5)) == ("TEA", 5)
    assert pool.load(guest("caller"), host_functions={**functions, "lookup": raw}).call("ask", "tea") == '"tea"'


@pytest.mark.parametrize("returns", ["Missing", "sys.missing", "Missing[int] | None"])
def test_an_annotation_need_not_evaluate(pool, returns):
    # From 3.14, annotations are deferred without quotes.
    annotation = returns if sys.version_info >= (3, 14) else repr(returns)
    names = {"sys": sys}
    exec(f"def raw(key: bytes) -> {annotation}: return key.decode()", names)
    functions = {"lookup": names["raw"], "repeat": names["raw"]}
    assert pool.load(guest("caller"), host_functions=functions).call("ask", "tea") == '"tea"'


def raise_it(error):
    raise error


async def raise_later(error):
    raise error


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (lambda: raise_it(KeyError("tea")), "KeyError: 'tea'"),
        (lambda: raise_it(SystemExit(3)), "SystemExit: 3"),
        (lambda: raise_later(ValueError("no")), "ValueError: no"),
        (lambda: raise_later(SystemExit(3)), "RuntimeError: SystemExit(3)"),
        (lambda: {"a": {1}}, "TypeError: f(...)['a'] is of type set, which JSON cannot hold"),
    ],
)
def test_a_script_can_catch_the_exception_of_a_host_function(pool, function, text):
    code = "import wexec\ntry: f()\nexcept wexec.HostError as error: caught = str(error)\ncaught"
    assert pool.python(host_functions={"f": function}).eval(code) == text
    assert pool.javascript(host_functions={"f": function}).eval("try { f() } catch (e) { e.message }") == text


def test_a_task_that_exits_does_not_end_the_shared_loop(pool):
    async def exit_in_a_task():
        await asyncio.gather(raise_later(SystemExit(2)))

    python = pool.python(host_functions={"exit": exit_in_a_task, "one": lambda: asyncio.sleep(0, 1)})
    assert "SystemExit" in python.run_code("exit()").error
    assert python.eval("one()") == 1


def test_a_function_sees_the_context_variables_of_the_caller(pool):
    user = contextvars.ContextVar("user")

    async def later():
        return user.get()

    python = pool.python(host_functions={"now": lambda: user.get(), "later": later})
    user.set("ada")
    assert python.eval("[now(), later()]") == asyncio.run(python.aeval("[now(), later()]")) == ["ada", "ada"]


def test_a_blocked_function_holds_up_neither_the_deadline_nor_other_calls(pool):
    calls, release = [], threading.Event()

    def block():
        calls.append(wexec.current_call())
        release.wait(PATIENCE)

    python = pool.python(host_functions={"block": block, "user": lambda: wexec.current_call().data})
    eventually(lambda: python.run_code("block()", timeout=0.2).status == "timeout" and calls)
    assert calls[0].is_cancelled and calls[0].seconds_left <= 0.2
    assert python.eval("user()", data="ada") == "ada"
    release.set()
    with pytest.raises(RuntimeError, match="only works in a host function"):
        wexec.current_call()


def test_an_async_function_runs_on_the_loop_of_its_caller_and_is_cancelled_with_its_job(pool):
    async def main():
        began, ended = asyncio.Event(), asyncio.Event()

        async def which_loop():
            return id(asyncio.get_running_loop())

        async def hang():
            began.set()
            try:
                await asyncio.sleep(10 * PATIENCE)
            finally:
                ended.set()

        python = await pool.apython(host_functions={"which_loop": which_loop, "hang": hang})
        assert await python.aeval("which_loop()") == await which_loop()
        assert python.eval("which_loop()") == python.eval("which_loop()") != await which_loop()
        task = asyncio.create_task(python.aeval("hang()"))
        await began.wait()
        task.cancel()
        await ended.wait()

    asyncio.run(asyncio.wait_for(main(), PATIENCE))


def test_a_function_may_use_its_pool_while_a_worker_is_left(pool):
    async def one():
        return 1

    async def blocking(code):
        return python.eval(code)

    functions = {"nested": lambda code: python.eval(code), "blocking": blocking, "one": one, "close": pool.close}
    python = pool.python(host_functions=functions)
    for _ in range(3):
        assert python.eval("nested('1 + 2')") == 3
    assert python.eval("blocking('one()')") == 1
    with pytest.raises(wexec.Error, match="no worker is left"):
        python.eval("""nested("nested('1')")""")
    with pytest.raises(wexec.Error, match="its own pool to close"):
        python.eval("close()")
    outcomes = [future.result() for future in [python.submit_code("nested('7')") for _ in range(20)]]
    assert all(outcome.output == 7 or "no worker is left" in outcome.error for outcome in outcomes)


def test_a_function_cannot_use_the_instance_that_waits_for_it(pool):
    python = pool.python(host_functions={"again": lambda: repl.eval("1"), "fresh": lambda code: python.eval(code)})
    repl = python.instance()
    for code in ("again()", "fresh('again()')"):
        with pytest.raises(wexec.Error, match="is waiting for it"):
            repl.eval(code)
    assert (repl.eval("fresh('2')"), python.eval("again()")) == (2, 1)


def test_an_object_whose_method_is_a_host_function_is_collected():
    class Agent:
        def __init__(self):
            self.python = wexec.Pool().python(host_functions={"tool": self.tool})

        def tool(self):
            return 1

    agent = Agent()
    worker, reference = agent.python.run_code("tool()").worker_pid, weakref.ref(agent)
    del agent
    eventually(lambda: gc.collect() >= 0 and reference() is None and not is_alive(worker))


def test_log_records_reach_logging_before_the_call_returns(probe, caplog):
    caplog.set_level(logging.INFO, "wexec.guest")
    probe.call("act", [{"log": "100%s done"}])
    [record] = [record for record in caplog.records if record.name == "wexec.guest"]
    assert (record.levelname, record.getMessage(), record.plugin) == ("INFO", "100%s done", probe.name)


def test_the_pool_logs_too(pool, caplog):
    caplog.set_level(logging.DEBUG, "wexec")
    worker = pool.load(guest("probe")).run_function("count").worker_pid
    eventually(lambda: f"a worker started pid={worker}" in caplog.messages)
