//! Jobs as the embedder sees them: describing one, its handle, and streams of many.

mod builder;
mod handle;
mod map;
mod stream;
mod window;

pub use builder::{Command, JobBuilder};
pub use handle::{Canceller, Job};
pub use map::Map;
pub(crate) use stream::stream;
pub use stream::{Jobs, Outcomes};
