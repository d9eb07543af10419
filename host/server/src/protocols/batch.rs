//! `POST /v1/batch`: a stream of batch lines in, and one of their outcomes out, in the same order.

use super::jobs::{id_in, line_of, run_record};
use crate::http::{App, Caller, Context, Frames, with_type};
use crate::service::{Cause, Held, Refusal, Tenant};
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header;
use axum::response::Response;
use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, stream};
use std::convert::Infallible;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;
use wexec_core::JobError;
use wexec_front::spec::Heading;

/// How many jobs of one batch are in hand, for each worker.
const JOBS_PER_WORKER: usize = 4;
/// What a line takes beside its bytes.
const LINE_COST: usize = 128;

struct Line {
    /// From 1.
    number: u64,
    /// After a refusal, nothing more is read.
    record: Result<(Bytes, Held, OwnedSemaphorePermit), Refusal>,
}

pub(super) async fn run(State(app): State<App>, Caller(tenant): Caller, request: Request) -> Result<Response, Refusal> {
    // Later lines wait for their places.
    drop(tenant.take_place()?);
    let waits_to_send = request.headers().contains_key(header::EXPECT);
    let mut frames = Frames::new(request.into_body(), app.client_timeout);
    // hyper only tells such a client to go on if the body is read before the response starts.
    let first = if waits_to_send { frames.next().await? } else { None };
    let (sender, mut lines) = mpsc::unbounded_channel();
    let reader = Reader { app: app.clone(), tenant: tenant.clone(), lines: sender, number: 0 };
    let reader = AbortOnDropHandle::new(tokio::spawn(reader.read(first, frames)));
    let pool = app.service.settings.registry.pool();
    let window = JOBS_PER_WORKER * pool.workers() + pool.max_waiting();
    let lines = stream::poll_fn(move |context| (&reader, lines.poll_recv(context)).1).enumerate();
    // Each is a task, so that a client which does not read holds up no load that others share.
    let start =
        move |(index, line)| AbortOnDropHandle::new(tokio::spawn(answer(app.clone(), tenant.clone(), index, line)));
    let outcomes = lines.map(start).buffered(window).map(|line| Ok::<_, Infallible>(line.unwrap_or_default()));
    Ok(with_type("application/x-ndjson", Body::from_stream(outcomes)))
}

async fn answer(app: App, tenant: Arc<Tenant>, index: usize, Line { number, record }: Line) -> Vec<u8> {
    let outcome = match &record {
        Ok((record, ..)) => run_record(&app, &tenant, &tenant.wait_for_place().await, record, number).await,
        Err(refusal) => Err(Cause::InvalidRequest.because(format!("{}; no later line was read", refusal.message))),
    };
    let id = record.as_ref().ok().and_then(|(record, ..)| id_in(record));
    let outcome = outcome.unwrap_or_else(|refusal| JobError::InvalidInput(refusal.message).into());
    line_of(&outcome, Heading { index: Some(index as u64), id, line: Some(number), ..Heading::default() })
}

/// Reads up to `--max-body` ahead, since many clients send all before they read anything.
struct Reader {
    app: App,
    tenant: Arc<Tenant>,
    lines: mpsc::UnboundedSender<Line>,
    number: u64,
}

impl Reader {
    async fn read(mut self, first: Option<Bytes>, frames: Frames) {
        let draining = self.app.service.draining.clone();
        let result = draining.run_until_cancelled(self.split(first, frames)).await;
        if let Err(refusal) = result.unwrap_or_else(|| Err(Cause::Unavailable.because("the server is stopping"))) {
            let _ = self.lines.send(Line { number: self.number + 1, record: Err(refusal) });
        }
    }

    async fn split(&mut self, mut first: Option<Bytes>, mut frames: Frames) -> Result<(), Refusal> {
        let ahead = Arc::new(Semaphore::new(self.app.max_body + LINE_COST));
        let (mut line, mut held) = (BytesMut::new(), Vec::new());
        while let Some(frame) = if first.is_some() { first.take() } else { frames.next().await? } {
            for part in frame.split_inclusive(|&byte| byte == b'\n') {
                if line.len() + part.len() > self.app.max_body {
                    return Err(self.app.too_large("the line"));
                }
                line.extend_from_slice(part);
                if part.ends_with(b"\n") {
                    held.clear();
                    self.send(std::mem::take(&mut line).freeze(), &ahead).await;
                    frames.renew();
                } else {
                    held.push(self.tenant.hold(part.len())?);
                }
            }
        }
        held.clear();
        self.send(line.freeze(), &ahead).await;
        Ok(())
    }

    async fn send(&mut self, line: Bytes, ahead: &Arc<Semaphore>) {
        let line = Context::without_bom(&line);
        if !line.trim_ascii().is_empty() {
            let cost = line.len() + LINE_COST;
            let room = ahead.clone().acquire_many_owned(cost as u32).await.expect("it is never closed");
            let record = Ok((line, self.tenant.wait_to_hold(cost).await, room));
            let _ = self.lines.send(Line { number: self.number + 1, record });
        }
        self.number += 1;
    }
}
