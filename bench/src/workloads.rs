//! Jobs that do something: compute, look things up in a snapshot, or work as a team.

use crate::calls::{bytes, echo_many, echo_once, echoes};
use crate::floor::{Epochs, Floor};
use crate::measure::{Target, compare, on_threads, per_unit, race, state};
use crate::{Bench, logic};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::hint::black_box;
use wexec::Team;

/// The argument of `compute` with which a job takes about `micros`.
pub(crate) fn calibrate(compute: &wexec::Function<u32, u64>, micros: f64) -> Result<u32> {
    (0..4).try_fold(100_000, |len, _| {
        let took = (0..5).map(|_| compute.job(&len).run().usage().cpu).min().unwrap_or_default();
        ensure!(!took.is_zero(), "`compute` does not run");
        Ok((f64::from(len) * micros / (took.as_secs_f64() * 1e6)) as u32)
    })
}

pub(crate) fn compute(bench: &Bench) -> Result<()> {
    const JOBS: usize = 40;
    let (path, cores) = (bench.guest("bench_ours"), bench.cores);
    let compute = bench.pool(cores)?.load(&path)?.function::<u32, u64>("compute")?;
    let len = calibrate(&compute, 10_000.0)?;
    let expected = logic::compute(len);
    let (input, output) = (len.to_string(), expected.to_string());
    let bare = |floor: &Floor| {
        on_threads(cores, JOBS, || Ok(|| floor.call("wexec_fn_compute", input.as_bytes(), output.as_bytes())))
    };
    let (checked, unchecked) = (Floor::load(&path, Epochs::Checked)?, Floor::load(&path, Epochs::Absent)?);
    let check = |result: u64| (result == expected).then_some(()).ok_or_else(|| anyhow::anyhow!("a hash is wrong"));
    let [ours, checked, unchecked, native] = race(
        11,
        [
            &mut || {
                per_unit(JOBS * cores, || {
                    compute.map(vec![len; JOBS * cores]).try_for_each(|it| check(it.into_result()?))
                })
            },
            &mut || bare(&checked),
            &mut || bare(&unchecked),
            &mut || on_threads(cores, JOBS, || Ok(|| check(logic::compute(black_box(len))))),
        ],
    )?;
    compare("jobs that compute for 10 ms", &ours, "floor", &checked, Target::Time(1.05));
    compare("jobs that compute for 10 ms", &ours, "floor without epoch checks", &unchecked, Target::None);
    compare("jobs that compute for 10 ms", &ours, "native", &native, Target::None);
    Ok(())
}

pub(crate) fn init(bench: &Bench) -> Result<()> {
    const JOBS: u64 = 10_000;
    const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
    let pool = bench.pool(bench.cores)?;
    let ([empty, _], input) = (echoes(bench, &pool)?, bytes(64));
    let lookups = |index: fn(u64) -> u64| {
        let lookup = pool.load(bench.guest("table"))?.function::<[u64; 4], u64>("lookup")?;
        let inputs: Vec<_> = (0..JOBS).map(|job| [0, 1, 2, 3].map(|nth| index(4 * job + nth))).collect();
        anyhow::Ok(move || {
            per_unit(inputs.len(), || {
                lookup.map(&inputs).zip(&inputs).try_for_each(|(outcome, indices)| {
                    ensure!(
                        outcome.into_result()? == indices.iter().sum::<u64>().wrapping_mul(SPREAD),
                        "a lookup is wrong"
                    );
                    Ok(())
                })
            })
        })
    };
    let (mut same, mut random) =
        (lookups(|n| n % 4 * 1_500_000)?, lookups(|n| (n.wrapping_mul(SPREAD) >> 32) % 6_250_000)?);
    let [empty, same, random] = race(9, [&mut || echo_many(&empty, &input, JOBS as usize), &mut same, &mut random])?;
    compare("50 MB snapshot, the same 4 pages", &same, "an empty fresh job", &empty, Target::Time(3.0));
    compare("50 MB snapshot, 4 random lookups", &random, "an empty fresh job", &empty, Target::Time(10.0));
    Ok(())
}

/// From a new pool to a first result, for a plugin of a realistic size that is in the cache.
pub(crate) fn load(bench: &Bench) -> Result<()> {
    let time = |name: &str| {
        per_unit(1, || {
            let plugin = wexec::Pool::builder()
                .cache(wexec::Cache::new(bench.path("cache")))
                .build()?
                .load(bench.guest(name))?;
            echo_once(&plugin.function("echo")?, &bytes(64))
        })
    };
    let [with, without] = race(100, [&mut || time("bench_init"), &mut || time("bench_ours")])?;
    compare(
        "loading a cached plugin with a trivial `init`, and one call",
        &with,
        "the same without",
        &without,
        Target::Time(4.0),
    );
    Ok(())
}

pub(crate) fn team(bench: &Bench) -> Result<()> {
    const POINTS: u64 = 400_000;
    let pool = bench.pool(bench.cores)?;
    let kmeans = pool.load(bench.guest("kmeans"))?;
    let start = |workers, points: u64| {
        let team = kmeans.team(workers).start()?;
        team.call::<Value>("demo", &json!({"points": points, "k": 8, "rounds": 0})).map(|_| team)
    };
    let fit = |teams: &[Team]| {
        per_unit(1, || {
            let jobs: Vec<_> =
                teams.iter().map(|team| team.submit::<Vec<Value>>("fit", &json!({"k": 8, "rounds": 30}))).collect();
            jobs.into_iter().try_for_each(|job| {
                let each = POINTS / 8 / teams.len() as u64;
                ensure!(job.wait()?.concat().iter().all(|cluster| cluster["points"] == each), "the clusters are wrong");
                Ok(())
            })
        })
    };
    let (one, two, halves) = ([start(1, POINTS)?], [start(2, POINTS)?], [start(1, POINTS / 2)?, start(1, POINTS / 2)?]);
    let [one, two, halves] = race(21, [&mut || fit(&one), &mut || fit(&two), &mut || fit(&halves)])?;
    compare("k-means on two workers", &two, "one worker", &one, Target::Rate(1.8));
    compare("k-means on two workers", &two, "two halves that exchange nothing", &halves, Target::None);

    let team = pool.load(bench.guest("crew"))?.team(2).start()?;
    for (size, len, rounds) in [("8 bytes", 1, 3000), ("8 MB", 1_000_000, 8)] {
        let reduce = || {
            ensure!(team.call::<f64>("reduce_often", &(len, rounds))? == [2.0; 2], "the sum is wrong");
            Ok(())
        };
        let [time] = race(9, [&mut || per_unit(rounds, reduce)])?;
        state(&format!("`all_reduce` of {size} on two workers"), time, None);
    }
    Ok(())
}
