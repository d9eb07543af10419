//! What passes between the host and an interpreter in a session.
//!
//! The input of [`Task::RunStep`](crate::Task::RunStep) is a JSON object with the `snippet`, and with the host `functions` as
//! the text of a JSON array. Each function has a `name`, a `signature`, a `doc`, `is_async`, and a `version` that is new when
//! the function is. The result is `null` or an object, which may have the `display` of the last value, and the `value`.
//!
//! The values of a step are always rich, as `docs/agents.md` specifies.

/// In a step, the error of a host function may be this byte and a JSON object, in place of a text.
///
/// The object has `stop`, if the step is to end. Otherwise it has the error's `text`, the built-in `class` of Python that is
/// nearest to it and its `message`. It may also have its `args`, and the name of its `own_class`.
pub const STRUCTURED_ERROR: u8 = 0;

/// How many calls that overlap a job may have open.
pub const MAX_OVERLAPPING_CALLS: usize = 64;
