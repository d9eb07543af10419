//! Tells this crate's folder to the build script that puts its sources into the `wexec` binary.

fn main() {
    let folder = std::env::var("CARGO_MANIFEST_DIR").expect("cargo names the crate's folder");
    println!("cargo::metadata=folder={folder}");
    // With an absolute path here, cargo runs this again when the folder has moved.
    println!("cargo::rerun-if-changed={folder}/build.rs");
}
