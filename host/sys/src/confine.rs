//! The second wall: what a child gives up before it touches a module.
//!
//! A child first calls [`detach`], and then [`raise`].

pub use crate::os::confine::{LAYERS, detach, limit_memory, raise};

/// One part of the wall.
#[derive(Clone, Copy)]
pub struct Layer {
    pub name: &'static str,
    /// What it does.
    pub purpose: &'static str,
    /// Why it may be missing.
    pub lack: &'static str,
}

/// What [`raise`] has found to be in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wall {
    /// A bit for each of [`LAYERS`], from the lowest on.
    pub layers: u8,
    /// The version of Landlock, if that is one of them.
    pub landlock: Option<u32>,
}

impl Wall {
    /// `are_on` is in the order of [`LAYERS`].
    pub(crate) fn of<const N: usize>(are_on: [bool; N]) -> Self {
        Self { layers: are_on.into_iter().rev().fold(0, |bits, is_on| bits << 1 | u8::from(is_on)), landlock: None }
    }
}
