//! Modules on the command line: reading one, loading one, and choosing what to run in it.

use crate::exit::Failure;
use crate::flags::Sandbox;
use crate::terminal;
use crate::verdict::Printed;
use bytes::Bytes;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use wexec::{InputKind, JobError, LoadError, ModuleInfo, Plugin, PluginBuilder};

/// The bytes of a module, and their hash.
#[derive(Clone)]
pub(crate) struct Contents {
    pub(crate) bytes: Bytes,
    pub(crate) digest: blake3::Hash,
}

impl Contents {
    pub(crate) fn new(bytes: Bytes) -> Self {
        Self { digest: blake3::hash(&bytes), bytes }
    }

    pub(crate) fn read(path: &Path, limit: u64) -> Result<Self, LoadError> {
        let (module, mut bytes) = (display(path), Vec::new());
        match File::open(path).and_then(|file| file.take(limit.saturating_add(1)).read_to_end(&mut bytes)) {
            Ok(len) if len as u64 <= limit => Ok(Self::new(bytes.into())),
            Ok(_) => Err(LoadError::TooLarge { module, limit }),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err(LoadError::NotFound { module }),
            Err(error) => Err(LoadError::Invalid { module, reason: format!("{error}; name a `.wasm` or `.wat` file") }),
        }
    }
}

/// A path as it goes in a message.
pub(crate) fn display(path: &Path) -> String {
    path.to_string_lossy()
        .chars()
        .flat_map(|c| if c.is_control() { c.escape_default().collect() } else { vec![c] })
        .collect()
}

/// Also returns what its `init` printed.
pub(crate) fn load(plugin: PluginBuilder, path: &Path, sandbox: &Sandbox) -> (Result<Plugin, JobError>, Printed) {
    let outcome = compiling(path, || sandbox.apply(plugin).load_outcome());
    let printed = Printed::by(&outcome, usize::MAX);
    (outcome.into_result(), printed)
}

pub(crate) fn compiling<T>(path: &Path, work: impl FnOnce() -> T) -> T {
    terminal::with_spinner(format!("compiling {}", display(path)), work)
}

/// What a job runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Entry<'a> {
    Command,
    Function(&'a str, InputKind),
}

pub(crate) enum NoEntry {
    Missing(LoadError),
    /// Lists the functions to choose from.
    Ambiguous(String),
}

impl<'a> Entry<'a> {
    /// Without a name, it is the module's `_start` or its only function.
    pub(crate) fn choose(module: &str, info: &'a ModuleInfo, name: Option<&str>) -> Result<Self, NoEntry> {
        let names = || info.functions.iter().map(|function| function.name.clone());
        let function = match (name, &info.functions[..]) {
            (None | Some("_start"), _) if info.kind.is_command() => return Ok(Self::Command),
            (None, [only]) => Some(only),
            (None, [_, _, ..]) => {
                const SHOWN: usize = 50;
                let mut names: Vec<_> = names().take(SHOWN).map(|name| format!("`{name}`")).collect();
                if info.functions.len() > SHOWN {
                    names.push(format!("and {} more", info.functions.len() - SHOWN));
                }
                return Err(NoEntry::Ambiguous(format!("`{module}` has the functions {}", names.join(", "))));
            }
            (name, functions) => functions.iter().find(|function| Some(&*function.name) == name),
        };
        function.map(|function| Self::Function(&function.name, function.input)).ok_or_else(|| {
            let available = info.kind.is_command().then(|| "_start".to_owned()).into_iter().chain(names()).collect();
            let name = name.unwrap_or("_start").escape_debug().to_string();
            NoEntry::Missing(LoadError::NoSuchFunction { module: module.to_owned(), name, available })
        })
    }

    /// As [`Entry::choose`], for flags.
    pub(crate) fn from_flags(
        path: &Path,
        info: &'a ModuleInfo,
        name: Option<&str>,
        args: &[String],
    ) -> Result<Self, Failure> {
        match Self::choose(&display(path), info, name) {
            Ok(Self::Function(name, _)) if !args.is_empty() => Err(Failure::usage(format_args!(
                "only a command takes arguments; `{name}` is a function, which takes an input"
            ))),
            Ok(entry) => Ok(entry),
            Err(NoEntry::Missing(error)) => Err(error.into()),
            Err(NoEntry::Ambiguous(choices)) => Err(Failure::usage(format_args!("{choices}; choose one with `-f`"))),
        }
    }
}
