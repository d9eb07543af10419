//! The host's own clock for a running job. It believes a worker only within what it knows to be possible.

use super::jobs::Pending;
use crate::spec::Usage;
use crate::supervisor::order::Order;
use crate::supervisor::worker::channel::Channel;
use crate::supervisor::worker::delay::GRACE;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use wexec_wire::control::Seq;
use wexec_wire::message::Failure;

/// How long the worker's first job, `seq`, has been running, if it has started.
pub(super) fn elapsed(Channel { control, front, .. }: &mut Channel, seq: Seq, now: Duration) -> Option<Duration> {
    if front.started.is_none() && control.is_claimed(seq) {
        front.started = Some(Duration::from_nanos(control.progress.started.load(Relaxed)).min(now));
    }
    front.started.map(|started| now.saturating_sub(started))
}

/// Says why the worker should have stopped its first job by now, if it should.
pub(super) fn overdue(channel: &mut Channel, seq: Seq, job: &Pending, now: Duration) -> Option<Failure> {
    let (elapsed, limits) = (elapsed(channel, seq, now)?, job.order.limits);
    let is_past =
        |used: Duration, limit: Option<Duration>| limit.is_some_and(|limit| used > limit.saturating_add(GRACE));
    if is_past(now, job.cancelled_at) {
        Some(Failure::Cancelled)
    } else if is_past(elapsed, limits.timeout) {
        Some(Failure::Timeout)
    } else if limits.cpu_time.is_some() {
        // The worker's own figure can be forged. The kernel's also has what its ticker costs.
        let process_cpu = channel.connection.end.child.cpu_time();
        let measured = process_cpu.saturating_sub(*channel.front.process_cpu_at_start.get_or_insert(process_cpu));
        let used = cpu_used(channel).max(measured.saturating_sub(elapsed / 20));
        is_past(used, limits.cpu_time).then_some(Failure::CpuLimit)
    } else {
        None
    }
}

/// What the first job of a worker that sent no report has used, going by the control page.
pub(super) fn usage(channel: &mut Channel, seq: Seq, order: &Order, now: Duration) -> Usage {
    let wall = elapsed(channel, seq, now).unwrap_or_default();
    let progress = &channel.control.progress;
    Usage {
        wall,
        cpu: cpu_used(channel).min(wall),
        memory: progress.memory.load(Relaxed),
        fuel: order.spec.setup.settings.fuel.then(|| progress.fuel.load(Relaxed)),
        ..Usage::default()
    }
}

fn cpu_used(channel: &Channel) -> Duration {
    let progress = &channel.control.progress;
    Duration::from_nanos(progress.cpu.load(Relaxed).saturating_sub(progress.cpu_at_start.load(Relaxed)))
}
