"""Forks, the end of the interpreter, and memory."""

import pytest
from support import KILL, WINDOWS, eventually, finish, is_alive, start_python


@pytest.mark.parametrize("ending", ["sys.exit(0)", "pool.close(); del pool, probe, future, outcomes; os._exit(0)"])
@pytest.mark.not_on_windows("it has no fork")
def test_a_fork_cannot_use_or_harm_the_pool_of_its_parent_and_makes_its_own(ending):
    process = start_python(f"""
        pool = wexec.Pool(workers=2)
        probe = pool.load(guest("probe"))
        counter, future, outcomes = probe.instance(), probe.submit("act", SPIN), probe.map("value", range(9999))
        counter.call("count"), next(outcomes)
        eventually(lambda: len(pool.stats().workers) == 3)
        workers = set(pool.stats().workers)
        if os.fork() == 0:
            uses = [pool.stats, pool.python, future.result, lambda: next(outcomes), lambda: counter.call("count")]
            for use in [*uses, lambda: probe.call("count"), lambda: probe.submit("count")]:
                try:
                    use()
                except wexec.PoolError as error:
                    print(error)
            future.cancel()
            python = wexec.Pool().python(host_functions={{"one": lambda: 1}})
            print(python.submit_code("one()").result().output)
            {ending}
        assert os.wait()[1] == 0
        assert [outcome.output for outcome in outcomes] == list(range(1, 9999))
        assert (set(pool.stats().workers), pool.stats().restarts, future.done()) == (workers, 0, False)
        print(counter.call("count"))
    """)
    refusal = "the pool belongs to the process that this one was forked from; make a new pool after the fork"
    assert finish(process).splitlines() == [refusal] * 7 + ["1", "2"]


@pytest.mark.not_on_windows("it has no fork")
def test_forks_of_a_busy_host_do_not_hang():
    process = start_python("""
        import multiprocessing
        probe = wexec.Pool().load(guest("probe"))

        def keep_busy():
            while True:
                probe.submit("count").result()

        def work(number):
            with wexec.Pool(workers=1) as pool:
                return pool.load(guest("probe")).submit("value", number).result()

        threading.Thread(target=keep_busy, daemon=True).start()
        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as processes:
            print(sum(processes.map(work, range(20), chunksize=1)))
    """)
    assert finish(process) == "190\n"


BUSY = """
    import asyncio, itertools
    pool, arrived = wexec.Pool(workers=8, timeout="none"), threading.Semaphore(0)

    def block():
        arrived.release()
        time.sleep(600)

    def compute():
        arrived.release()
        while True:
            time.sleep(0)

    async def sleep():
        arrived.release()
        await asyncio.sleep(600)

    probe = pool.load(guest("probe"), scratch="/")
    javascript = pool.javascript(host_functions={"block": block, "compute": compute, "sleep": sleep, "quick": int})
    futures = [javascript.submit_code(code) for code in ("block()", "compute()", "sleep()", "for (;;) quick()")]
    for work in (
        lambda: probe.call("act", SPIN),
        lambda: any(not outcome.ok for outcome in probe.map("value", (n for n in itertools.count()))),
        lambda: any(probe.call("value", None) for _ in itertools.count()),
    ):
        threading.Thread(target=work, daemon=True).start()
    for _ in range(3):
        arrived.acquire()
    eventually(lambda: pool.stats().busy >= 5 and pool.stats().outcomes.get("ok", 0) > 100)
    print(*pool.stats().workers)
"""


@pytest.mark.parametrize("_", range(3))
@pytest.mark.parametrize(("ending", "code"), [("", 0), ("sys.exit(3)", 3)])
def test_an_interpreter_that_exits_in_the_middle_of_work_leaves_nothing(tmp_path, ending, code, _):
    workers = finish(start_python(f"{BUSY}    {ending}", TMPDIR=str(tmp_path), TMP=str(tmp_path)), code).split()
    assert len(workers) >= 5 and not any(map(is_alive, workers))
    assert list(tmp_path.iterdir()) == []


def test_an_interpreter_that_is_killed_leaves_no_worker(tmp_path):
    process = start_python(f"{BUSY}    time.sleep(600)", TMPDIR=str(tmp_path))
    workers = process.stdout.readline().split()
    process.kill()
    finish(process, 1 if WINDOWS else -KILL)
    assert len(workers) >= 5
    eventually(lambda: not any(map(is_alive, workers)))


@pytest.mark.only_on_linux("it reads /proc")
def test_memory_is_level_over_a_hundred_thousand_calls():
    process = start_python("""
        import gc
        pool = wexec.Pool(workers=2)
        probe = pool.load(guest("probe"))
        caller = pool.load(guest("caller"), host_functions={"lookup": str, "repeat": str})

        def measure(rounds):
            for _ in range(rounds):
                for number in range(100):
                    probe.call("value", {"number": number})
                probe.submit("value", "x" * 1000).result()
                probe.submit("act", [{"fail": "x" * 1000}]).exception()
                caller.call("ask", "x" * 1000, data="x" * 1000)
                list(probe.map("value", range(10)))
            gc.collect()
            print(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0], sys.getallocatedblocks())

        measure(100)
        measure(1000)
    """)
    (kibibytes, blocks), (later_kibibytes, later_blocks) = (map(int, it.split()) for it in finish(process).splitlines())
    assert later_kibibytes - kibibytes < 1024 and later_blocks - blocks < 800
