//! The names of what is in the folders of `--packages`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(crate) struct Packages {
    pub(crate) python: BTreeSet<String>,
    pub(crate) javascript: BTreeSet<String>,
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    folder.read_dir().into_iter().flatten().flatten().flat_map(|entry| entry.file_name().into_string())
}

pub(super) fn find(folders: &[PathBuf]) -> Packages {
    let mut packages = Packages::default();
    for folder in folders {
        let distribution = |name: String| Some(name.strip_suffix(".dist-info")?.split('-').next()?.to_lowercase());
        packages.python.extend(names_in(folder).filter_map(distribution));
        let modules = folder.join("node_modules");
        for name in names_in(&modules).filter(|name| !name.starts_with('.')) {
            if name.starts_with('@') {
                packages.javascript.extend(names_in(&modules.join(&name)).map(|own| format!("{name}/{own}")));
            } else {
                packages.javascript.insert(name);
            }
        }
    }
    packages
}
