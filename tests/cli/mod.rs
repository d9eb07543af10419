//! The command line.

mod batch;
mod compression;
mod debugging;
mod map;
mod operations;
mod records;
mod redo;
mod results;
mod resume;
mod run;
#[cfg(unix)]
mod streams;
mod tables;
mod tooling;
