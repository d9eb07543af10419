//! What the compiler process finds out about a module.

use serde::{Deserialize, Serialize};
use std::fmt;

/// The version of the guest ABI that this host implements.
pub const ABI_VERSION: u32 = 1;

/// What a module is and what it needs, as `Pool::inspect` tells it.
///
/// The text in it comes from the module, with control characters escaped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModuleInfo {
    /// How it is run.
    pub kind: ModuleKind,
    /// The version of the guest ABI that a plugin was built for.
    pub abi_version: Option<u32>,
    /// The functions that can be called, sorted by name.
    pub functions: Vec<FunctionInfo>,
    /// Whether a plugin has an `#[init]` function.
    pub has_init: bool,
    /// The host functions that it imports.
    pub host_functions: Vec<String>,
    /// The parts of WASI that it imports, such as `filesystem` or `clocks`.
    pub wasi: Vec<String>,
    /// The size in bytes of its linear memories when it starts.
    pub initial_memory: u64,
    /// The imports that wexec cannot provide. A module that has any cannot be loaded.
    pub unmet_imports: Vec<String>,
}

/// The kinds of module that wexec runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModuleKind {
    /// Built with the guest SDK, or against its ABI.
    Plugin,
    /// A WASI 0.1 program: it exports `_start`.
    Command,
    /// Any other core module. Those of its exports that take and return numbers can be called.
    Reactor,
    /// A WASI 0.2 program: a component that exports `wasi:cli/run`.
    Component,
    /// Python or JavaScript. It runs as a program, and its functions can be called.
    Script,
}

impl ModuleKind {
    /// Whether it is a whole program, which `Plugin::command` runs.
    pub fn is_command(self) -> bool {
        matches!(self, Self::Command | Self::Component | Self::Script)
    }
}

impl fmt::Display for ModuleKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plugin => "plugin",
            Self::Command => "WASI 0.1 command",
            Self::Reactor => "WASI 0.1 reactor",
            Self::Component => "WASI 0.2 command component",
            Self::Script => "script",
        })
    }
}

/// A function that can be called.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FunctionInfo {
    /// The name to call it by.
    pub name: String,
    /// What it takes.
    #[serde(default)]
    pub input: InputKind,
    /// Its signature in the source, or nothing if the module does not say.
    #[serde(default)]
    pub signature: String,
    /// Its doc comment, or nothing.
    #[serde(default)]
    pub doc: String,
}

/// What a function takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum InputKind {
    /// No argument: it ignores its input.
    None,
    /// An encoded value.
    #[default]
    Value,
    /// Raw bytes.
    Bytes,
}
