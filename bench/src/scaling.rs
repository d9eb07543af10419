//! How time and memory grow.

use crate::Bench;
use crate::calls::{bytes, echo_many, echo_once, echoes};
use crate::measure::{Target, compare, mebibytes, per_unit, proc_field, race, repeated, state};
use anyhow::{Result, ensure};
use std::time::Duration;
use wexec::Pool;

pub(crate) fn all(bench: &Bench) -> Result<()> {
    let input = &bytes(64);
    let small_and_large =
        |what: &str, sizes: [usize; 2], target, prepare: &dyn Fn(&Pool, usize) -> Result<Round>| -> Result<()> {
            let pools = [bench.pool(bench.cores)?, bench.pool(bench.cores)?];
            let (mut small, mut large) = (prepare(&pools[0], sizes[0])?, prepare(&pools[1], sizes[1])?);
            let [small_time, large_time] = race(5, [&mut small, &mut large])?;
            compare(&format!("{} {what}", sizes[1]), &large_time, &sizes[0].to_string(), &small_time, target);
            let [small, large] = pools.each_ref().map(|pool| {
                pool.stats().workers.into_iter().flat_map(|pid| proc_field(pid, "status", "RssAnon")).max()
            });
            state(
                "  a worker's private memory after it",
                format!("{}, against {}", mebibytes(large.unwrap_or(0)), mebibytes(small.unwrap_or(0))),
                None,
            );
            Ok(())
        };
    small_and_large("fresh jobs in a `map`, in all", [50_000, 500_000], Target::None, &|pool, jobs| {
        let ([echo, _], input) = (echoes(bench, pool)?, input.clone());
        Ok(Box::new(move || Ok(echo_many(&echo, &input, jobs)? * jobs as u32)))
    })?;
    small_and_large("MiB each way, fresh", [4, 40], Target::Time(11.0), &|pool, mebibytes| {
        let ([echo, _], input) = (echoes(bench, pool)?, bytes(mebibytes << 20));
        Ok(Box::new(move || repeated(4, || echo_once(&echo, &input))))
    })?;
    small_and_large("modules called in turn, for each call", [50, 500], Target::Time(2.0), &|pool, count| {
        modules(bench, pool, count)
    })?;

    let ([matched, _], [crowded, _]) =
        (echoes(bench, &bench.pool(bench.cores)?)?, echoes(bench, &bench.pool(4 * bench.cores)?)?);
    let [matched, crowded] =
        race(9, [&mut || echo_many(&matched, input, 50_000), &mut || echo_many(&crowded, input, 50_000)])?;
    compare("`map`, fresh, four workers to a core", &crowded, "one to a core", &matched, Target::None);
    Ok(())
}

type Round = Box<dyn FnMut() -> Result<Duration>>;

/// A custom section makes it a module of its own.
pub(crate) fn distinct(wasm: &[u8], nth: usize) -> Vec<u8> {
    [wasm, &[0, 4, 1, b'n'], &(nth as u16).to_le_bytes()].concat()
}

fn modules(bench: &Bench, pool: &Pool, count: usize) -> Result<Round> {
    let wasm = std::fs::read(bench.guest("bench_ours"))?;
    let mut echoes = Vec::new();
    for nth in 0..count {
        echoes.push(pool.plugin_bytes(distinct(&wasm, nth)).load()?.function("echo")?);
    }
    ensure!(pool.stats().compilations > 0, "the modules are not distinct");
    let input = bytes(64);
    Ok(Box::new(move || {
        per_unit(1000, || echoes.iter().cycle().take(1000).try_for_each(|echo| echo_once(echo, &input)))
    }))
}
