//! How far ahead a run may send its jobs. A cluster follows the same rule as the streams of a pool.

pub use wexec_core::internals::{Admission, Bounds};
