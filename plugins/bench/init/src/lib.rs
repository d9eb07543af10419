//! The benchmark's guest, with an `init` that does nothing.

#[path = "../../ours/src/lib.rs"]
mod ours;

#[wexec_guest::init]
fn start() {}
