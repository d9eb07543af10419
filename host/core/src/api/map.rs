//! One function over many inputs.

use super::Function;
use crate::spec::{Input, JobError, Outcome, Output};
use crate::submit::Window;
use crate::supervisor::Signals;
use std::borrow::Borrow;
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

/// The outcomes of [`Function::map`], in the order of the inputs.
///
/// If the signal check fails, the next outcome has its error and is the last.
#[must_use = "a map is lazy, and runs nothing until it is iterated"]
pub struct Map<I: ?Sized, O, T> {
    function: Function<I, O>,
    /// `None` once there are no more.
    inputs: Option<T>,
    window: Arc<Window<()>>,
}

impl<I: Input + ?Sized, O: Output, T: Iterator<Item: Borrow<I>>> Map<I, O, T> {
    pub(super) fn new(function: Function<I, O>, inputs: T) -> Self {
        Self { window: Window::new(function.plugin().0.supervisor().clone()), function, inputs: Some(inputs) }
    }

    /// Fills the window in one go, so that the jobs reach each worker in one write.
    fn send_inputs(&mut self) {
        let mut orders = Vec::new();
        while self.inputs.is_some() && self.window.has_room() {
            match self.inputs.as_mut().and_then(T::next) {
                Some(input) => orders.extend(self.window.admit((), self.function.job(input.borrow()).draft)),
                None => {
                    self.inputs = None;
                    self.window.end_sending();
                }
            }
        }
        self.function.plugin().0.supervisor().submit_and_read(orders);
    }
}

impl<I: Input + ?Sized, O: Output, T: Iterator<Item: Borrow<I>>> Iterator for Map<I, O, T> {
    type Item = Outcome<O>;

    fn next(&mut self) -> Option<Outcome<O>> {
        loop {
            if self.inputs.is_some() && self.window.wants_jobs() {
                self.send_inputs();
            }
            if let Poll::Ready(next) = self.window.poll_next(&Context::from_waker(Waker::noop())) {
                return next.map(|((), outcome)| outcome.decode());
            }
            let turn = poll_fn(|context| self.window.poll_turn(context));
            let waited = self.function.plugin().0.supervisor().wait(Signals::Check, None, turn);
            if let Err(interrupted) = waited {
                self.inputs = None;
                self.window.abandon();
                return Some(JobError::from(interrupted).into());
            }
        }
    }
}

impl<I: ?Sized, O, T> Drop for Map<I, O, T> {
    fn drop(&mut self) {
        self.window.abandon();
    }
}

impl<I: ?Sized, O, T> fmt::Debug for Map<I, O, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map").field("function", &self.function).finish_non_exhaustive()
    }
}
