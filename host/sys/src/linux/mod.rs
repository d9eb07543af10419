//! Linux, from version 5.4.

pub mod artifact;
pub mod child;
pub mod clock;
pub mod confine;
mod cores;
pub mod folder;
pub mod memory;
pub mod pages;
pub mod poll;
pub mod process;
pub mod shared;

pub use crate::unix::{ends, file, signals, stdio};
pub use cores::Affinity;
pub use shared::{Doorbell, Doorbell as SharedDoorbell};
