//! From jobs as their callers describe them to the supervisor's orders: one at a time, as a stream, or for a team.

mod draft;
mod ledger;
mod window;

pub(crate) use draft::Draft;
pub(crate) use ledger::{Ended, KeptResults, Ledger};
pub(crate) use window::Window;
