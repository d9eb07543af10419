//! All that runs in a child process of wexec. This is the only crate that names wasmtime.
//!
//! It has no interface: linking it makes a program its own worker. `entry` takes the process over before `main` and
//! confines it. It is then a compiler (`compiler`), or a worker that takes frames (`serve`), maps artifacts (`plugin`)
//! and runs one job at a time (`job`). All that differs between kinds of module is in `guests`. A job reaches the world
//! through `abi` and `wasi`, and both of those through the `link` to the host.

mod abi;
mod backtrace;
mod checkpoint;
mod collect;
mod compiler;
mod engine;
mod entry;
mod guest;
mod guests;
mod image;
mod imports;
mod instrument;
mod job;
mod linear_stack;
mod lines;
mod link;
mod outgoing;
mod outline;
mod plugin;
mod profile;
mod reset;
mod scratch;
mod segments;
mod serve;
mod ticker;
mod toolchains;
mod verdict;
mod wasi;

pub use engine::wasmtime_version;
