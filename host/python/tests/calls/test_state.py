"""Snippets, instances and teams."""

import pytest
import wexec
from support import SPIN, eventually, guest


def test_snippets_start_fresh_and_failures_have_their_traceback(pool, python):
    assert python.eval("x = 1") is None
    with pytest.raises(wexec.Error, match="NameError") as caught:
        python.eval("x")
    assert "line 1" in caught.value.outcome.backtrace
    assert python.submit_code("print('hi'); 2").result().stdout == b"hi\n"
    assert pool.javascript().eval("await Promise.resolve(items.length)", inputs={"items": [1, 2]}) == 2
    assert pool.typescript().eval("const n: number = 2; require('path').join('a', `${n}`)") == "a/2"
    assert pool.script("javascript", "exports['t' + 'wice'] = (n) => 2 * n").call("twice", 4) == 8


def test_a_repl_keeps_its_variables_and_rolls_back_by_default(pool, python):
    with python.instance() as repl, python.instance(rollback=False) as fragile:
        for it in (repl, fragile):
            it.eval("x = 41")
            assert it.run_code("while True: x += 1", timeout=0.05).status == "timeout"
        assert repl.eval("x + 1") == 42
        with pytest.raises(wexec.StateLost):
            fragile.eval("x")
    with pytest.raises(wexec.PoolError, match="the instance is closed"):
        repl.eval("x")


def test_an_instance_runs_calls_in_order_and_ends_its_worker(pool, probe):
    with probe.instance(rollback=True) as counter:
        assert counter.run_function("act", ["trap"]).status == "trap"
        futures = [counter.submit("count") for _ in range(50)]
    assert [future.result() for future in futures] == list(range(1, 51))
    eventually(lambda: pool.stats().workers == [])


def test_a_team_exchanges_keeps_and_breaks(pool):
    with pool.load(guest("crew")).team(4, groups=2) as team:
        assert team.call("steps", [{"integers": [0, [1, 2]]}]) == [[[4, 8]]] * 4
        assert team.submit("steps", ["in_group", {"integers": [0, [1]]}]).result() == [[None, [2]]] * 4
        kept = team.keep("double", wexec.Each([1, 2, 3, 4]))
        assert (team.call("double", kept), team.fetch(kept, 3)) == ([4, 8, 12, 16], 8)
        assert [it.output for it in team.run_function("zeros", 2)] == [b"\0\0"] * 4
        team.keep("double", "text")
        with pytest.raises(wexec.InvalidInput):
            team.join()
        with pytest.raises(wexec.Panic, match="worker 2"):
            team.call("steps", wexec.Each([["barrier"], ["barrier"], ["panic"], ["barrier"]]))
        assert team.is_broken


def test_cancelling_the_future_of_a_team_ends_its_workers(pool, probe):
    team = probe.team(2)
    assert team.submit("act", SPIN).cancel()
    eventually(lambda: pool.stats().workers == [])
    with pytest.raises(wexec.StateLost):
        team.call("count")
