//! Interleaved timing, and the rows of the table.

use anyhow::{Context, Result};
use std::fmt;
use std::time::{Duration, Instant};

/// Runs one round, and returns the time of one unit of its work.
pub(crate) type Contender<'a> = &'a mut dyn FnMut() -> Result<Duration>;

pub(crate) fn per_unit(units: usize, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed() / units as u32)
}

/// Times `once`, repeated.
pub(crate) fn repeated(times: usize, mut once: impl FnMut() -> Result<()>) -> Result<Duration> {
    per_unit(times, || (0..times).try_for_each(|_| once()))
}

/// Times `threads` that each repeat what `start` gives them, which is not timed.
pub(crate) fn on_threads<T: FnMut() -> Result<()>>(
    threads: usize,
    each: usize,
    start: impl Fn() -> Result<T> + Sync,
) -> Result<Duration> {
    let barrier = std::sync::Barrier::new(threads);
    let work = || {
        let once = start();
        barrier.wait();
        repeated(each, once?)
    };
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        let times = running.into_iter().map(|thread| thread.join().ok().context("a thread panicked")?);
        Ok(times.collect::<Result<Vec<_>>>()?.into_iter().max().unwrap_or_default() / threads as u32)
    })
}

/// Gives the contenders turns, after one round to warm up, so that noise falls on all alike.
pub(crate) fn race<const N: usize>(rounds: usize, mut contenders: [Contender<'_>; N]) -> Result<[Samples; N]> {
    let mut samples = [(); N].map(|()| Vec::new());
    for round in 0..=rounds {
        for (contender, samples) in contenders.iter_mut().zip(&mut samples) {
            let time = contender()?;
            samples.extend((round > 0).then_some(time));
        }
    }
    Ok(samples.map(Samples::new))
}

pub(crate) struct Samples(Vec<Duration>);

impl Samples {
    pub(crate) fn new(mut times: Vec<Duration>) -> Self {
        times.sort();
        Self(times)
    }

    pub(crate) fn at(&self, quantile: f64) -> Duration {
        self.0[((self.0.len() - 1) as f64 * quantile).round() as usize]
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(1.0, "s"), (1e-3, "ms")].into_iter().find(|(unit, _)| self.at(0.5).as_secs_f64() >= *unit);
        let (unit, name) = units.unwrap_or((1e-6, "µs"));
        let [low, median, high] = [0.25, 0.5, 0.75].map(|quantile| self.at(quantile).as_secs_f64() / unit);
        let digits = if median < 10.0 { 2 } else { usize::from(median < 100.0) };
        write!(f, "{median:.digits$} {name}")?;
        if self.0.len() > 1 { write!(f, " ({low:.digits$}–{high:.digits$})") } else { Ok(()) }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// wexec's rate is at least this many times the other's.
    Rate(f64),
    /// wexec's time is at most this many times the other's.
    Time(f64),
    None,
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

pub(crate) fn compare(work: &str, ours: &Samples, against: &str, theirs: &Samples, target: Target) {
    let time = ours.at(0.5).as_secs_f64() / theirs.at(0.5).as_secs_f64();
    let (ratio, target) = match target {
        Target::Rate(least) => {
            (format!("{:.2}× the rate", 1.0 / time), format!("≥ {least}: {}", verdict(1.0 / time >= least)))
        }
        Target::Time(most) => (format!("{time:.2}× the time"), format!("≤ {most}: {}", verdict(time <= most))),
        Target::None => (format!("{time:.2}× the time"), String::new()),
    };
    println!("| {work} | {ours} | {against} | {theirs} | {ratio} | {target} |");
    crate::chart::add(work, against, 1.0 / time);
}

/// A row without a contender. `target` says what was wanted, and whether it was met.
pub(crate) fn state(work: &str, figure: impl fmt::Display, target: Option<(&str, bool)>) {
    let target = target.map(|(wanted, is_met)| format!("{wanted}: {}", verdict(is_met))).unwrap_or_default();
    println!("| {work} | {figure} | | | | {target} |");
}

/// A number from a file of `/proc/<pid>` that has a `name: number` on each line.
pub(crate) fn proc_field(pid: u32, file: &str, name: &str) -> Result<u64> {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}"))?;
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next());
    Ok(value.with_context(|| format!("there is no `{name}`"))?.parse()?)
}

pub(crate) fn mebibytes(kibibytes: u64) -> String {
    format!("{:.1} MiB", kibibytes as f64 / 1024.0)
}
