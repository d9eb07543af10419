//! What is done to a module before it runs, and the settings that it is compiled and run with.

pub(crate) mod config;
pub(crate) mod error_texts;
#[cfg(test)]
pub(crate) mod generated;
pub(crate) mod instrument;
pub(crate) mod linear_stack;
pub(crate) mod lines;
pub(crate) mod outline;
mod segments;
