//! Picks the back end, and sets `WEXEC_SOURCE_HASH` to a hash of the crate's sources.

use std::env;

fn main() -> std::io::Result<()> {
    // Unlike `RUSTFLAGS`, a variable does not have wasmtime built again.
    println!("cargo::rerun-if-env-changed=WEXEC_POSIX");
    let back_end = match env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux") if env::var_os("WEXEC_POSIX").is_none() => "linux",
        Ok("linux" | "macos") => "posix",
        Ok("windows") => "windows",
        _ => return Err(std::io::Error::other("wexec runs only on Linux, macOS and Windows")),
    };
    println!(r#"cargo::rustc-check-cfg=cfg(back_end, values("linux", "posix", "windows"))"#);
    println!(r#"cargo::rustc-cfg=back_end="{back_end}""#);
    println!("cargo::rustc-env=WEXEC_BACK_END={back_end}");
    wexec_sources::Listing::default().with("src", "src")?.set_hash("WEXEC_SOURCE_HASH")
}
