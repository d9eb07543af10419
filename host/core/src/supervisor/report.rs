//! Turns the report of a worker, once it has been checked, into an outcome.

use super::order::Order;
use crate::spec::{Captured, JobError, Outcome, Payload, Usage, describe_refusal};
use bytes::Bytes;
use std::time::Duration;
use wexec_wire::message::{Codec, Entry, Failure, Report, ResultKind};

/// `captured` has what the job printed.
pub(super) fn outcome(
    order: &Order,
    report: Report,
    mut bulk: Vec<u8>,
    mut captured: Option<Box<Captured>>,
    pid: u32,
) -> Outcome<Payload> {
    let Report { mut verdict, usage: measures, collected, .. } = report;
    if collected.iter().any(Option::is_some) {
        captured.get_or_insert_default().files = split_files(order.files_to_collect(), &collected, &mut bulk);
    }
    if let Some(refusal) = measures.refusal.map(|refusal| describe_refusal(refusal, &order.limits)) {
        if let Err(Failure::Init(why)) = &mut verdict {
            *why += &format!(", after it {refusal}");
        }
        captured.get_or_insert_default().refusal = Some(refusal);
    }
    let usage = Usage {
        queued: Duration::ZERO,
        wall: Duration::from_nanos(measures.wall_nanos),
        cpu: Duration::from_nanos(measures.cpu_nanos),
        memory: measures.memory,
        memory_refused: measures.refusal.is_some(),
        fuel: order.spec.setup.settings.fuel.then_some(measures.fuel),
    };
    Outcome { result: result(order, verdict, bulk), usage, attempts: 0, worker_pid: Some(pid), captured }
}

fn result(order: &Order, verdict: Result<ResultKind, Failure>, bytes: Vec<u8>) -> Result<Payload, JobError> {
    let codec = match order.entry {
        Entry::Function(_, codec) | Entry::Fetch(codec) => codec,
        Entry::Command | Entry::Snapshot | Entry::Instantiate | Entry::Describe => Codec::Json,
    };
    let (kind, bytes) = match verdict.map_err(|failure| JobError::new(failure, &order.limits, &order.spec.name))? {
        _ if order.entry == Entry::Command => (ResultKind::Nothing, Vec::new()),
        // A function that set no result has returned `()`.
        ResultKind::Nothing => (ResultKind::Value, if codec == Codec::Json { b"null".to_vec() } else { Vec::new() }),
        kind => (kind, bytes),
    };
    Ok(Payload { kind, codec, bytes })
}

/// Takes the collected files off the end of `bulk`.
fn split_files(paths: &[String], lengths: &[Option<u64>], bulk: &mut Vec<u8>) -> Vec<(String, Bytes)> {
    let mut files = Bytes::from(std::mem::take(bulk));
    let result_len = files.len() - lengths.iter().flatten().sum::<u64>() as usize;
    *bulk = files.split_to(result_len).to_vec();
    paths.iter().zip(lengths).filter_map(|(path, len)| Some((path.clone(), files.split_to((*len)? as usize)))).collect()
}
