//! The thread that reads records and sends their jobs.

use super::executor::Intake;
use super::progress::Bar;
use super::start::Pending;
use super::ticket::{Request, Ticket};
use crate::exit::Failure;
use crate::input::{Format, Record};
use bytes::Bytes;
use std::sync::{Arc, mpsc};
use wexec_front::spec::{JobSpec, json};

pub(super) struct Feed<R> {
    pub(super) intake: Intake,
    pub(super) read: R,
    pub(super) max_len: u64,
    /// That of `--id`.
    pub(super) pointer: Option<String>,
    pub(super) bar: Option<Arc<Bar>>,
}

pub(super) enum End {
    Exhausted {
        /// How many jobs were sent.
        sent: u64,
        /// Whether `--id` found something in a record, or had none to look in.
        has_found_id: bool,
    },
    Refused,
    Failed(String),
}

impl<R: FnMut(&Record, &Bytes) -> Request + Send + 'static> Feed<R> {
    /// The thread is never joined: it may be blocked on stdin when the run ends.
    pub(super) fn start(mut self, pending: Pending) -> Result<mpsc::Receiver<End>, Failure> {
        let (ended, end) = mpsc::channel();
        std::thread::Builder::new().spawn(move || ended.send(self.send_all(pending))).map_err(Failure::no_thread)?;
        Ok(end)
    }

    fn send_all(&mut self, pending: Pending) -> End {
        let (mut sent, mut has_found_id) = (0, false);
        for record in pending {
            let record = match record {
                Ok(record) => record,
                Err(why) => return End::Failed(why),
            };
            let (origin, contents) = (&record.place.origin, record.contents(self.max_len));
            let pointed = self.pointer.as_ref().and_then(|pointer| json::point(contents.as_ref().ok()?, pointer));
            let pointed = pointed.map(|id| id.get().into());
            has_found_id |= pointed.is_some();
            let Request { job, id, module } = match contents {
                Ok(contents) => (self.read)(&record, contents),
                Err(error) => Request { job: Err(error), id: None, module: None },
            };
            let path = || serde_json::to_string(origin.file.as_ref().filter(|_| origin.format == Format::File)?).ok();
            let id: Option<Box<str>> = pointed.or(id).or_else(|| path().map(Into::into));

            let (index, line, file) = (record.index, record.place.line, origin.file.as_deref());
            let job = job.map(|job| JobSpec { index, ..job });
            let id_text = id.as_deref().map(tracing::field::display);
            let _in_log_records = tracing::debug_span!("record", index, line, file, id = id_text).entered();
            if let Some(bar) = &self.bar {
                bar.sent(&record.place);
            }
            if !self.intake.send(Ticket { record, id, module }, job) {
                return End::Refused;
            }
            sent += 1;
        }
        End::Exhausted { sent, has_found_id: has_found_id || sent == 0 }
    }
}
