//! Compiles the Rust samples in the manual, as doctests.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/agents.md")]
#[doc = include_str!("../docs/embedding.md")]
#[doc = include_str!("../docs/extism.md")]
#[doc = include_str!("../docs/plugins.md")]
#[doc = include_str!("../docs/scripts.md")]
#[doc = include_str!("../docs/teams.md")]
#[doc = include_str!("../docs/tenants.md")]
mod samples {}
