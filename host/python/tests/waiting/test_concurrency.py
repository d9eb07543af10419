"""Futures, `map`, threads and `asyncio`."""

import asyncio
import concurrent.futures
import itertools
import threading
import time

import pytest
import wexec
from support import PATIENCE, SPIN, await_ended, eventually, guest


def test_futures_work_with_the_standard_library(pool, probe):
    spinning = probe.submit("act", SPIN)
    futures = [probe.submit("value", number) for number in range(200)]
    assert sorted(it.result() for it in concurrent.futures.as_completed(futures, PATIENCE)) == list(range(200))
    failing = probe.submit("act", ["trap"])
    assert concurrent.futures.wait([spinning, failing], PATIENCE, "FIRST_EXCEPTION").done == {failing}
    with pytest.raises(concurrent.futures.TimeoutError):
        spinning.result(timeout=0.01)
    assert pool.stats().busy == 1
    assert spinning.cancel() and spinning.cancelled() and not futures[0].cancel()
    assert concurrent.futures.wait([spinning], PATIENCE).done == {spinning}
    await_ended(pool, "cancelled")

    async def wrapped():
        return await asyncio.wrap_future(probe.submit("value", 7))

    assert asyncio.run(wrapped()) == 7


def test_a_future_that_is_dropped_runs_and_its_callback_may_wait_for_another(probe):
    done = concurrent.futures.Future()
    future = probe.submit("act", [{"sleep_ms": 20}, {"return": 1}])
    future.add_done_callback(lambda it: done.set_result(probe.submit("value", it.result() + 1).result()))
    del future
    assert done.result(PATIENCE) == 2


def test_map_is_lazy_and_in_order_and_closing_it_cancels_the_rest(pool, probe):
    taken = itertools.count()
    outcomes = probe.map("value", taken)
    assert next(taken) == 0
    assert [(it.index, it.result()) for it in itertools.islice(outcomes, 3000)] == [(n, n + 1) for n in range(3000)]
    assert next(taken) < 20_000
    outcomes = probe.map("act", [[], SPIN, SPIN])
    assert next(outcomes).ok
    outcomes.close()
    await_ended(pool, "cancelled", 2)


def test_map_goes_on_past_a_failure_and_can_be_unordered(probe):
    assert [it.status for it in probe.map("act", [[], ["trap"], []])] == ["ok", "trap", "ok"]
    assert next(probe.map("act", [SPIN, []], ordered=False)).index == 1
    assert list(probe.map("count", [])) == []


def test_a_bad_input_of_a_map_is_raised_after_the_outcomes_before_it(probe):
    seen = []
    with pytest.raises(TypeError, match=r"inputs\[2\]\['a'\]"):
        seen.extend(it.output for it in probe.map("value", [0, 1, {"a": {2}}, 3]))
    with pytest.raises(ZeroDivisionError):
        seen.extend(it.output for it in probe.map("value", (4 // n for n in (2, 1, 0))))
    assert seen == [0, 1, 2, 4]


def test_sixteen_threads_share_a_pool(probe, python):
    def work(number):
        calls = [probe.call("value", [number, n]) for n in range(100)]
        mapped = [it.result() for it in probe.map("value", ([number, n] for n in range(100)))]
        return calls == mapped == [[number, n] for n in range(100)] and python.eval("n", {"n": number}) == number

    with concurrent.futures.ThreadPoolExecutor(16) as threads:
        assert all(threads.map(work, range(16)))


def test_other_threads_run_during_a_call(pool, tmp_path):
    def answer():
        eventually((tmp_path / "asked").exists)
        (tmp_path / "answered").touch()

    plugin = pool.load(guest("probe"), dirs_rw={tmp_path: "/"})
    threading.Thread(target=answer).start()
    assert plugin.call("act", [{"touch": "/asked"}, {"await": "/answered"}, {"return": 1}]) == 1


def test_everything_has_an_asyncio_twin():
    async def main():
        async with wexec.Pool(workers=2) as pool:
            probe, python, javascript = await asyncio.gather(
                pool.aload(guest("probe")), pool.apython(), pool.ajavascript()
            )
            assert await asyncio.gather(*(probe.acall("value", n) for n in range(100))) == list(range(100))
            assert [await python.aeval("1 + 2"), await javascript.aeval("x * 2", {"x": 2})] == [3, 4]
            assert (await python.arun_code("print(1)")).stdout == b"1\n"
            script = await pool.ascript("python", "print('top')\ndef double(n): return 2 * n")
            assert [it.output async for it in script.amap("double", range(500))] == list(range(0, 1000, 2))
            assert (await script.arun()).stdout == b"top\n"
            with await python.ainstance() as repl, await probe.ainstance() as counter, await probe.ateam(2) as team:
                await repl.aeval("x = 1")
                assert [await repl.aeval("x"), await counter.acall("count"), await counter.acall("count")] == [1, 1, 2]
                assert await team.acall("count") == [1, 1]
                await team.ajoin()
            with pytest.raises(wexec.Trap):
                await probe.acall("act", ["trap"])
        return pool.stats().workers

    assert asyncio.run(main()) == []


async def drain(outcomes):
    return [outcome async for outcome in outcomes]


@pytest.mark.parametrize(
    "start",
    [
        lambda probe: probe.acall("act", SPIN),
        lambda probe: drain(probe.amap("act", [SPIN])),
        lambda probe: asyncio.wrap_future(probe.submit("act", SPIN)),
    ],
)
def test_cancelling_a_task_cancels_its_job(pool, probe, start):
    async def main():
        task = asyncio.ensure_future(start(probe))
        await asyncio.to_thread(eventually, lambda: pool.stats().busy == 1)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await asyncio.to_thread(await_ended, pool, "cancelled")

    asyncio.run(main())


def test_a_slow_reader_of_amap_lets_other_tasks_run(probe):
    async def main():
        outcomes = probe.amap("value", range(5000))
        for _ in range(2000):
            await anext(outcomes)
        time.sleep(0.2)
        other = asyncio.create_task(asyncio.sleep(0, "ran"))
        for _ in range(5):
            time.sleep(0.005)
            await anext(outcomes)
        return other.done()

    assert asyncio.run(main())


def test_closing_waits_for_the_first_jobs_of_a_script():
    source = "import time; time.sleep(0.1)\ndef same(x): return x"
    with wexec.Pool() as pool:
        script = pool.script("python", source)
        futures = [script.submit("same", number) for number in range(4)]
    assert [future.result(0) for future in futures] == [0, 1, 2, 3]

    async def main():
        async with wexec.Pool() as pool:
            task = asyncio.create_task(pool.script("python", source).acall("same", 1))
            await asyncio.sleep(0)
        return await task

    assert asyncio.run(main()) == 1
