//! The data of the API: limits, values, outcomes and errors.

mod error;
mod limits;
mod outcome;
mod quota;
mod remedy;
mod script;
mod shallow;
mod step;
mod value;

pub use error::{Interrupted, JobError, LoadError, PoolError, input_too_large};
pub use limits::{LIMITS, Limit, LimitInfo, Limits, Unit};
pub use outcome::{Captured, Outcome, STATUSES, Status, Usage, weight};
pub use quota::Quota;
pub use script::{Language, Snippet};
pub use step::Step;
pub use value::{Bytes, Exited, Input, Output, Payload, RawJson};

pub(crate) use error::{BoxError, describe_refusal};
pub(crate) use limits::{MAX_STACK, framed, max_saved_body};
pub(crate) use wexec_wire::text::{escape_line, escape_path};
