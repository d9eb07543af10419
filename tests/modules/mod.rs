//! Each kind of module, and what it sees of the world.

pub mod abi;
mod collect;
mod components;
mod descriptors;
mod extism;
mod init;
mod programs;
mod rollback;
mod stdin;
mod toolchains;
mod values;
mod wasi;
