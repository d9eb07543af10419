//! Sets `WEXEC_SOURCE_HASH` to a hash of the crate's sources.

fn main() -> std::io::Result<()> {
    wexec_sources::Listing::default().with("src", "src")?.set_hash("WEXEC_SOURCE_HASH")
}
