//! Turns the report of a worker, once it has been checked, into an outcome.

use crate::spec::{Captured, JobError, Outcome, Payload, Usage, describe_refusal};
use crate::supervisor::order::Order;
use bytes::Bytes;
use std::time::Duration;
use wexec_wire::message::{Attachments, Codec, Entry, Failure, Report, ResultKind};
use wexec_wire::text::{clip, escape_controls};

/// `captured` has what the job printed.
pub(super) fn outcome(
    order: &Order,
    report: Report,
    mut bulk: Vec<u8>,
    mut captured: Option<Box<Captured>>,
    pid: u32,
) -> Outcome<Payload> {
    let Report { mut verdict, usage: measures, attachments, .. } = report;
    if let Some(attachments) = attachments {
        attach(*attachments, order, &mut bulk, captured.get_or_insert_default());
    }
    if let Some(refusal) = measures.refusal.map(|refusal| describe_refusal(refusal, &order.limits)) {
        if let Err(Failure::Init(why)) = &mut verdict {
            *why += &format!(", after it {refusal}");
        }
        captured.get_or_insert_default().refusal = Some(refusal);
    }
    let usage = Usage {
        wall: Duration::from_nanos(measures.wall_nanos),
        cpu: Duration::from_nanos(measures.cpu_nanos),
        memory: measures.memory,
        memory_refused: measures.refusal.is_some(),
        fuel: order.spec.setup.settings.fuel.then_some(measures.fuel),
        ..Usage::default()
    };
    Outcome { result: result(order, verdict, bulk), usage, attempts: 0, worker_pid: Some(pid), captured }
}

fn result(order: &Order, verdict: Result<ResultKind, Failure>, bytes: Vec<u8>) -> Result<Payload, JobError> {
    let codec = match order.entry {
        Entry::Function(_, codec) | Entry::Fetch(codec) => codec,
        _ => Codec::Json,
    };
    let (kind, bytes) = match verdict.map_err(|failure| JobError::new(failure, &order.limits, &order.spec.name))? {
        _ if order.entry == Entry::Command => (ResultKind::Nothing, Vec::new()),
        // A function that set no result has returned `()`.
        ResultKind::Nothing => (ResultKind::Value, if codec == Codec::Json { b"null".to_vec() } else { Vec::new() }),
        kind => (kind, bytes),
    };
    Ok(Payload { kind, codec, bytes })
}

/// Takes the collected files and the profile off the end of `bulk`.
fn attach(attachments: Attachments, order: &Order, bulk: &mut Vec<u8>, captured: &mut Captured) {
    let mut rest = Bytes::from(std::mem::take(bulk));
    *bulk = rest.split_to(rest.len() - attachments.bulk_len() as usize).to_vec();
    captured.files = attachments.files.into_iter().map(|(path, len)| (path, rest.split_to(len as usize))).collect();
    captured.profile = rest;
    captured.unmatched = attachments.unmatched.iter().map(|&index| order.files_to_collect()[index].clone()).collect();
    captured.backtrace = escape_controls(&clip(attachments.backtrace.as_bytes()));
}
