//! Modules on the command line: loading one, and choosing what to run in it.

use crate::exit::Failure;
use crate::flags::Sandbox;
use crate::{stderr, terminal};
use std::path::Path;
use wexec::{ModuleInfo, Outcome, Plugin, PluginBuilder};
use wexec_front::spec::{Entry, NoEntry, escape_path};

/// The outcome has what the plugin's `init` printed.
pub(crate) fn load(plugin: PluginBuilder, path: &Path, sandbox: &Sandbox) -> Outcome<Plugin> {
    compiling(path, || sandbox.apply(plugin).load_outcome())
}

/// Shows what a plugin's `init` printed, where no outcome line will have it.
pub(crate) fn show_printed<T>(init: &Outcome<T>) {
    stderr::write([init.stdout(), init.stderr()].concat(), false);
}

pub(crate) fn compiling<T>(path: &Path, work: impl FnOnce() -> T) -> T {
    terminal::with_spinner(format!("compiling {}", escape_path(path)), work)
}

/// As [`Entry::choose`], for flags.
pub(crate) fn choose_entry<'a>(
    path: &Path,
    info: &'a ModuleInfo,
    name: Option<&str>,
    args: &[String],
) -> Result<Entry<'a>, Failure> {
    match Entry::choose(&escape_path(path), info, name) {
        Ok(Entry::Function(name, _)) if !args.is_empty() => Err(Failure::usage(format_args!(
            "only a command takes arguments; `{name}` is a function, which takes an input"
        ))),
        Ok(entry) => Ok(entry),
        Err(NoEntry::Missing(error)) => Err(error.into()),
        Err(NoEntry::Ambiguous(choices)) => Err(Failure::usage(format_args!("{choices}; choose one with `-f`"))),
    }
}
