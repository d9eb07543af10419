"""Saving, restoring and forking, and the keywords `seed` and `clock`."""

import asyncio
from datetime import datetime, timedelta, timezone

import pytest
from support import guest

import wexec


def price(item: str) -> int:
    """Looks a price up."""
    return len(item)


async def slowly(value):
    return await asyncio.sleep(0, value)


@pytest.mark.parametrize("thin", [False, True])
def test_a_session_goes_on_with_the_functions_that_it_is_given_again(pool, thin):
    with pool.session("python", host_functions={"price": price}) as session:
        session.add_host_functions({"slowly": slowly})
        session.eval("squares = (n * n for n in range(2, 9)); next(squares); ask = price; price = 'own'")
        saved = session.save(thin=thin)
    with pytest.raises(wexec.LoadError, match="needs the host functions `slowly`"):
        pool.restore(saved, host_functions={"price": price})
    with pool.restore(saved, host_functions={"price": price, "slowly": slowly}) as restored:
        assert type(restored) is wexec.Session
        assert restored.eval("next(squares), ask('tea'), price, await slowly({1})") == (9, 3, "own", {1})
        assert "Looks a price up." in restored.describe()


def test_a_twin_is_independent_and_outlasts_its_origin(pool, language):
    with pool.session(language) as session:
        session.add_host_functions({"price": price})
        session.eval("n = 1")
        session.write_file("a", "first")
        twin = session.fork()
        session.eval("n = 2")
        session.write_file("a", "second")
    with twin:
        assert (twin.eval("n + price('tea')"), twin.read_file("a")) == (4, b"first")
    with pytest.raises(wexec.PoolError, match="closed"):
        twin.save()


def test_an_instance_comes_back_as_its_own_class_with_its_values_and_rollback(pool):
    repl, instance = pool.python(values="rich").instance(), pool.load(guest("probe")).instance()
    repl.eval("x = {1}")
    first = instance.call("count")
    for copy in (pool.restore(repl.save()), repl.fork()):
        assert type(copy) is wexec.Repl
        assert copy.run_code("x = 0\nwhile True: pass", timeout=0.05).status == "timeout"
        assert copy.eval("x") == {1}
    for copy in (pool.restore(bytearray(instance.save())), instance.fork()):
        assert (type(copy), copy.call("count")) == (wexec.Instance, first + 1)


def test_the_same_with_asyncio(pool):
    async def main():
        session = await pool.asession("python", host_functions={"slowly": slowly})
        await session.aeval("n = 1")
        restored = await pool.arestore(await session.asave(thin=True), host_functions={"slowly": slowly})
        repl = await (await pool.apython()).ainstance()
        await repl.aeval("n = 2")
        copies = [await pool.arestore(await repl.asave()), await repl.afork()]
        sessions = [restored, await session.afork()]
        return [await it.aeval("await slowly(n)") for it in sessions] + [await it.aeval("n") for it in copies]

    assert asyncio.run(main()) == [1, 1, 2, 2]


def test_what_is_no_state_is_refused(pool, session):
    with pytest.raises(wexec.LoadError, match="cut short"):
        pool.restore(session.save(thin=True)[:-1])
    with pytest.raises(TypeError, match="bytes that `save` has returned, not str"):
        pool.restore("state.bin")


def test_a_clock_starts_at_its_time(pool):
    code = "import datetime, time; time.sleep(3600); str(datetime.datetime.now().replace(microsecond=0))"
    for start in (datetime(2030, 1, 1, 12), datetime(2030, 1, 1, 14, tzinfo=timezone(timedelta(hours=2)))):
        assert pool.python(clock=start).eval(code) == "2030-01-01 13:00:00"
    for wrong, error in [({"clock": 0}, TypeError), ({"clock": datetime(1969, 1, 1)}, ValueError)]:
        with pytest.raises(error, match="`clock`"):
            pool.python(**wrong)


def test_a_seed_repeats_a_map(pool):
    script = "export const draw = (_) => Math.random()"
    seeds = [7, 7, 0]
    drawn = [[it.output for it in pool.script("javascript", script, seed=it).map("draw", [0] * 9)] for it in seeds]
    assert drawn[0] == drawn[1] and len({*drawn[1], *drawn[2]}) == 18
    for wrong, error in [("7", TypeError), (-1, ValueError)]:
        with pytest.raises(error, match="`seed`"):
            pool.python(seed=wrong)
