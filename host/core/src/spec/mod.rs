//! A job, its limits and its outcome as data, with their JSON.

mod error;
mod job;
mod job_line;
pub mod json;
pub mod limit_table;
mod limits;
mod outcome;
mod outcome_line;
mod quota;
mod remedy;
mod script;
mod value;

pub use error::{Interrupted, JobError, LoadError, PoolError};
pub use job::{Entry, JobInput, JobSpec, NoEntry, Pair, Target};
pub use job_line::{JobLine, LineModule};
pub use limits::{Limit, Limits};
pub use outcome::{Captured, Outcome, STATUSES, Status, Usage, advise, assemble, fail, weight};
pub use outcome_line::{Details, Heading, LineOptions, Value, after_init, check_record, push_line, push_value};
pub use quota::Quota;
pub use script::{Language, Snippet};
pub use value::{Bytes, Exited, Input, Output, Payload, RawJson};
pub use wexec_wire::text::{escape_line, escape_path};

pub use error::input_too_large;
pub(crate) use error::{BoxError, COMPILER_FAILED, describe_refusal};
pub(crate) use limits::{MAX_STACK, framed};
