//! The second rung: kills a worker that does not stop its job, and deals with the jobs of one that has died.

use super::channel::{Channel, Held, Phase, Reading};
use super::scheduler::{Event, JobId};
use super::state::{GRACE, Place, State};
use crate::child::START_TIMEOUT;
use crate::error::JobError;
use crate::events;
use crate::outcome::{Outcome, Usage};
use crate::wire::message::Failure;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// How many workers may die with a job next in line before the job is taken to be the cause.
const MAX_BOUNCES: u8 = 5;

impl State {
    pub(super) fn tick(&mut self) {
        for index in 0..self.channels.len() {
            match self.channels[index].phase {
                Phase::Starting { since } if self.now.saturating_sub(since) > START_TIMEOUT => {
                    self.read(index, Reading::Forced);
                    if self.channels[index].phase != Phase::Serving {
                        self.lose(index, "it did not answer");
                    }
                }
                Phase::Serving => self.watch(index),
                _ => {}
            }
        }
        self.pump();
        self.resume_output();
        self.replan();
    }

    /// When the worker's first job started. The worker says, within what the host knows to be possible.
    pub(super) fn started(&mut self, index: usize) -> Option<Duration> {
        let Channel { held, control, front, .. } = &mut self.channels[index];
        if front.started.is_none() && control.is_claimed(held.front()?.seq) {
            let told = Duration::from_nanos(control.progress.started.load(Relaxed));
            front.started = Some(told.min(self.now));
        }
        front.started
    }

    fn overdue(&mut self, index: usize) -> Option<Failure> {
        let elapsed = self.started(index).map(|started| self.now.saturating_sub(started))?;
        let channel = &mut self.channels[index];
        let pending = self.jobs.get(&channel.held.front()?.job)?;
        let is_past =
            |used: Duration, limit: Option<Duration>| limit.is_some_and(|limit| used > limit.saturating_add(GRACE));
        if is_past(self.now, pending.cancelled_at) {
            Some(Failure::Cancelled)
        } else if is_past(elapsed, pending.order.limits.timeout) {
            Some(Failure::Timeout)
        } else {
            pending.order.limits.cpu_time?;
            // The worker's own figure can be forged. The kernel's also has what its ticker costs.
            let process_cpu = channel.connection.child.cpu_time();
            let measured = process_cpu.saturating_sub(*channel.front.process_cpu_at_start.get_or_insert(process_cpu));
            let used = cpu_used(channel).max(measured.saturating_sub(elapsed / 20));
            is_past(used, pending.order.limits.cpu_time).then_some(Failure::CpuLimit)
        }
    }

    fn watch(&mut self, index: usize) {
        let Some(&first) = self.channels[index].held.front() else { return };
        let Some(failure) = self.overdue(index) else {
            let Channel { front, claim_delay, connection, .. } = &mut self.channels[index];
            if front.started.is_none() && claim_delay.tick(&connection.child, connection.outbox.written()) {
                self.lose(index, "stopped taking jobs");
            }
            return;
        };
        // Take back first, so that no other job can start before the kill. Then read: the outcome may have arrived
        // while this process was suspended.
        self.take_back_all(index, 1);
        self.read(index, Reading::Forced);
        let channel = &mut self.channels[index];
        if channel.phase != Phase::Serving || channel.held.front() != Some(&first) {
            return;
        }
        let received = channel.connection.decoder.received();
        // A job whose report has begun to arrive has ended, and only its bytes are slow.
        if channel.is_reporting()
            && failure != Failure::Cancelled
            && !channel.front.report_delay.tick(&channel.connection.child, received)
        {
            return;
        }
        self.end_worker(index, "was killed because it did not stop its job", Some(failure));
    }

    /// Ends a worker that is of no more use. `why` completes "its worker ...", or says why it did not start.
    pub(super) fn lose(&mut self, index: usize, why: &str) {
        self.end_worker(index, why, None);
    }

    fn end_worker(&mut self, index: usize, why: &str, blame: Option<Failure>) {
        let channel = &self.channels[index];
        match channel.phase {
            Phase::Dying => return,
            Phase::Starting { .. } => why.clone_into(&mut self.last_start_error),
            Phase::Serving | Phase::Exiting => {
                self.tally.lost += 1;
                self.after.notices.push(events::Event::WorkerLost { pid: channel.pid(), why: why.to_owned() });
                self.note_loss(index, format!("its worker {why}"));
            }
        }
        // One that had started gets its outcome, or a retry that it asked for.
        let channel = &self.channels[index];
        let first = channel.held.front().filter(|held| !channel.control.is_claimed(held.seq)).map(|held| held.job);
        self.vacate(index, |order| match &blame {
            Some(failure) => JobError::new(failure.clone(), &order.limits, &order.spec.name),
            None => JobError::Crashed(why.to_owned()),
        });
        first.into_iter().for_each(|job| self.bounce(job, why));
    }

    /// Ends a worker that has done nothing wrong.
    pub(super) fn retire(&mut self, index: usize) {
        if self.channels[index].phase != Phase::Dying {
            self.after.notices.push(events::Event::WorkerRetired { pid: self.channels[index].pid() });
            self.vacate(index, |_| JobError::Cancelled);
        }
    }

    /// Kills a worker. The jobs that it has not started are queued again, and any that it has ends with `error`.
    fn vacate(&mut self, index: usize, error: impl Fn(&super::order::Order) -> JobError) {
        self.take_back_all(index, 0);
        self.channels[index].connection.child.kill();
        self.channels[index].phase = Phase::Dying;
        let worker = self.channels[index].id;
        while let Some(&Held { job, .. }) = self.channels[index].held.front() {
            let wall = self.started(index).map_or(Duration::ZERO, |started| self.now.saturating_sub(started));
            // The worker is dying anyway, so it no longer matters if it printed too much.
            let _ = self.take_printed(index, false);
            let channel = &mut self.channels[index];
            let captured = channel.pop_front().captured;
            let outcome = self.jobs.get(&job).map(|pending| {
                let progress = &channel.control.progress;
                let fuel = pending.order.spec.setup.settings.fuel.then(|| progress.fuel.load(Relaxed));
                let usage = Usage {
                    wall,
                    cpu: cpu_used(channel).min(wall),
                    memory: progress.memory.load(Relaxed),
                    fuel,
                    ..Usage::default()
                };
                Outcome {
                    result: Err(error(&pending.order)),
                    usage,
                    attempts: 0,
                    worker_pid: Some(channel.pid()),
                    captured,
                }
            });
            self.tell(Event::Finished { worker, took: wall });
            outcome.into_iter().for_each(|outcome| self.conclude(job, outcome));
        }
        self.tell(Event::Lost(worker));
    }

    /// Counts a worker's death against a job that is queued again, lest a module that kills workers do so for ever.
    pub(super) fn bounce(&mut self, job: JobId, why: &str) {
        let Some(pending) = self.jobs.get_mut(&job).filter(|it| matches!(it.place, Place::Queued)) else { return };
        pending.bounces += 1;
        if pending.bounces >= MAX_BOUNCES {
            let lane = pending.order.lane();
            self.tell(Event::Withdrawn { job, lane });
            self.deliver(job, JobError::Crashed(format!("{why}, as did {} before it", MAX_BOUNCES - 1)).into());
        }
    }

    /// Remembers why a dedicated worker's state is gone.
    pub(super) fn note_loss(&mut self, index: usize, why: String) {
        if let Some(plugin) = self.channels[index].dedicated_to.and_then(|id| self.plugins.get_mut(&id)) {
            plugin.loss.get_or_insert(why);
        }
    }

    /// Removes a worker whose process has ended.
    pub(super) fn bury(&mut self, index: usize) -> Channel {
        let exit = self.channels[index].connection.child.reap();
        // What it wrote before it died still counts.
        loop {
            let before = self.channels[index].connection.decoder.received();
            self.read(index, Reading::Forced);
            if self.channels[index].connection.decoder.received() == before {
                break;
            }
        }
        self.lose(index, &exit.to_string());
        self.tell(Event::Gone(self.channels[index].id));
        self.channels.swap_remove(index)
    }
}

fn cpu_used(channel: &Channel) -> Duration {
    let progress = &channel.control.progress;
    Duration::from_nanos(progress.cpu.load(Relaxed).saturating_sub(progress.cpu_at_start.load(Relaxed)))
}
