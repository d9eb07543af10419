//! The folder in which built engines are kept. Each has a name, and a folder of its own with its code and its images.

use super::cache::user_folder;
use super::loader::Input;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Raise it whenever the files in an engine's folder change their names.
const FORMAT: u32 = 1;
/// Only some engines have the last, which interpreters then start from.
const PARTS: [&str; 3] = ["code.wasm", "image", "snippets-image"];
/// The hash of each part on a line, so that the compile cache can be searched without reading them. A last line has the
/// hash of the sources that the engine was built from.
const DIGESTS: &str = "digests";

/// Where engines are kept.
#[derive(Clone, Debug)]
pub struct Engines(PathBuf);

/// Why an engine cannot be used.
pub(super) enum Unusable {
    Missing,
    /// It was built from other sources than this release has.
    Stale,
}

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

    /// The folder of the engine `name`, whether or not it is there.
    pub fn folder(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}-{FORMAT}"))
    }

    /// Whether the engine `name` is there, and was built from the sources of this release.
    pub fn is_current(&self, name: &str) -> bool {
        self.find(name, false).is_ok()
    }

    /// Writes the parts of an engine that this release has built into `folder`, which can then be renamed into its
    /// place. They are its code, its image, and perhaps an image for interpreters.
    pub fn write(folder: &Path, parts: &[&[u8]]) -> io::Result<()> {
        let mut digests = String::new();
        for (file, part) in PARTS.iter().zip(parts) {
            fs::write(folder.join(file), part)?;
            digests += &format!("{}\n", blake3::hash(part));
        }
        fs::write(folder.join(DIGESTS), format!("{digests}{}\n", wexec_engines::HASH))
    }

    /// Returns the code, and the image for scripts or the one for snippets.
    pub(super) fn find(&self, name: &str, is_for_snippets: bool) -> Result<[Input; 2], Unusable> {
        let folder = self.folder(name);
        let text = fs::read_to_string(folder.join(DIGESTS)).map_err(|_| Unusable::Missing)?;
        let lines: Vec<_> = text.lines().collect();
        let part = |index: usize| {
            let digest = lines.get(index).and_then(|line| blake3::Hash::from_hex(line).ok());
            digest.map(|digest| Input::Engine { path: folder.join(PARTS[index]), digest }).ok_or(Unusable::Missing)
        };
        let parts = [part(0)?, part(if is_for_snippets && lines.len() > PARTS.len() { 2 } else { 1 })?];
        if lines.last() == Some(&wexec_engines::HASH) { Ok(parts) } else { Err(Unusable::Stale) }
    }
}
