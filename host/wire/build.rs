//! Sets `WEXEC_SOURCE_HASH` to a hash of the crate's sources. `wexec-wire` and `wexec-worker` share this file.

use std::path::Path;
use std::{fs, io};

fn hash(folder: &Path, hasher: &mut blake3::Hasher) -> io::Result<()> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        if path.is_dir() {
            hash(&path, hasher)?;
        } else if path.extension().is_some_and(|extension| extension == "rs" || extension == "wat") {
            hasher.update(blake3::hash(&fs::read(path)?).as_bytes());
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut hasher = blake3::Hasher::new();
    hash(Path::new("src"), &mut hasher)?;
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=WEXEC_SOURCE_HASH={}", &hasher.finalize().to_hex()[..16]);
    Ok(())
}
