//! Tells the host how a job has ended, with its result, files and usage.

use super::Resources;
use super::verdict::Verdict;
use crate::host::Reading;
use crate::kinds::Guest;
use crate::wasi::Collected;
use bytes::Bytes;
use wasmtime::Store;
use wexec_sys::process::exit_now;
use wexec_wire::frame::MAX_BULK;
use wexec_wire::message::{Attachments, Entry, Extras, Failure, FromWorker, JobOrder, Measures, Report};

/// Applies the limits that can only be checked at the end, and sends the report. Returns whether the instance is fit
/// for another job.
pub(super) fn send(
    resources: &mut Resources,
    store: &mut Store<Guest>,
    Verdict { result: mut verdict, backtrace }: Verdict,
    reading: &Reading,
    order: &JobOrder,
    extras: &Extras,
) -> bool {
    let allowed = if matches!(order.entry, Entry::Snapshot | Entry::Save(_)) {
        MAX_BULK
    } else {
        resources.host.meter.output_left()
    };
    let room = allowed.checked_sub(verdict.as_ref().map_or(0, |returned| returned.view(store).1.len() as u64));
    if room.is_none() {
        verdict = Err(Failure::OutputLimit);
    }
    let scratch = store.data_mut().wasi.scratch.as_mut();
    let room = room.unwrap_or(allowed);
    let Collected { files, mut contents, unmatched } = match scratch.map(|it| it.collect(extras, room)) {
        None => Collected::default(),
        Some(Ok(collected)) => collected,
        Some(Err(failure)) => {
            // Files that do not fit must not hide why a job was stopped. A full disk may well be why.
            let was_stopped =
                verdict.as_ref().is_err_and(|it| !it.spares_instance() && !matches!(it, Failure::Exit(_)));
            if !was_stopped || failure == Failure::DiskLimit {
                verdict = Err(failure);
            }
            Collected::default()
        }
    };
    let profile = store.data_mut().profile.take().and_then(|profile| profile.finish(room - contents.len() as u64));
    let profile = profile.unwrap_or_default();
    contents.extend_from_slice(&profile);
    let attachments = Attachments { files, unmatched, backtrace, profile_len: profile.len() as u64 };
    let attachments = (attachments != Attachments::default()).then(|| Box::new(attachments));
    let guest = store.data();
    let usage = Measures {
        started_nanos: reading.started.as_nanos() as u64,
        wall_nanos: reading.wall.as_nanos() as u64,
        cpu_nanos: reading.cpu.as_nanos() as u64,
        memory: guest.account.used,
        refusal: guest.account.refusal,
        fuel: if guest.setup.settings.fuel { guest.fuel_at_start - store.get_fuel().unwrap_or(0) } else { 0 },
    };
    let is_intact = verdict.as_ref().map_or_else(Failure::spares_instance, |_| true);
    let (verdict, mut result) = match verdict.as_ref().map(|returned| returned.view(store)) {
        Ok((kind, bytes)) => (Ok(kind), bytes),
        Err(failure) => (Err(failure.clone()), &[][..]),
    };
    if let (Some(id), Ok(kind)) = (extras.keep_result, &verdict) {
        resources.kept.insert(id, (*kind, Bytes::copy_from_slice(std::mem::take(&mut result))));
    }
    // The next job must not wait while this one's files are removed.
    let large = guest.wasi.scratch.as_ref().filter(|scratch| scratch.is_large());
    let retires = match large {
        // No other worker could take its place, so this job waits for that itself.
        Some(scratch) if resources.is_dedicated && guest.setup.reuse && (is_intact || extras.rollback) => {
            // On Windows an open file may not be removable. A rollback closes it, and then empties the folder again.
            scratch.clear().is_err() && is_intact
        }
        large => large.is_some(),
    };
    if retires {
        resources.host.transport.send(&FromWorker::Retiring, [&[]; 2]);
    }
    resources.host.report(Report { seq: order.seq, verdict, usage, attachments }, [result, &contents]);
    if retires {
        exit_now(0);
    }
    is_intact
}
