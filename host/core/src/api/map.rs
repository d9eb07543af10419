//! One function over many inputs.

use super::Function;
use crate::spec::{Input, JobError, Outcome, Output};
use crate::submit::Feed;
use std::borrow::Borrow;
use std::fmt;
use std::task::Poll;

/// The outcomes of [`Function::map`], in the order of the inputs.
///
/// If the signal check fails, the next outcome has its error and is the last.
#[must_use = "a map is lazy, and runs nothing until it is iterated"]
pub struct Map<I: ?Sized, O, T> {
    function: Function<I, O>,
    inputs: T,
    feed: Feed,
}

impl<I: Input + ?Sized, O: Output, T: Iterator<Item: Borrow<I>>> Map<I, O, T> {
    pub(super) fn new(function: Function<I, O>, inputs: T) -> Self {
        Self { feed: Feed::new(function.plugin().0.supervisor().clone()), function, inputs }
    }

    fn send_inputs(&mut self) {
        let mut job = || self.inputs.next().map(|input| self.function.job(input.borrow()));
        loop {
            match job().map(|job| self.feed.push(job.draft)) {
                Some(true) => {}
                Some(false) => break,
                None => break self.feed.end(),
            }
        }
        self.feed.send();
    }
}

impl<I: Input + ?Sized, O: Output, T: Iterator<Item: Borrow<I>>> Iterator for Map<I, O, T> {
    type Item = Outcome<O>;

    fn next(&mut self) -> Option<Outcome<O>> {
        loop {
            if self.feed.wants_jobs() {
                self.send_inputs();
            }
            if let Poll::Ready(next) = self.feed.try_next() {
                return next.map(|(_, outcome)| outcome.decode());
            }
            if let Err(interrupted) = self.feed.wait() {
                return Some(JobError::from(interrupted).into());
            }
        }
    }
}

impl<I: ?Sized, O, T> fmt::Debug for Map<I, O, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map").field("function", &self.function).finish_non_exhaustive()
    }
}
