//! Many tenants in one pool.

use crate::Bench;
use crate::calls::{Echo, bytes, echo_once};
use crate::measure::{Samples, Target, compare, mebibytes, per_unit, proc_field, race, state};
use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use wexec::{Bytes, HostCall, Pool};

pub(crate) fn all(bench: &Bench) -> Result<()> {
    memory(bench)?;
    in_turn(bench)?;
    thousand(bench)?;
    quiet(bench)?;
    waiting(bench)?;
    next_result(bench)
}

fn echo(bench: &Bench, pool: &Pool, tenant: usize) -> Result<Echo> {
    Ok(pool.plugin(bench.guest("bench_ours")).tenant(tenant.to_string()).load()?.function("echo")?)
}

fn echoes(bench: &Bench, pool: &Pool, tenants: usize) -> Result<Vec<Echo>> {
    (0..tenants).map(|tenant| echo(bench, pool, tenant)).collect()
}

/// Submits `each` jobs for each tenant, in turn, and waits for them.
fn submit_all(echoes: &[Echo], each: usize) -> Result<()> {
    let input = bytes(64);
    let jobs: Vec<_> = echoes.iter().cycle().take(each * echoes.len()).map(|echo| echo.submit(&input)).collect();
    ensure!(jobs.into_iter().all(|job| job.wait().into_result().is_ok_and(|it| it == input)), "an echo is wrong");
    Ok(())
}

fn memory(bench: &Bench) -> Result<()> {
    let host = || {
        anyhow::Ok(
            proc_field(std::process::id(), "status", "RssAnon")?
                + proc_field(std::process::id(), "status", "RssShmem")?,
        )
    };
    let (before, pool) = (host()?, bench.builder(4).max_processes(1100).build()?);
    let mut kept = Vec::new();
    for tenants in [100, 1000] {
        kept.push(echoes(bench, &pool, tenants)?);
        submit_all(&kept[kept.len() - 1], 20)?;
        let workers = pool.stats().workers;
        let mean = |name| {
            anyhow::Ok(
                workers.iter().map(|&pid| proc_field(pid, "status", name)).sum::<Result<u64>>()? / workers.len() as u64,
            )
        };
        let [private, tables, reserved] = [mean("RssAnon")?, mean("VmPTE")?, mean("VmData")?].map(mebibytes);
        let figure = format!(
            "{private} private, {tables} of page tables, {reserved} reserved; the host grew by {}",
            mebibytes(host()?.saturating_sub(before))
        );
        state(&format!("an idle worker among {tenants} tenants"), figure, None);
    }
    Ok(())
}

fn in_turn(bench: &Bench) -> Result<()> {
    const CALLS: usize = 3000;
    let calls = |tenants| {
        let (echoes, input) = (echoes(bench, &bench.builder(2).max_processes(256).build()?, tenants)?, bytes(64));
        anyhow::Ok(move || {
            per_unit(CALLS, || echoes.iter().cycle().take(CALLS).try_for_each(|it| echo_once(it, &input)))
        })
    };
    let [two, three, hundred] = race(15, [&mut calls(2)?, &mut calls(3)?, &mut calls(100)?])?;
    compare("calls in turn over 3 tenants", &three, "2 tenants", &two, Target::Time(1.5));
    compare("calls in turn over 100 tenants", &hundred, "2 tenants", &two, Target::Time(3.0));
    Ok(())
}

fn thousand(bench: &Bench) -> Result<()> {
    const TENANTS: usize = 1000;
    let run = |each| {
        let pool = bench.builder(4).max_processes(1100).build()?;
        let echoes = echoes(bench, &pool, TENANTS)?;
        anyhow::Ok((per_unit(1, || submit_all(&echoes, each))?, pool.stats().starts))
    };
    let mut most = 0;
    let mut many = || {
        run(20).map(|(time, starts)| {
            most = most.max(starts);
            time
        })
    };
    let [many, starts] = race(3, [&mut many, &mut || Ok(run(1)?.0)])?;
    compare("20,000 jobs over 1,000 tenants", &many, "one job for each", &starts, Target::Time(1.5));
    let each = most as f64 / TENANTS as f64;
    state("  starts for each tenant, at most", format!("{each:.3}"), Some(("≤ 1.2", each <= 1.2)));
    Ok(())
}

fn quiet(bench: &Bench) -> Result<()> {
    const JOB_MICROS: u64 = 10_000;
    let (pool, input, is_done) = (bench.pool(bench.cores)?, bytes(64), AtomicBool::new(false));
    let spin = pool.plugin(bench.guest("probe")).tenant("busy").load()?.function::<u64, u64>("spin_micros")?;
    let echo = echo(bench, &pool, 0)?;
    echo_once(&echo, &input)?;
    let (calls, jobs) = std::thread::scope(|scope| {
        let inputs = std::iter::repeat(JOB_MICROS);
        let outcomes = || spin.map(inputs).take_while(|_| !is_done.load(Ordering::Relaxed));
        let busy = scope.spawn(|| outcomes().map(|outcome| outcome.usage().wall).collect::<Vec<_>>());
        let call = |round: u64| {
            // Calls fall anywhere within the other's jobs.
            std::thread::sleep(Duration::from_micros(JOB_MICROS + round * 3571 % JOB_MICROS));
            per_unit(1, || echo_once(&echo, &input))
        };
        let calls: Result<Vec<_>> = (0..500).map(call).collect();
        is_done.store(true, Ordering::Relaxed);
        anyhow::Ok((Samples::new(calls?), Samples::new(busy.join().ok().context("a thread panicked")?)))
    })?;
    let p99 = calls.at(0.99).as_secs_f64() / jobs.at(0.5).as_secs_f64();
    let figure = format!("{calls}, p99 {p99:.2} such jobs");
    state("a quiet tenant's call behind a full queue of 10 ms jobs", figure, Some(("p99 ≤ 1.5", p99 <= 1.5)));
    Ok(())
}

fn waiting(bench: &Bench) -> Result<()> {
    const MODULE: &str = r#"(module (import "wexec_host" "wait" (func $wait (param i32 i32) (result i64)))
        (memory (export "memory") 1) (func (export "_start") (drop (call $wait (i32.const 0) (i32.const 0)))))"#;
    let run = |jobs| {
        let wait = |_: &HostCall, _: Bytes| {
            std::thread::sleep(Duration::from_millis(100));
            Ok(())
        };
        let pool = bench.builder(bench.cores).max_waiting(64).max_processes(256).build()?;
        let plugin = pool.plugin_bytes(MODULE).host_fn("wait", wait).load()?;
        per_unit(1, || {
            let jobs: Vec<_> = (0..jobs).map(|_| plugin.command().submit()).collect();
            jobs.into_iter().try_for_each(|job| Ok(job.wait().into_result().map(drop)?))
        })
    };
    let [many, one] = race(7, [&mut || run(200), &mut || run(1)])?;
    compare("200 jobs in a 100 ms host function, from a new pool", &many, "one", &one, Target::Time(8.0));
    Ok(())
}

fn next_result(bench: &Bench) -> Result<()> {
    // The pool makes its spare meanwhile.
    let pause = || std::thread::sleep(Duration::from_millis(30));
    let (pool, input, mut tenants) = (bench.pool(1)?, bytes(64), 1..);
    let first = echo(bench, &pool, 0)?;
    let mut killed = || {
        let worker = first.job(&input).run().worker_pid().context("no worker ran the job")?;
        pause();
        per_unit(1, || {
            kill(Pid::from_raw(worker as i32), Signal::SIGKILL)?;
            // The worker may yet start one job before it dies.
            loop {
                let outcome = first.job(&input).run();
                if outcome.worker_pid() != Some(worker) {
                    ensure!(outcome.into_result()? == input, "the echo is wrong");
                    return Ok(());
                }
            }
        })
    };
    let mut new = || {
        let echo = echo(bench, &pool, tenants.next().unwrap_or(0))?;
        pause();
        per_unit(1, || echo_once(&echo, &input))
    };
    let mut process = || {
        pause();
        per_unit(1, || Ok(Command::new("/bin/true").env_remove("LD_LIBRARY_PATH").status().map(drop)?))
    };
    let [killed, new, process] = race(60, [&mut killed, &mut new, &mut process])?;
    compare("from a killed worker to the next result", &killed, "`/bin/true`", &process, Target::Time(3.0));
    compare("from a new tenant to its first result", &new, "`/bin/true`", &process, Target::Time(3.0));
    Ok(())
}
