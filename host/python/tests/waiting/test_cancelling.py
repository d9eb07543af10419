"""A job is reported as cancelled exactly if it was."""

import asyncio
import concurrent.futures
import queue
import random
import signal
import sys
import threading
import time

import pytest
import wexec
from support import PATIENCE, SPIN, eventually, guest

needs_cancelling = pytest.mark.skipif(sys.version_info < (3, 11), reason="3.10 has no `Task.cancelling`")


@pytest.mark.parametrize("submit", ["submit", "submit_function", "try_submit"])
def test_a_call_is_undone_exactly_if_cancel_returns_true(pool, probe, submit):
    kept = cancelled = 0
    with probe.instance(rollback=True) as counter:
        for _ in range(300):
            future = getattr(counter, submit)("count")
            time.sleep(random.random() / 3000)
            is_cancelled = future.cancel()
            assert future.done() and future.cancelled() == future.cancel() == is_cancelled
            assert is_cancelled or future.exception(0) is None
            kept, cancelled = kept + (not is_cancelled), cancelled + is_cancelled
        assert counter.call("count") == kept + 1
    assert pool.stats().outcomes.get("cancelled", 0) == cancelled


def test_a_call_of_a_team_is_cancelled_or_has_its_results(probe):
    for _ in range(30):
        team = probe.team(2)
        future = team.submit("count")
        time.sleep(random.random() / 2000)
        assert team.is_broken if future.cancel() else future.result(0) == [1, 1]


def test_a_job_that_waits_for_a_top_level_can_be_cancelled(pool):
    future = pool.script("python", "def f(): pass\nwhile True: pass").submit("f")
    assert future.cancel()
    with pytest.raises(concurrent.futures.CancelledError):
        future.result()


@pytest.mark.parametrize(
    ("language", "loop"),
    [("javascript", "x = 1; try { for (;;) tool() } catch {}"), ("python", "x = 1\ntry:\n while 1: tool()\nexcept: 0")],
)
def test_a_guest_cannot_catch_a_cancel_during_a_host_call(pool, language, loop):
    begun = threading.Event()
    with getattr(pool, language)(host_functions={"tool": begun.set}).instance() as repl:
        repl.eval("x = 0")
        for _ in range(50):
            future = repl.submit_code(loop)
            begun.clear()
            assert begun.wait(PATIENCE) and future.cancel()
            assert repl.eval("x") == 0


def test_a_late_reply_does_not_reach_the_next_attempt(pool):
    calls, second_began = [], threading.Event()

    def attempt():
        calls.append(wexec.current_call())
        if len(calls) == 1:
            second_began.wait(PATIENCE)
            return "late"
        second_began.set()
        eventually(lambda: calls[0]._has_returned)
        return "own"

    javascript = pool.javascript(host_functions={"attempt": attempt})
    assert javascript.eval("attempt()", timeout=0.5, retries=20) == "own"
    assert calls[0].is_cancelled


def test_a_host_function_and_a_callback_can_cancel(pool, probe):
    futures, answers = queue.SimpleQueue(), queue.SimpleQueue()
    javascript = pool.javascript(host_functions={"stop": lambda: answers.put(futures.get().cancel())})
    own, other = javascript.submit_code("stop()"), probe.submit("act", SPIN)
    own.add_done_callback(lambda it: answers.put(it.cancel() and other.cancel()))
    futures.put(own)
    assert answers.get(timeout=PATIENCE) and answers.get(timeout=PATIENCE)
    assert own.cancelled() and other.cancelled()


@pytest.mark.parametrize(
    "work",
    [
        lambda probe, future: probe.call("count"),
        lambda probe, future: list(probe.map("value", range(500))),
        lambda probe, future: future.exception(0) if future.done() else concurrent.futures.wait([future], 0),
        lambda probe, future: future.cancel(),
    ],
)
@pytest.mark.not_on_windows("it has no interval timers")
def test_a_signal_handler_can_cancel_whatever_it_interrupts(probe, work):
    answers = []
    previous = signal.signal(signal.SIGALRM, lambda *_: answers.append(future.cancel()))
    try:
        for count in range(50):
            future = probe.submit("act", SPIN)
            signal.setitimer(signal.ITIMER_REAL, 1e-5 + random.random() / 1000)
            while len(answers) == count:
                try:
                    work(probe, future)
                except concurrent.futures.CancelledError:
                    assert future.cancelled()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert answers == [True] * 50


def test_waiters_miss_no_future_and_see_none_twice(probe):
    for _ in range(300):
        other = concurrent.futures.Future()
        futures = [probe.submit("value", number) for number in range(3)]
        futures[0].add_done_callback(lambda _, other=other: other.set_result(3))
        assert sorted(it.result() for it in concurrent.futures.as_completed([*futures, other], PATIENCE)) == [
            0,
            1,
            2,
            3,
        ]
        futures = {probe.submit("value", number) for number in range(3)}
        assert concurrent.futures.wait(futures, PATIENCE).done == futures


def test_a_future_shows_its_state_and_only_its_job_settles_it(probe):
    spinning, returned = probe.submit("act", SPIN), probe.submit("value", 1)
    with pytest.raises(concurrent.futures.InvalidStateError, match="only its job"):
        spinning.set_result(1)
    assert "state=pending" in repr(spinning) and spinning.cancel() and "state=cancelled" in repr(spinning)
    assert returned.result() == 1 and "state=finished returned int" in repr(returned)


async def cancel_too_late(pool, task):
    """Blocks the loop until the job that `task` starts has ended, so that the task has not heard of it."""
    ended = pool.stats().outcomes.get("ok", 0)
    await asyncio.sleep(0)
    eventually(lambda: pool.stats().outcomes.get("ok", 0) > ended)
    task.cancel()


@needs_cancelling
def test_a_task_is_cancelled_exactly_if_its_call_is_undone(probe):
    async def main(counter):
        kept = 0
        for _ in range(300):
            task = asyncio.create_task(counter.acall("count"))
            await asyncio.sleep(0)
            time.sleep(random.random() / 3000)
            task.cancel()
            await asyncio.wait([task])
            kept += not task.cancelled()
        return kept

    with probe.instance(rollback=True) as counter:
        assert asyncio.run(main(counter)) + 1 == counter.call("count")


@needs_cancelling
def test_a_cancel_that_is_too_late_for_a_job_strikes_at_the_next_await(pool, probe):
    async def count(counter, seen):
        while True:
            seen.append(await counter.acall("count"))

    async def main(counter):
        seen = []
        task = asyncio.create_task(count(counter, seen))
        await cancel_too_late(pool, task)
        await asyncio.wait([task], timeout=PATIENCE)
        assert (task.cancelled(), task.cancelling(), seen) == (True, 1, [1])

    with probe.instance() as counter:
        asyncio.run(main(counter))
        assert counter.call("count") == 2


@needs_cancelling
def test_a_late_cancel_reaches_the_task_that_passed_it_on(pool, probe):
    async def outer(inner):
        await inner

    async def main():
        inner = asyncio.create_task(probe.acall("value", 7))
        task = asyncio.create_task(outer(inner))
        await cancel_too_late(pool, task)
        await asyncio.wait([task], timeout=PATIENCE)
        assert task.cancelled() and inner.result() == 7

    asyncio.run(main())


@needs_cancelling
def test_a_timeout_that_is_too_late_gives_the_result_and_cancels_nothing_else(pool):
    plugin = pool.load(guest("probe"))

    async def main():
        asyncio.get_running_loop().call_soon(eventually, lambda: pool.stats().outcomes.get("ok"))
        async with asyncio.timeout(0) as timeout:
            result = await plugin.acall("value", 7)
        await asyncio.sleep(0.01)
        return result, timeout.expired()

    assert asyncio.run(main()) == (7, True)
