//! The progress bar, and the summary at the end.

use super::results::Results;
use crate::input::{Place, Reading};
use crate::terminal;
use hdrhistogram::Histogram;
use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressStyle};
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use wexec::{Outcome, Status};
use wexec_front::bindings::lock;

const REDRAW: Duration = Duration::from_millis(100);
/// After this long without an outcome, the bar says which record is holding up the rest.
const STALL: Duration = Duration::from_millis(500);

pub(super) struct Progress {
    bar: Option<Arc<Bar>>,
    began: Instant,
    counts: BTreeMap<Status, u64>,
    /// Of the jobs that started, in nanoseconds.
    latencies: Option<Histogram<u64>>,
    slowest: Option<(Duration, Place)>,
}

pub(super) struct Bar {
    bar: ProgressBar,
    began: Instant,
    reading: Arc<Reading>,
    /// How many records, and failures among them, are from earlier runs.
    earlier: (u64, u64),
    is_ordered: bool,
    shares_the_terminal: bool,
    state: Mutex<State>,
}

/// Of this run alone.
#[derive(Default)]
struct State {
    done: u64,
    failed: u64,
    /// In an ordered run, the records that have been sent and not written.
    unwritten: VecDeque<Place>,
}

impl Bar {
    pub(super) fn start(reading: Arc<Reading>, results: &Results, is_ordered: bool) -> Arc<Self> {
        let template = if reading.has_size() { "{bar:20} {percent:>3}%  {wide_msg}" } else { "{spinner} {wide_msg}" };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = Arc::new(Self {
            bar: ProgressBar::no_length().with_style(style),
            began: Instant::now(),
            reading,
            earlier: results.earlier,
            is_ordered,
            shares_the_terminal: results.is_on_terminal(),
            state: Mutex::default(),
        });
        // Unlike indicatif's own, this thread is no cause to panic if it cannot be started.
        let drawn = bar.clone();
        let _ = std::thread::Builder::new().spawn(move || drawn.keep_drawing());
        bar
    }

    pub(super) fn sent(&self, place: &Place) {
        if self.is_ordered {
            self.state().unwritten.push_back(place.clone());
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn keep_drawing(&self) {
        // The record that is awaited, by its number in this run, and since when.
        let mut awaited = None;
        while !self.bar.is_finished() {
            let state = self.state();
            let (done, failed, next) = (state.done, state.failed, state.unwritten.front().cloned());
            drop(state);
            awaited =
                next.as_ref().map(|_| awaited.filter(|&(number, _)| number == done).unwrap_or((done, Instant::now())));
            let (all_done, rate) = (self.earlier.0 + done, done as f64 / self.began.elapsed().as_secs_f64());
            let total = self.reading.estimate_records().map(|total| total.max(all_done));
            let mut message = format!("{} done, {} failed", HumanCount(all_done), HumanCount(self.earlier.1 + failed));
            if let Some(place) = next.filter(|_| awaited.is_some_and(|(_, since)| since.elapsed() > STALL)) {
                message += &format!(", waiting for {place}");
            } else if done > 0 {
                message += &format!(", {}/s", per_second(rate));
                if let Some(left) =
                    total.and_then(|total| Duration::try_from_secs_f64((total - all_done) as f64 / rate).ok())
                {
                    message += &format!(", ETA {:#}", HumanDuration(left));
                }
            }
            self.bar.update(|bar| {
                bar.set_len(total.unwrap_or(0).max(1));
                bar.set_pos(all_done);
            });
            self.bar.set_message(message);
            std::thread::sleep(REDRAW);
        }
    }
}

impl Progress {
    pub(super) fn new(bar: Option<Arc<Bar>>) -> Self {
        Self { bar, began: Instant::now(), counts: BTreeMap::new(), latencies: Histogram::new(3).ok(), slowest: None }
    }

    pub(super) fn count<T>(&mut self, outcome: &Outcome<T>, place: &Place) {
        *self.counts.entry(outcome.status()).or_default() += 1;
        let wall = outcome.usage().wall;
        if let Some(latencies) = self.latencies.as_mut().filter(|_| outcome.attempts() > 0) {
            let _ = latencies.record(wall.as_nanos() as u64);
            if self.slowest.as_ref().is_none_or(|&(slowest, _)| wall > slowest) {
                self.slowest = Some((wall, place.clone()));
            }
        }
        if let Some(bar) = &self.bar {
            let mut state = bar.state();
            state.done += 1;
            state.failed += u64::from(outcome.status() != Status::Ok);
            state.unwritten.pop_front();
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
        if let Some((latencies, (_, slowest))) = self.latencies.zip(self.slowest) {
            let [p50, p90, p99, max] =
                [0.5, 0.9, 0.99, 1.0].map(|at| Duration::from_nanos(latencies.value_at_quantile(at)));
            terminal::note(format_args!(
                "wexec: latency p50 {p50:.1?}, p90 {p90:.1?}, p99 {p99:.1?}, max {max:.1?}; the slowest was {slowest}"
            ));
        }
        if let (done @ 1.., failed) = results.earlier {
            terminal::note(format_args!("wexec: {done} more were done before resuming, of which {failed} failed"));
        }
    }
}

fn per_second(rate: f64) -> String {
    if rate < 10.0 { format!("{rate:.1}") } else { HumanCount(rate as u64).to_string() }
}
