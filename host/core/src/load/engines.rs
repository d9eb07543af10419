//! The folder in which built engines are kept. Each has a folder of its own, with its code and its image.

use super::cache::user_folder;
use super::loader::Input;
use crate::spec::Language;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Raise it whenever an engine that was built before would not run.
const FORMAT: u32 = 1;
const PARTS: [&str; 2] = ["code.wasm", "image"];
/// The hash of each part on a line, so that the compile cache can be searched without reading them.
const DIGESTS: &str = "digests";

/// Where engines are kept.
#[derive(Clone, Debug)]
pub struct Engines(PathBuf);

impl Engines {
    /// Those in the folder `path`.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self(std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().to_owned()))
    }

    /// Those at `$WEXEC_ENGINE_DIR`, or else in `wexec/engines` under `$XDG_DATA_HOME` or `$HOME/.local/share`.
    pub fn from_env() -> Option<Self> {
        user_folder("WEXEC_ENGINE_DIR", "XDG_DATA_HOME", ".local/share", "wexec/engines").map(Self::new)
    }

    /// The folder of them all.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The folder of one, whether or not it is there.
    pub fn folder(&self, language: Language) -> PathBuf {
        self.0.join(format!("{}-{FORMAT}", language.id()))
    }

    /// Writes the parts of an engine into `folder`, which can then be renamed into its place.
    pub fn write(folder: &Path, code: &[u8], image: &[u8]) -> io::Result<()> {
        fs::write(folder.join(PARTS[0]), code)?;
        fs::write(folder.join(PARTS[1]), image)?;
        fs::write(folder.join(DIGESTS), format!("{}\n{}\n", blake3::hash(code), blake3::hash(image)))
    }

    /// Returns the code and the image.
    pub(super) fn find(&self, language: Language) -> Option<[Input; 2]> {
        let folder = self.folder(language);
        let text = fs::read_to_string(folder.join(DIGESTS)).ok()?;
        let mut digests = text.lines().map(|line| blake3::Hash::from_hex(line).ok());
        let mut part = |name| Some(Input::Engine { path: folder.join(name), digest: digests.next()?? });
        Some([part(PARTS[0])?, part(PARTS[1])?])
    }
}
