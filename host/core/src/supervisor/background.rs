//! The thread that starts, watches and reaps workers, and that reads their pipes when no caller does.

use super::Supervisor;
use super::channel::Channel;
use super::order::Blueprint;
use super::scheduler::LAG;
use super::scratch::ScratchRoot;
use super::threads::Tenant;
use crate::sync::lock;
use std::io;
use std::sync::{Arc, Once};
use std::thread::JoinHandle;
use std::time::Duration;
use wexec_wire::sys::clock::monotonic;

/// How long an idle worker polls for its next job, if it has a core to do that on.
const WORKER_PATIENCE: Duration = Duration::from_micros(100);

pub(super) fn start(supervisor: Arc<Supervisor>) -> io::Result<JoinHandle<()>> {
    let background = Background { supervisor, cleanups: Vec::new() };
    std::thread::Builder::new().name("wexec-pool".to_owned()).spawn(|| background.run())
}

struct Background {
    supervisor: Arc<Supervisor>,
    cleanups: Vec<Cleanup>,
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
            let state = lock(&supervisor.state);
            if state.is_finished() {
                break;
            }
            let timeout = state.next_attention(|blueprint| self.may_spawn(blueprint));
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
            let peers = blueprint.dedication.map_or(supervisor.workers, |(_, seat)| seat.num_workers as usize);
            let patience = if peers > supervisor.cores { WORKER_PATIENCE / 10 } else { WORKER_PATIENCE };
            let spawned = Channel::spawn(&supervisor.launcher, worker, &blueprint, patience, monotonic());
            supervisor.with(|state| state.spawned(worker, spawned));
        }
    }

    fn clean_up(&mut self, tenant: Option<Tenant>, remove: impl FnOnce() + Send + 'static) {
        self.cleanups.retain(|cleanup| !cleanup.thread.is_finished());
        if let Ok(thread) = std::thread::Builder::new().name("wexec-sweep".to_owned()).spawn(remove) {
            self.cleanups.push(Cleanup { tenant, thread });
        }
    }

    fn stop(self) {
        drop(self.supervisor.with(|state| state.stop()));
        for cleanup in self.cleanups {
            let _ = cleanup.thread.join();
        }
        self.supervisor.events.flush();
        self.supervisor.threads.dismiss();
        self.supervisor.has_stopped.send_replace(true);
    }
}
