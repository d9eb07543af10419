//! The folder of `--modules`. A request names a file in it, and never a path.

use super::refusal::{Cause, Refusal};
use crate::settings::Error;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use wexec_core::LoadError;
use wexec_front::bindings::lock;
use wexec_front::registry::{Module, ModuleFiles};
use wexec_front::spec::escape_line;

/// Other files of the folder are not served. A name with no extension is tried with each.
const EXTENSIONS: [&str; 9] = ["wasm", "wat", "py", "js", "mjs", "cjs", "ts", "mts", "cts"];

pub(crate) struct Modules {
    folder: Option<PathBuf>,
    files: Mutex<ModuleFiles>,
}

fn is_module(name: &str) -> bool {
    let is_plain = !name.starts_with('.') && !name.contains(['/', '\\', ':', '\0']);
    is_plain && Path::new(name).extension().is_some_and(|found| EXTENSIONS.iter().any(|it| found == *it))
}

impl Modules {
    pub(super) fn new(folder: Option<PathBuf>) -> Result<Self, Error> {
        if let Some(folder) = &folder {
            let cannot = |error| Error::Usage(format!("cannot read `--modules {}`: {error}", folder.display()));
            folder.read_dir().map_err(cannot)?;
        }
        Ok(Self { folder, files: Mutex::default() })
    }

    /// In order.
    pub(crate) fn names(&self) -> Vec<String> {
        let entries = self.folder.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
        let mut names: Vec<_> =
            entries.flat_map(|it| it.file_name().into_string()).filter(|it| is_module(it)).collect();
        names.sort();
        names
    }

    /// Also returns the name of its file.
    pub(super) fn get(&self, name: &str, limit: u64, tenant: Option<&str>) -> Result<(String, Module), Refusal> {
        let Some(folder) = &self.folder else {
            return Err(Cause::NotFound.because("the server has no `--modules`; send `source` or `module_base64`"));
        };
        let mut files = [name.to_owned()].into_iter().chain(EXTENSIONS.iter().map(|it| format!("{name}.{it}")));
        let Some(file) = files.find(|file| is_module(file) && folder.join(file).is_file()) else {
            let (name, names) = (escape_line(name), self.names().join(", "));
            return Err(Cause::NotFound.because(format!("there is no module `{name:.200}`; there are: {names:.2000}")));
        };
        match lock(&self.files).get(&folder.join(&file), limit, tenant) {
            Ok(module) => Ok((file, module)),
            // These errors have the path.
            Err(LoadError::TooLarge { .. }) => Err(Cause::TooLarge.because(format!("`{file}` is above `max_module`"))),
            Err(error) => {
                tracing::warn!("{error}");
                Err(Cause::Unavailable.because(format!("`{file}` cannot be read; the server's log says why")))
            }
        }
    }
}
