//! What a child says of the wall around it.

use serde::{Deserialize, Serialize};
use wexec_sys::confine::{LAYERS, Layer, Wall};

/// The layers that stand around a worker on this machine, as `Pool::confinement` tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Confinement {
    /// The version of the Landlock ABI that keeps it from files outside its grants, if the kernel has Landlock.
    pub landlock: Option<u32>,
    /// Whether a seccomp filter limits its system calls.
    pub seccomp: bool,
    /// Whether it resets memory with `PAGEMAP_SCAN` (Linux 6.7). This only affects speed.
    pub pagemap_scan: bool,
    /// As in [`Wall`].
    layers: u8,
}

impl Confinement {
    #[doc(hidden)]
    pub fn new(Wall { layers, landlock }: Wall, pagemap_scan: bool) -> Self {
        let found = Self { landlock, seccomp: false, pagemap_scan, layers };
        Self { seccomp: found.layers().any(|layer| layer == ("seccomp", true)), ..found }
    }

    /// The name of each layer that wexec uses on this operating system, and whether it is on.
    pub fn layers(&self) -> impl Iterator<Item = (&'static str, bool)> + use<> {
        described_layers(*self).map(|(layer, is_on)| (layer.name, is_on))
    }
}

/// Each layer, and whether it is on.
pub fn described_layers(confinement: Confinement) -> impl Iterator<Item = (&'static Layer, bool)> {
    LAYERS.iter().enumerate().map(move |(bit, layer)| (layer, confinement.layers >> bit & 1 == 1))
}

/// Names the layers that are off, each with a reason, if any is.
pub fn missing_layers(confinement: Confinement) -> Option<String> {
    let missing = described_layers(confinement).filter(|(_, is_on)| !is_on);
    let named: Vec<_> = missing.map(|(layer, _)| format!("{} ({})", layer.name, layer.lack)).collect();
    (!named.is_empty()).then(|| named.join(" and "))
}
