//! What an embedder has granted to a plugin, before it is checked.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// The network of one plugin. It has no `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub struct Settings {
    /// The hosts that requests may go to.
    pub hosts: Vec<String>,
    /// The value and the hosts of each secret, by its name.
    pub secrets: BTreeMap<String, (String, Vec<String>)>,
    /// PEM files with authorities to trust, besides those of the system.
    pub authorities: Vec<PathBuf>,
    /// The URL of a proxy, or `env` for those that the environment names.
    pub proxy: Option<String>,
}

impl Settings {
    /// Whether checking them reads a file, and so may block.
    pub fn names_files(&self) -> bool {
        !self.authorities.is_empty()
    }

    /// The name of each secret, and what a guest has in place of its value.
    pub fn placeholders(&self) -> impl Iterator<Item = (&String, String)> {
        self.secrets.keys().map(|name| (name, placeholder(name)))
    }
}

/// It follows from the name alone, so a snapshot stays good when the value changes. No encoding of URLs or JSON changes
/// it, and since a name has no `-`, none is the start of another.
pub(crate) fn placeholder(name: &str) -> String {
    format!("wexec-secret-{name}-placeholder")
}
