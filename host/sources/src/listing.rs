//! Finds source files, for a build script.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Only files of these types are listed, so that what an editor or an interpreter leaves behind changes no hash.
const EXTENSIONS: [&str; 13] = ["c", "h", "in", "inc", "js", "json", "md", "patch", "py", "rs", "toml", "txt", "wat"];
/// How many hexadecimal digits of a hash are kept.
const HASH_DIGITS: usize = 16;

/// Source files, each under the relative path that it is known by.
#[derive(Debug, Default)]
pub struct Listing(BTreeMap<String, PathBuf>);

impl Listing {
    /// Adds the file or folder at `path` as `name`, and has cargo run the build script again when that changes. With
    /// an empty name, the contents of a folder go at the top.
    ///
    /// # Errors
    ///
    /// Fails if `path` is missing or cannot be read.
    pub fn with(mut self, path: impl AsRef<Path>, name: &str) -> io::Result<Self> {
        let path = path.as_ref();
        println!("cargo::rerun-if-changed={}", path.display());
        match fs::metadata(path).and_then(|_| self.add(path, name)) {
            Ok(()) => Ok(self),
            Err(error) => Err(io::Error::new(error.kind(), format!("cannot list `{}`: {error}", path.display()))),
        }
    }

    fn add(&mut self, path: &Path, name: &str) -> io::Result<()> {
        if path.is_dir() {
            for entry in fs::read_dir(path)? {
                let entry = entry?;
                let name = format!("{name}/{}", entry.file_name().to_string_lossy());
                self.add(&entry.path(), name.trim_start_matches('/'))?;
            }
        } else if path.is_file() && path.extension().is_some_and(|found| EXTENSIONS.iter().any(|it| found == *it)) {
            self.0.insert(name.to_owned(), path.to_owned());
        }
        Ok(())
    }

    /// Gives the crate a hash of the files' names and contents, as `env!(variable)`.
    ///
    /// # Errors
    ///
    /// Fails if a file cannot be read.
    pub fn set_hash(&self, variable: &str) -> io::Result<()> {
        let mut hasher = blake3::Hasher::new();
        for (name, path) in &self.0 {
            hasher.update(blake3::hash(name.as_bytes()).as_bytes());
            hasher.update(blake3::hash(&fs::read(path)?).as_bytes());
        }
        println!("cargo::rustc-env={variable}={}", &hasher.finalize().to_hex()[..HASH_DIGITS]);
        Ok(())
    }

    /// Gives the crate the files as a `&[File]`, which it gets with `include!(concat!(env!("OUT_DIR"), "/", name))`.
    ///
    /// # Errors
    ///
    /// Fails if the list cannot be written.
    pub fn carry(&self, name: &str) -> io::Result<()> {
        let mut entries = String::new();
        for (name, path) in &self.0 {
            entries += &format!("    ({name:?}, include_str!({:?})),\n", std::path::absolute(path)?);
        }
        fs::write(folder_in("OUT_DIR")?.join(name), format!("&[\n{entries}]\n"))
    }
}

/// The folder of `package`. That is either the crate being built, or a direct dependency whose build script tells it.
///
/// # Errors
///
/// Fails for any other package.
pub fn folder_of(package: &str) -> io::Result<PathBuf> {
    if env::var("CARGO_PKG_NAME").is_ok_and(|own| own == package) {
        folder_in("CARGO_MANIFEST_DIR")
    } else {
        folder_in(&format!("DEP_{}_FOLDER", package.to_uppercase().replace('-', "_")))
    }
}

fn folder_in(variable: &str) -> io::Result<PathBuf> {
    env::var_os(variable).map(PathBuf::from).ok_or_else(|| io::Error::other(format!("cargo did not set `{variable}`")))
}
