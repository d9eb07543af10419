//! From jobs as their callers describe them to the supervisor's orders: one at a time, as a stream, or for a team.

mod draft;
mod feed;
mod ledger;
mod unsent;
mod window;

pub(crate) use draft::Draft;
pub use feed::Feed;
pub(crate) use ledger::{Ended, KeptResults, Ledger};
pub(crate) use unsent::Unsent;
pub(crate) use window::Window;
