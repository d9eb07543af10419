//! Lists and hashes the engines' sources.

use wexec_sources::{Listing, folder_of};

/// What the engines' own workspace takes from this folder.
const WORKSPACE: [&str; 8] =
    [".cargo", "Cargo.lock.in", "Cargo.toml.in", "cpython", "javascript", "linker", "python", "science"];

fn main() -> std::io::Result<()> {
    let (own, abi) = (folder_of("wexec-engines")?, folder_of("wexec-engine-abi")?);
    let mut sources = Listing::default();
    for name in WORKSPACE {
        sources = sources.with(own.join(name), name)?;
    }
    for name in ["Cargo.toml.in", "src"] {
        sources = sources.with(abi.join(name), &format!("abi/{name}"))?;
    }
    sources.set_hash("WEXEC_ENGINES_HASH")?;
    sources.carry("sources.rs")?;
    Listing::default().with(own.join("licenses"), "")?.carry("licenses.rs")
}
