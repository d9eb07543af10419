//! Windows 10 and later.

pub mod artifact;
pub mod child;
pub mod clock;
pub mod confine;
pub mod file;
pub mod folder;
mod ipc;
pub mod memory;
pub mod process;
mod security;
pub mod signals;
pub mod stdio;
mod win32;

pub use crate::portable::{Affinity, Doorbell, SharedDoorbell};
pub use ipc::{ends, pages, poll, shared};
