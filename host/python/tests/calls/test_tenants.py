import threading

import pytest
import wexec
from support import PATIENCE, SPIN, eventually, guest


def test_a_quota_and_a_queue_timeout_bound_a_tenant_and_stats_show_it():
    with wexec.Pool(2, tenant_quota=wexec.Quota(running=1, queued=1), timeout=PATIENCE) as pool:
        acme, other = (pool.load(guest("probe"), tenant=name) for name in ("acme", "other"))
        running = acme.submit("act", SPIN)
        eventually(lambda: pool.stats().tenants["acme"].busy == 1)
        late = acme.run_function("act", [], queue_timeout="50ms")
        assert (late.status, late.error) == ("timeout", "did not start within its 50ms queue-timeout limit")
        queued = acme.submit("count")
        with pytest.raises(wexec.QueueFull):
            acme.call("count")
        assert other.call("count") == 1

        stats = pool.stats().tenants["acme"]
        assert (stats.queued, stats.outcomes["timeout"]) == (1, 1) and stats.time_queued >= late.usage.queued >= 0.05
        pool.set_quota("acme", wexec.Quota(running="none"))
        assert queued.result(PATIENCE) == 1
        running.cancel()


@pytest.mark.parametrize(
    ("settings", "error", "cause"),
    [
        ({"workers": 2, "max_processes": 1}, ValueError, "at least `workers`"),
        ({"tenant_quota": wexec.Quota(running=0)}, ValueError, "`running`"),
        ({"tenant_quota": wexec.Quota(queued=1.5)}, TypeError, "`queued`"),
        ({"tenant_quota": {"running": 1}}, TypeError, "wexec.Quota"),
    ],
)
def test_a_wrong_setting_is_named(settings, error, cause):
    with pytest.raises(error, match=cause):
        wexec.Pool(**settings)


def test_jobs_in_host_functions_let_others_start():
    barrier = threading.Barrier(4, timeout=PATIENCE)
    with wexec.Pool(1, max_waiting=3, timeout=PATIENCE) as pool:
        script = pool.script(
            "python", "import wexec\ndef f(): return wexec.meet()", host_functions={"meet": barrier.wait}
        )
        assert sorted(outcome.result() for outcome in script.map("f", [None] * 4)) == [0, 1, 2, 3]


def test_a_host_function_can_use_its_own_pool_while_its_job_waits():
    with wexec.Pool(1, max_waiting=1, timeout=PATIENCE) as pool:
        probe = pool.load(guest("probe"))
        assert pool.python(host_functions={"count": lambda: probe.call("count")}).eval("count()") == 1


def test_a_log_record_names_its_tenant(pool, caplog):
    caplog.set_level("INFO", "wexec.guest")
    pool.load(guest("probe"), tenant="acme", name="rules").call("act", [{"log": "hello"}])
    [record] = [record for record in caplog.records if record.name == "wexec.guest"]
    assert (record.tenant, record.plugin, type(record.job)) == ("acme", "rules", int)
