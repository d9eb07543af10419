//! The progress bar, and the summary at the end.

use super::results::Results;
use crate::input::Reading;
use crate::terminal;

use hdrhistogram::Histogram;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::sync::Arc;
use std::time::{Duration, Instant};
use wexec::{Outcome, Status};

const REDRAW: Duration = Duration::from_millis(100);

pub(super) struct Progress {
    bar: Option<Bar>,
    began: Instant,
    counts: BTreeMap<Status, u64>,
    /// Of the jobs that started, in microseconds.
    latencies: Option<Histogram<u64>>,
}

struct Bar {
    bar: ProgressBar,
    drawn: Instant,
    size: Option<u64>,
    read: Arc<Reading>,
    shares_the_terminal: bool,
}

impl Progress {
    pub(super) fn start(size: Option<u64>, read: Arc<Reading>, results: &Results) -> Self {
        let bar = std::io::stderr().is_terminal().then(|| {
            let template = if size.is_some() { "{bar:30} {percent:>3}%  {msg}, ETA {eta}" } else { "{spinner} {msg}" };
            let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
            let bar =
                ProgressBar::no_length().with_style(style).with_position(results.earlier.0).with_message("starting");
            bar.reset_eta();
            // Unlike indicatif's own, this thread is no cause to panic if it cannot be started.
            let ticking = bar.downgrade();
            let _ = std::thread::Builder::new().spawn(move || {
                while let Some(bar) = ticking.upgrade().filter(|bar| !bar.is_finished()) {
                    bar.tick();
                    std::thread::sleep(REDRAW);
                }
            });
            Bar { bar, drawn: Instant::now(), size, read, shares_the_terminal: results.is_on_terminal() }
        });
        Self { bar, began: Instant::now(), counts: BTreeMap::new(), latencies: Histogram::new(3).ok() }
    }

    pub(super) fn count<T>(&mut self, outcome: &Outcome<T>) {
        *self.counts.entry(outcome.status()).or_default() += 1;
        if let Some(latencies) = self.latencies.as_mut().filter(|_| outcome.attempts() > 0) {
            let _ = latencies.record(outcome.usage().wall.as_micros() as u64);
        }
        let Some(Bar { bar, drawn, size, read, .. }) = &mut self.bar else { return };
        bar.inc(1);
        if drawn.elapsed() >= REDRAW {
            *drawn = Instant::now();
            let done: u64 = self.counts.values().sum();
            let (failed, rate) =
                (done - self.counts.get(&Status::Ok).unwrap_or(&0), done as f64 / self.began.elapsed().as_secs_f64());
            bar.set_message(format!(
                "{} done, {} failed, {}/s",
                HumanCount(bar.position()),
                HumanCount(failed),
                per_second(rate)
            ));
            if let Some(size) = size {
                bar.set_length(read.estimate_records(*size));
            }
        }
    }

    /// Keeps `write` from tearing the bar.
    pub(super) fn around_output<T>(&self, write: impl FnOnce() -> T) -> T {
        match self.bar.as_ref().filter(|bar| bar.shares_the_terminal) {
            Some(bar) => bar.bar.suspend(write),
            None => write(),
        }
    }

    pub(super) fn finish(self, results: &Results, is_quiet: bool) {
        if let Some(bar) = &self.bar {
            bar.bar.finish_and_clear();
        }
        if is_quiet {
            return;
        }
        let (done, elapsed) = (self.counts.values().sum::<u64>(), self.began.elapsed());
        let counts: Vec<_> = self.counts.iter().map(|(status, count)| format!("{count} {status}")).collect();
        let counts = if counts.is_empty() { String::new() } else { format!(": {}", counts.join(", ")) };
        let (jobs, rate) = (if done == 1 { "job" } else { "jobs" }, per_second(done as f64 / elapsed.as_secs_f64()));
        terminal::note(format_args!("wexec: {done} {jobs} in {elapsed:.2?} ({rate}/s){counts}"));
        if let Some(latencies) = self.latencies.filter(|latencies| !latencies.is_empty()) {
            let [p50, p90, p99, max] =
                [0.5, 0.9, 0.99, 1.0].map(|at| Duration::from_micros(latencies.value_at_quantile(at)));
            terminal::note(format_args!("wexec: latency p50 {p50:.1?}, p90 {p90:.1?}, p99 {p99:.1?}, max {max:.1?}"));
        }
        if let (done @ 1.., failed) = results.earlier {
            terminal::note(format_args!("wexec: {done} more were done before resuming, of which {failed} failed"));
        }
    }
}

fn per_second(rate: f64) -> String {
    if rate < 10.0 { format!("{rate:.1}") } else { HumanCount(rate as u64).to_string() }
}
