//! One function over many inputs.

use super::window::Window;
use crate::error::JobError;
use crate::outcome::Outcome;
use crate::plugin::Function;
use crate::pool::Signals;
use crate::pool::order::Order;
use crate::sync::{lock, register};
use crate::value::{Input, Output};
use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;
use std::task::Poll;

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
    pub(crate) fn new(function: Function<I, O>, inputs: T) -> Self {
        Self { window: Window::new(function.plugin().pool()), function, inputs: Some(inputs) }
    }

    fn wants_inputs(&self, contents: &super::window::Contents<()>) -> bool {
        self.inputs.is_some() && (contents.has_much_room() || contents.is_starving() && contents.has_room())
    }

    /// Fills the window in one go, so that the jobs reach each worker in one write.
    #[expect(clippy::vec_box, reason = "an order is large, and stays where it is until its job ends")]
    fn take_inputs(&mut self) -> Vec<Box<Order>> {
        let mut orders = Vec::new();
        while self.inputs.is_some() && lock(&self.window.0).has_room() {
            match self.inputs.as_mut().and_then(T::next) {
                Some(input) => orders.extend(self.window.admit((), self.function.job(input.borrow()))),
                None => self.inputs = None,
            }
        }
        orders
    }
}

impl<I: Input + ?Sized, O: Output, T: Iterator<Item: Borrow<I>>> Iterator for Map<I, O, T> {
    type Item = Outcome<O>;

    fn next(&mut self) -> Option<Outcome<O>> {
        loop {
            let mut contents = lock(&self.window.0);
            if self.wants_inputs(&contents) {
                drop(contents);
                let orders = self.take_inputs();
                self.function.plugin().supervisor().with(|state| {
                    orders.into_iter().for_each(|order| state.submit(order));
                    state.pump();
                });
                contents = lock(&self.window.0);
            }
            let is_empty = contents.is_empty();
            match self.window.pop(contents) {
                Some(((), outcome)) => return Some(outcome.decode()),
                None if is_empty && self.inputs.is_none() => return None,
                None => {}
            }
            let waited = self.function.plugin().supervisor().wait(
                Signals::Check,
                |_| {},
                |context| {
                    let mut contents = lock(&self.window.0);
                    if contents.has_next() || self.wants_inputs(&contents) {
                        return Poll::Ready(());
                    }
                    register(&mut contents.reader, context);
                    if self.inputs.is_some() {
                        register(&mut contents.sender, context);
                    }
                    Poll::Pending
                },
            );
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
