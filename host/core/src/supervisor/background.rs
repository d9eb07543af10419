//! The thread that starts, watches and reaps workers, and that reads their pipes when no caller does.

use super::Supervisor;
use super::order::Blueprint;
use super::scheduler::LAG;
use super::threads::Tenant;
use super::worker::channel::{Channel, Unassigned};
use super::worker::scratch::ScratchRoot;
use crate::sync::lock;
use std::io;
use std::sync::{Arc, Once};
use std::thread::JoinHandle;
use std::time::Duration;
use wexec_sys::clock::monotonic;
use wexec_wire::message::Seat;

/// How long an idle worker polls for its next job, if it has a core to do that on.
const WORKER_PATIENCE: Duration = Duration::from_micros(100);

pub(super) fn start(supervisor: Arc<Supervisor>) -> io::Result<JoinHandle<()>> {
    let background = Background { supervisor, cleanups: Vec::new(), spare: None, spare_due: None };
    std::thread::Builder::new().name("wexec-pool".to_owned()).spawn(|| background.run())
}

struct Background {
    supervisor: Arc<Supervisor>,
    cleanups: Vec<Cleanup>,
    /// The next worker, which saves whoever needs it the wait for `exec`.
    spare: Option<Unassigned>,
    /// When to start one. It is not at once, so that it takes no core from the worker before it, and so that a pool
    /// which is only made for one call never has one.
    spare_due: Option<Duration>,
}

/// A thread that removes scratch folders.
struct Cleanup {
    /// Whose jobs filled them, unless a dead host left them.
    tenant: Option<Tenant>,
    thread: JoinHandle<()>,
}

impl Background {
    fn run(mut self) {
        let (supervisor, mut ready) = (self.supervisor.clone(), Vec::new());
        loop {
            for mut exited in supervisor.with(|state| state.attend(&ready)) {
                if let Some(scratch) = exited.scratch.take() {
                    self.clean_up(Some(exited.tenant), || drop(scratch));
                }
            }
            self.spawn_workers();
            self.see_to_spare();
            let state = lock(&supervisor.state);
            if state.is_finished() {
                break;
            }
            let timeout =
                state.next_attention(|blueprint| self.may_spawn(blueprint)).into_iter().chain(self.spare_due).min();
            drop(state);
            ready.clear();
            supervisor.poller.wait(timeout.map(|until| until.saturating_sub(monotonic())), &mut ready);
        }
        self.stop();
    }

    /// A tenant that fills scratch folders faster than they can be removed waits for that.
    fn may_spawn(&self, blueprint: &Blueprint) -> bool {
        let is_theirs =
            |it: &&Cleanup| it.tenant.as_ref() == Some(&blueprint.tenancy.tenant) && !it.thread.is_finished();
        !blueprint.tenancy.scratch || self.cleanups.iter().filter(is_theirs).count() <= self.supervisor.workers
    }

    fn spawn_workers(&mut self) {
        static SWEPT: Once = Once::new();
        let supervisor = self.supervisor.clone();
        // A large team must not keep this thread from its ticks and pipes.
        let until = monotonic() + LAG / 5;
        while monotonic() < until {
            let next = lock(&supervisor.state).take_spawn(|blueprint| self.may_spawn(blueprint));
            let Some((worker, blueprint)) = next else { return };
            if blueprint.tenancy.scratch {
                SWEPT.call_once(|| self.clean_up(None, ScratchRoot::sweep));
            }
            let seat = blueprint.dedication.map_or(Seat::ALONE, |(_, seat)| seat);
            let peers = blueprint.dedication.map_or(supervisor.workers, |_| seat.num_workers as usize);
            let patience = if peers > supervisor.cores { WORKER_PATIENCE / 10 } else { WORKER_PATIENCE };
            let spare = self.spare.take_if(|_| seat == Seat::ALONE).filter(Unassigned::is_alive);
            let process = spare.map_or_else(|| Unassigned::launch(&supervisor.launcher, seat, None), Ok);
            let spawned = process.and_then(|process| Channel::assign(process, worker, &blueprint, patience));
            self.spare_due = (spawned.is_ok() && self.spare.is_none()).then(|| monotonic() + LAG);
            supervisor.with(|state| state.spawned(worker, spawned));
        }
    }

    /// If one does not start, none is tried until another worker has.
    fn see_to_spare(&mut self) {
        let is_due = self.spare_due.take_if(|due| *due <= monotonic()).is_some();
        let expected = lock(&self.supervisor.state).runtime_for_spare();
        if expected.is_none() {
            self.spare = None;
        } else if is_due {
            self.spare = Unassigned::launch(&self.supervisor.launcher, Seat::ALONE, expected).ok();
        }
    }

    fn clean_up(&mut self, tenant: Option<Tenant>, remove: impl FnOnce() + Send + 'static) {
        self.cleanups.retain(|cleanup| !cleanup.thread.is_finished());
        if let Ok(thread) = std::thread::Builder::new().name("wexec-sweep".to_owned()).spawn(remove) {
            self.cleanups.push(Cleanup { tenant, thread });
        }
    }

    fn stop(self) {
        let workers = self.supervisor.with(|state| state.stop());
        drop((self.spare, workers));
        for cleanup in self.cleanups {
            let _ = cleanup.thread.join();
        }
        self.supervisor.events.flush();
        self.supervisor.threads.dismiss();
        self.supervisor.has_stopped.send_replace(true);
    }
}
