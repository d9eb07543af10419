"""In a session, host functions overlap, and feel as if they were the guest's own."""

import asyncio
import threading

import pytest
import wexec
from support import PATIENCE, eventually

GATHER = {
    "python": "import asyncio\nawait asyncio.gather(*[{tool}(i) for i in range({count})])",
    "javascript": "await Promise.all(Array.from({{ length: {count} }}, (_, i) => {tool}(i)))",
}


class Crowd:
    """No call returns until `size` are open at once."""

    def __init__(self, size):
        self.size, self.open, self.most, self.cancelled = size, 0, 0, 0

    async def __call__(self, value):
        self.open += 1
        self.most = max(self.most, self.open)
        try:
            while self.most < self.size:
                await asyncio.sleep(0.001)
        except asyncio.CancelledError:
            self.cancelled += 1
            raise
        finally:
            self.open -= 1
        return value


def test_up_to_64_calls_are_open_at_once(pool, language):
    crowd = Crowd(64)
    session = pool.session(language, host_functions={"meet": crowd})
    assert session.eval(GATHER[language].format(tool="meet", count=200)) == [*range(200)]
    assert crowd.most == 64


def test_large_arguments_and_replies_wait_for_room(pool, language):
    async def echo(text):
        return text * 4

    session = pool.session(language, host_functions={"echo": echo}, max_output="1MiB")
    tool = {"python": "(lambda i: echo('x' * 300_000))", "javascript": "(() => echo('x'.repeat(300_000)))"}[language]
    session.eval(GATHER[language].format(tool=tool, count=20))
    assert session.eval("1") == 1


def test_timers_run_among_the_calls_and_a_last_awaitable_is_awaited(pool, language):
    opened = threading.Event()

    async def wait():
        await asyncio.to_thread(opened.wait, PATIENCE)
        return opened.is_set()

    session = pool.session(language, host_functions={"wait": wait, "release": lambda: opened.set()})
    code = {
        "python": "import asyncio\nasyncio.get_event_loop().call_later(0.02, release)\nwait()",
        "javascript": "setTimeout(release, 20); wait()",
    }
    assert session.eval(code[language]) is True


def test_a_task_that_outlives_its_step_gets_its_reply(pool):
    async def double(n):
        await asyncio.sleep(0.05)
        return 2 * n

    session = pool.session("python", host_functions={"double": double, "never": Crowd(2)})
    session.eval("import asyncio\ntask = asyncio.create_task(double(2))\nawait asyncio.sleep(0)")
    assert session.eval("await task") == 4
    assert session.eval("asyncio.run(double(3))") == 6
    assert session.run_code("await asyncio.wait_for(never(0), 0.01)").error == "TimeoutError"
    assert session.eval("await asyncio.gather(asyncio.to_thread(abs, -1), double(1))") == [1, 2]


def test_a_deadline_or_a_cancel_ends_all_open_calls_and_undoes_the_step(pool, language):
    crowd = Crowd(1000)
    session = pool.session(language, host_functions={"meet": crowd})
    session.eval("x = 1")
    code = "x = 2\n" + GATHER[language].format(tool="meet", count=10)
    assert session.run_code(code, timeout=1).status == "timeout"
    eventually(lambda: crowd.cancelled == crowd.most > 0)

    async def cancel():
        task = asyncio.create_task(session.arun_code(code))
        while crowd.open < 10:
            await asyncio.sleep(0.001)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        while crowd.open:
            await asyncio.sleep(0.001)

    asyncio.run(asyncio.wait_for(cancel(), PATIENCE))
    crowd.size = 3
    assert session.eval(GATHER[language].format(tool="meet", count=3)) == [0, 1, 2]
    assert session.eval("x") == 1


def test_a_tenants_quota_of_threads_holds(pool):
    seen = []

    async def tool(value):
        seen.append(1)
        await asyncio.sleep(0.01)
        at_once = len(seen)
        seen.pop()
        return at_once

    pool.set_quota("acme", wexec.Quota(host_threads=3))
    session = pool.session("python", host_functions={"tool": tool}, tenant="acme")
    assert max(session.eval(GATHER["python"].format(tool="tool", count=20))) <= 3


class Query:
    pass


async def search(query: "Query | str", /, limit: int = 10, *, key: object = Query()) -> list[Query]:  # noqa: B008
    """Finds things.

    It may take a while.
    """
    return [query, limit]


def test_each_has_its_name_signature_and_docstring(pool):
    session = pool.session("python", host_functions={"search": search})
    signature = "(query: Query | str, /, limit: int = 10, *, key: object = ...) -> list[Query]"
    code = "import inspect; search.__name__, search.__doc__, inspect.iscoroutinefunction(search)"
    assert session.eval(code) == ("search", "Finds things.\n\nIt may take a while.", True)
    assert session.eval("str(inspect.signature(search))") == signature.replace("...", "Ellipsis")
    assert session.eval("await search('tea', limit=2)") == ["tea", 2]
    assert f'async def search{signature}:\n    """Finds things.' in session.describe()
    assert "missing 1 required" in session.run_code("await search()").error

    session = pool.session("javascript", host_functions={"search": search})
    assert session.eval("[search.name, search.signature, search.doc.length > 9]") == ["search", signature, True]
    assert f"// It may take a while.\nasync function search{signature}" in session.describe()


class SoldOut(LookupError):
    pass


def fail(kind):
    raise {"key": KeyError("milk"), "own": SoldOut("no tea"), "file": FileNotFoundError(2, "Not there")}.get(
        kind, kind == "memory" and MemoryError("host") or ValueError("bad")
    )


def test_an_exception_arrives_as_the_nearest_built_in_class(pool):
    session = pool.session("python", host_functions={"fail": fail})
    session.eval("import wexec\ndef caught(kind):\n  try: fail(kind)\n  except wexec.HostError as error: return error")
    assert session.eval("e = caught('key'); isinstance(e, KeyError), e.args, str(e)") == (True, ("milk",), "'milk'")
    assert session.eval("e = caught('own'); type(e).__name__, str(e)") == ("LookupError", "no tea")
    assert session.eval("e = caught('file'); isinstance(e, FileNotFoundError), e.errno") == (True, 2)
    assert session.run_code("fail('own')").text.endswith("LookupError: no tea\nThe host function raised it as SoldOut.")
    assert session.run_code("fail('memory')").status == "error"

    session = pool.session("javascript", host_functions={"fail": fail})
    session.eval(
        "const caught = (kind) => { try { fail(kind) } catch (e) { return [`${e}`, e instanceof wexec.HostError] } }"
    )
    expected = [["RangeError: bad", True], ["HostError: KeyError: 'milk'", True]]
    assert session.eval("['value', 'key'].map(caught)") == expected


STOPPING = {
    "python": [
        "try:\n  answer(x)\nexcept Exception:\n  print('caught')\nprint('after')",
        "try:\n  answer(x)\nexcept BaseException:\n  pass\nnote()",
        "import asyncio\nasync def late():\n  await asyncio.sleep(0.05); print('late')\n"
        "await asyncio.gather(late(), later(x), never(0), return_exceptions=True)\nprint('after')",
        "async def main():\n  answer(x)\nawait asyncio.gather(late(), main())",
    ],
    "javascript": [
        "try { answer(x) } catch { console.log('caught') }\nconsole.log('after')",
        "new Promise(() => answer(x)); note()",
        "setTimeout(() => console.log('late'), 50)\n"
        "await Promise.allSettled([later(x), never(0)]); console.log('after')",
        "queueMicrotask(() => console.log('late')); await (async () => answer(x))()",
    ],
}


def test_stop_ends_the_step_at_once_and_keeps_the_state(pool, language):
    def answer(value):
        raise wexec.Stop([Query, value])

    async def later(value):
        answer(value)

    notes = []
    functions = {"answer": answer, "later": later, "never": Crowd(9), "note": lambda: notes.append(1)}
    session = pool.session(language, host_functions=functions)
    for x, code in enumerate(STOPPING[language]):
        step = session.run_code(f"x = {x};\n{code}")
        assert (step.status, step.stopped, step.output, step.text) == ("ok", True, [Query, x], ""), code
        pause = {
            "python": "import asyncio; await asyncio.sleep(0.1, x)",
            "javascript": "await require('timers/promises').setTimeout(100, x)",
        }
        step = session.run_code(pause[language])
        assert (step.stopped, step.text) == (False, str(x)), code
    assert not notes
    assert "Stop" in pool.python(host_functions=functions).run_code("answer(1)").error


def test_a_guest_cannot_claim_a_stop(session):
    step = session.run_code("import _wexec_host\n_wexec_host.details_of(b'\\0{\"stop\":true}')")
    assert step.ok and not step.stopped


def test_more_can_be_given_between_steps(pool, language):
    session = pool.session(language, host_functions={"one": lambda: 1, "two": lambda: 2})
    session.eval("one = 10")
    session.add_host_functions({"two": lambda: 20, "three": lambda: 30})
    spin = {"python": "while True: pass", "javascript": "for (;;);"}[language]
    assert session.run_code(spin, timeout=0.3).status == "timeout"
    assert session.eval("one + two() + three()") == 60
    session.add_host_functions({"again": lambda: session.eval("1")})
    assert "waiting for it" in session.run_code("again()").error
