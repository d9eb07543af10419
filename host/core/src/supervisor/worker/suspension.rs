//! Stopping a pool's children together with its process, as Ctrl-Z asks. That time counts against no limit.

use crate::sync::lock;
use std::sync::Mutex;
use std::time::Duration;
use wexec_sys::clock::monotonic;
use wexec_sys::{Child, WeakChild, process};

#[derive(Default)]
pub(crate) struct Suspension(Mutex<Family>);

#[derive(Default)]
struct Family {
    /// Workers, the spare and compilers.
    children: Vec<WeakChild>,
    /// How long they have been stopped, in all.
    suspended: Duration,
}

impl Suspension {
    pub(crate) fn adopt(&self, child: &Child) {
        let children = &mut lock(&self.0).children;
        if children.len() == children.capacity() {
            children.retain(|child| !child.is_gone());
        }
        children.push(child.downgrade());
    }

    /// The monotonic clock, without the time for which the pool was suspended.
    pub(crate) fn now(&self) -> Duration {
        let family = lock(&self.0);
        monotonic() - family.suspended
    }

    /// Returns when this process has been continued. `set_clocks` gets the new total before any child goes on.
    pub(crate) fn suspend(&self, set_clocks: impl FnOnce(Duration)) {
        let mut family = lock(&self.0);
        let began = monotonic();
        family.children.iter().for_each(WeakChild::stop);
        process::stop();
        family.suspended += monotonic() - began;
        set_clocks(family.suspended);
        family.children.iter().for_each(WeakChild::resume);
    }
}
