//! A job, its limits and its outcome as data, with their JSON.

mod job;
mod job_line;
pub mod json;
pub mod limit_table;
mod outcome;
mod outcome_line;
#[cfg(feature = "schema")]
mod schema;
mod serde_json_messages;

pub use job::{Entry, JobInput, JobSpec, NoEntry, Pair, Target};
pub use job_line::{JobLine, LineModule};
pub use outcome::{Value, advise, after_init, check_record};
pub use outcome_line::{Details, Heading, LineOptions, push_line, push_value};
#[cfg(feature = "schema")]
pub use schema::{LanguageName, OutcomeLine};
pub use wexec_core::internals::{Captured, STATUSES, assemble, fail, input_too_large, script_name, weight};
pub use wexec_wire::message::described_layers;
pub use wexec_wire::text::{escape_line, escape_path};
