//! What joins a host and its children: pipes, shared memory, and waiting for them.

pub mod ends;
pub mod pages;
mod pipe;
pub mod poll;
pub mod shared;
