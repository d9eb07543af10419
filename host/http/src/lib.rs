//! Makes the HTTP requests of guests, in the host process. This crate is internal, and any release may change it.
//!
//! A pool has one [`Client`]. That turns the [`Settings`] of a plugin into an [`Access`], through which its jobs make
//! requests, each on its own [`Account`]. The `policy` decides what may be sent, and does no input or output.
//! `docs/network.md` has the rules.

// Imports run down this list, which a test checks.
mod access;

mod exchange;

mod transport;

mod policy;

mod account;

mod settings;

pub use access::{Access, Client, Reply};
pub use account::{Account, Allowance, Traffic};
pub use policy::HostPattern;
pub use settings::Settings;

/// Runs a property test on the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::prelude::ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x77_6578_6563);
    proptest::prelude::ProptestConfig { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
