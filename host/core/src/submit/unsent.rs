//! Jobs that have their places in a window, and are submitted together. That takes one write for each worker.

use super::draft::Draft;
use super::window::Window;
use crate::supervisor::{Order, Supervisor};
use std::sync::Arc;

#[derive(Default)]
pub(crate) struct Unsent {
    #[expect(clippy::vec_box, reason = "the supervisor takes orders in boxes")]
    orders: Vec<Box<Order>>,
}

impl Unsent {
    /// Gives `job` a place in `window`, and keeps it unless it has failed already.
    pub(crate) fn admit<T: Send + 'static>(&mut self, window: &Arc<Window<T>>, tag: T, job: Draft) {
        self.orders.extend(window.admit(tag, job));
    }

    #[inline]
    pub(crate) fn count(&self) -> usize {
        self.orders.len()
    }

    /// For a sender whose outcomes another thread reads.
    pub(crate) fn submit<T: Send + 'static>(&mut self, window: &Window<T>) {
        if !self.orders.is_empty() {
            window.submit(self.orders.drain(..));
        }
    }

    /// For a sender that is also the reader. It delivers the outcomes that have arrived.
    pub(crate) fn submit_and_read(&mut self, supervisor: &Arc<Supervisor>) {
        supervisor.submit_and_read(self.orders.drain(..));
    }
}
