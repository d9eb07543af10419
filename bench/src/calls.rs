//! The cost of a job that does nothing but echo.

use crate::Bench;
use crate::extism::Extism;
use crate::floor::{Epochs, Floor};
use crate::measure::{Samples, Target, compare, on_threads, per_unit, race, repeated};
use anyhow::{Result, ensure};
use std::time::Duration;
use wexec::{Bytes, Function};

pub(crate) type Echo = Function<Bytes, Bytes>;

pub(crate) fn bytes(len: usize) -> Bytes {
    (0..len).map(|index| (index % 251) as u8).collect::<Vec<_>>().into()
}

/// The echo with a fresh instance for each job, and with a reused one.
pub(crate) fn echoes(bench: &Bench, pool: &wexec::Pool) -> Result<[Echo; 2]> {
    let load =
        |reuse| anyhow::Ok(pool.plugin(bench.guest("bench_ours")).reuse_instances(reuse).load()?.function("echo")?);
    Ok([load(false)?, load(true)?])
}

pub(crate) fn echo_once(echo: &Echo, input: &Bytes) -> Result<()> {
    ensure!(echo.call(input)? == *input, "wexec's echo is wrong");
    Ok(())
}

pub(crate) fn echo_many(echo: &Echo, input: &Bytes, jobs: usize) -> Result<Duration> {
    per_unit(jobs, || {
        let right =
            echo.map(std::iter::repeat_n(input, jobs)).filter(|outcome| outcome.result().is_ok_and(|it| it == input));
        ensure!(right.count() == jobs, "an echo of wexec's is wrong");
        Ok(())
    })
}

pub(crate) fn map(bench: &Bench) -> Result<()> {
    let (extism, floor) = (&Extism::load(bench)?, &Floor::load(&bench.guest("bench_ours"), Epochs::Checked)?);
    let ([fresh, reused], input, cores) = (echoes(bench, &bench.pool(bench.cores)?)?, &bytes(64), bench.cores);
    let [fresh, extism_fresh, floor, reused, extism_reused] = race(
        15,
        [
            &mut || echo_many(&fresh, input, 30_000 * cores),
            &mut || on_threads(cores, 400, || Ok(|| extism.plugin()?.echo(input))),
            &mut || on_threads(cores, 30_000, || Ok(|| floor.call("wexec_fn_echo", input, input))),
            &mut || echo_many(&reused, input, 100_000 * cores),
            &mut || on_threads(cores, 20_000, || extism.plugin().map(|mut plugin| move || plugin.echo(input))),
        ],
    )?;
    compare("`map`, fresh instances", &fresh, "Extism, fresh", &extism_fresh, Target::Rate(30.0));
    compare("`map`, fresh instances", &fresh, "floor", &floor, Target::Time(1.25));
    compare("`map`, reused instances", &reused, "Extism, reused", &extism_reused, Target::Rate(10.0));
    Ok(())
}

pub(crate) fn call(bench: &Bench) -> Result<()> {
    let (extism, [fresh, reused], input) =
        (Extism::load(bench)?, echoes(bench, &bench.pool(bench.cores)?)?, &bytes(64));
    let mut plugin = extism.plugin()?;
    let mut report =
        |pace: &str, time: fn(&mut dyn FnMut() -> Result<()>) -> Result<Duration>, targets: [Target; 2]| {
            let [reused, fresh, theirs] = race(
                15,
                [
                    &mut || time(&mut || echo_once(&reused, input)),
                    &mut || time(&mut || echo_once(&fresh, input)),
                    &mut || time(&mut || plugin.echo(input)),
                ],
            )?;
            compare(&format!("`call` {pace}, reused"), &reused, "Extism, reused", &theirs, targets[0]);
            compare(&format!("`call` {pace}, fresh"), &fresh, "Extism, reused", &theirs, targets[1]);
            anyhow::Ok(())
        };
    report("back to back", |once| repeated(10_000, once), [Target::Time(1.0), Target::Time(2.0)])?;
    report("1 ms apart", spaced_out, [Target::None, Target::Time(1.0)])
}

fn spaced_out(once: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
    let time = |_| {
        std::thread::sleep(Duration::from_millis(1));
        per_unit(1, &mut *once)
    };
    Ok(Samples::new((0..100).map(time).collect::<Result<_>>()?).at(0.5))
}

pub(crate) fn payload(bench: &Bench) -> Result<()> {
    let (extism, [fresh, reused]) = (Extism::load(bench)?, echoes(bench, &bench.pool(bench.cores)?)?);
    let (small, large, mut plugin) = (&bytes(1 << 20), &bytes(16 << 20), extism.plugin()?);
    let [fresh, extism_fresh, reused, extism_reused] = race(
        15,
        [
            &mut || repeated(64, || echo_once(&fresh, small)),
            &mut || repeated(64, || extism.plugin()?.echo(small)),
            &mut || repeated(6, || echo_once(&reused, large)),
            &mut || repeated(6, || plugin.echo(large)),
        ],
    )?;
    compare("1 MiB each way, fresh", &fresh, "Extism, fresh", &extism_fresh, Target::Time(0.5));
    compare("16 MiB each way, reused", &reused, "Extism, reused", &extism_reused, Target::Time(0.4));
    Ok(())
}

/// Guests that were built for other hosts.
pub(crate) fn others(bench: &Bench) -> Result<()> {
    let (extism, pool, input, cores) = (&Extism::load(bench)?, bench.pool(bench.cores)?, &bytes(64), bench.cores);
    let load = |path, reuse| anyhow::Ok(pool.plugin(path).reuse_instances(reuse).load()?.function("echo")?);
    let (fresh, reused): (Echo, Echo) =
        (load(bench.guest("bench_peer"), false)?, load(bench.guest("bench_peer"), true)?);
    let (component, [ours, _]) = (load(bench.component("bench_component"), false)?, echoes(bench, &pool)?);
    let (large, mut plugin) = (&bytes(1 << 20), extism.plugin()?);
    let [fresh, extism_fresh, many, extism_many, once, extism_once, component, ours] = race(
        15,
        [
            &mut || echo_many(&fresh, input, 20_000 * cores),
            &mut || on_threads(cores, 400, || Ok(|| extism.plugin()?.echo(input))),
            &mut || echo_many(&reused, input, 60_000 * cores),
            &mut || on_threads(cores, 20_000, || extism.plugin().map(|mut plugin| move || plugin.echo(input))),
            &mut || repeated(32, || echo_once(&reused, large)),
            &mut || repeated(32, || plugin.echo(large)),
            &mut || echo_many(&component, input, 10_000 * cores),
            &mut || echo_many(&ours, input, 20_000 * cores),
        ],
    )?;
    compare("an Extism plugin in a `map`, fresh", &fresh, "Extism, fresh", &extism_fresh, Target::Rate(30.0));
    compare("an Extism plugin in a `map`, reused", &many, "Extism, reused", &extism_many, Target::Rate(3.0));
    compare("an Extism plugin, 1 MiB each way, reused", &once, "Extism, reused", &extism_once, Target::Time(1.0));
    compare("a component in a `map`, fresh", &component, "a plugin", &ours, Target::Time(3.0));
    Ok(())
}
