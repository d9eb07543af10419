//! The folder in which built engines are kept. Each has a name, and a folder of its own with its code and its images.

use super::cache::user_folder;
use super::loader::Input;
use crate::spec::Bytes;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Raise it whenever the files in an engine's folder change their names.
const FORMAT: u32 = 1;
const CODE: &str = "code.wasm";
/// The hash and the name of each file on a line, so that the compile cache can be searched without reading them. A last line
/// has the hash of the sources that the engine was built from.
const DIGESTS: &str = "digests";

/// A state in which an engine's interpreter has started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Image {
    /// It is small, since the snapshot of each top level has all of it. It stands in for another that an engine lacks.
    Base,
    /// It also has what interpreters and sessions need.
    Snippets,
    /// It also has what most programs import.
    Programs,
}

impl Image {
    /// The one from which the top level of a script with this source starts. An interpreter has no source.
    pub(super) fn for_top_level<T>(source: Option<T>) -> Self {
        source.map_or(Self::Snippets, |_| Self::Base)
    }

    fn file(self) -> &'static str {
        match self {
            Self::Base => "image",
            Self::Snippets => "snippets-image",
            Self::Programs => "programs-image",
        }
    }
}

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

    /// Those at `$WEXEC_ENGINE_DIR`, or else in `wexec/engines` under `$XDG_DATA_HOME`, `$HOME/.local/share` or
    /// `%LOCALAPPDATA%`.
    pub fn from_env() -> Option<Self> {
        user_folder("WEXEC_ENGINE_DIR", wexec_sys::file::Keeping::Engines).map(Self::new)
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
        self.find(name, Image::Base).is_ok()
    }

    /// Writes an engine that this release has built into `folder`, which can then be renamed into its place.
    pub fn write(folder: &Path, code: &[u8], images: &[(Image, Bytes)]) -> io::Result<()> {
        let mut digests = String::new();
        for (file, part) in [(CODE, code)].into_iter().chain(images.iter().map(|(it, bytes)| (it.file(), &bytes[..]))) {
            fs::write(folder.join(file), part)?;
            digests += &format!("{} {file}\n", blake3::hash(part));
        }
        fs::write(folder.join(DIGESTS), format!("{digests}{}\n", wexec_engines::HASH))
    }

    /// Returns the code and an image.
    pub(super) fn find(&self, name: &str, image: Image) -> Result<[Input; 2], Unusable> {
        let folder = self.folder(name);
        let text = fs::read_to_string(folder.join(DIGESTS)).map_err(|_| Unusable::Missing)?;
        if text.lines().last() != Some(wexec_engines::HASH) {
            return Err(Unusable::Stale);
        }
        let part = |file: &str| {
            let (digest, _) = text.lines().filter_map(|line| line.split_once(' ')).find(|&(_, name)| name == file)?;
            Some(Input::Engine { path: folder.join(file), digest: blake3::Hash::from_hex(digest).ok()? })
        };
        let image = part(image.file()).or_else(|| part(Image::Base.file()));
        part(CODE).zip(image).map(Into::into).ok_or(Unusable::Missing)
    }
}
