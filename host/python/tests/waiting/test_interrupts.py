"""A `KeyboardInterrupt` at any moment."""

import pytest
from support import finish, start_python

pytestmark = pytest.mark.only_on_linux("it reads /proc")

STORM = """
    import asyncio, concurrent.futures, gc, random, signal

    def threads():
        gc.collect()
        return len(os.listdir("/proc/self/task"))

    def interrupt(*_):
        global is_armed
        if is_armed:
            is_armed = False
            raise KeyboardInterrupt

    def submit():
        futures.append(probe.submit("count"))
        return futures[-1]

    def spin():
        futures.append(probe.submit("act", [{{"spin_ms": 1}}]))
        return futures[-1]

    def note(future):
        future.add_done_callback(called.append)
        noted.append(future)

    def use_a_pool():
        with wexec.Pool(workers=1) as own:
            futures.append(own.load(guest("probe")).submit("count"))

    def close_a_pool():
        pools.append(wexec.Pool(workers=1))
        pools[-1].close()
        pools.pop()

    def count_in_a_team():
        global team
        try:
            team.submit("count").result(), team.call("count")
        except wexec.StateLost:
            team = probe.team(2)

    # The first thread of wexec's is started in the midst of interrupts too.
    is_armed, futures, noted, called, pools = False, [], [], [], []
    signal.signal(signal.SIGALRM, interrupt)

    def storm(work, count, longest):
        global is_armed
        for _ in range(count):
            try:
                is_armed = True
                signal.setitimer(signal.ITIMER_REAL, 1e-6 + random.random() * longest)
                while is_armed:
                    work()
            except KeyboardInterrupt:
                pass

    storm(wexec.Pool, 100, 0.0002)
    pool = wexec.Pool(workers=2, timeout=PATIENCE)
    probe, caller = pool.load(guest("probe")), pool.load(guest("caller"), host_functions=dict(lookup=str, repeat=str))
    counter, team = probe.instance(rollback=True), probe.team(2)
    storm(lambda: {work}, {count}, {longest})

    assert probe.submit("value", 1).result(PATIENCE) == 1 and counter.call("count") > 0
    assert not concurrent.futures.wait(futures, PATIENCE).not_done
    assert all(it.cancelled() or isinstance(it.exception(), (type(None), wexec.Cancelled)) for it in futures)
    eventually(lambda: set(noted) <= set(called))
    assert len(called) == len(set(called))
    for it in [pool, *pools]:
        it.close()
        assert it.stats().workers == []
    it = pool = probe = caller = counter = team = pools = futures = noted = called = None
    # The main thread, and the one that waits for events.
    eventually(lambda: threads() == 2)
"""

# What is interrupted, how often, and within how many seconds of its start.
WORK = {
    "result": ("submit().result()", 3000, 0.0005),
    "cancel": ("spin().cancel()", 1000, 0.001),
    "callback": ("(note(submit()), futures[-1].exception())", 2000, 0.0005),
    "wait": ("concurrent.futures.wait([submit(), submit()])", 2000, 0.0005),
    "as_completed": ("list(concurrent.futures.as_completed([submit(), submit(), submit()]))", 2000, 0.0005),
    "call": ("(probe.call('count'), caller.call('ask', 'tea'))", 2000, 0.0005),
    "map": ("list(probe.map('value', range(20)))", 2000, 0.0005),
    "instance": ("(counter.submit('count').result(), counter.call('count'))", 2000, 0.0005),
    "new instance": ("probe.instance().call('count')", 200, 0.01),
    "team": ("count_in_a_team()", 200, 0.02),
    "load": ("pool.load(guest('probe'))", 500, 0.003),
    "close": ("close_a_pool()", 1000, 0.001),
    "pool": ("use_a_pool()", 200, 0.03),
}


@pytest.mark.parametrize(("work", "count", "longest"), WORK.values(), ids=WORK)
def test_interrupts_deadlock_nothing_and_leak_no_thread(work, count, longest):
    assert finish(start_python(STORM.format(work=work, count=count, longest=longest))) == ""
