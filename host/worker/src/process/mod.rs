//! A child process from its start: [`entry`] takes it over and confines it. It is then a [`compiler`], or a worker that
//! [serves](serve) jobs.

mod compiler;
mod entry;
mod pipes;
mod serve;

pub use entry::take_over_if_worker;
