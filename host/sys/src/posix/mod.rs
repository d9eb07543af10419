//! macOS, with only what POSIX has. So all of it can be built and tested on Linux too.

pub mod artifact;
pub mod child;
pub mod clock;
pub mod confine;
pub mod folder;
pub mod memory;
pub mod pages;
pub mod poll;
pub mod process;
pub mod shared;

pub use crate::portable::{Affinity, Doorbell, SharedDoorbell};
pub use crate::unix::{ends, file, signals, stdio};
