//! The side that runs jobs: a machine that pulls chunks, and stores their outcomes.

mod load;
mod service;
mod state;
mod work;

pub use service::Server;
pub use state::Serving;
