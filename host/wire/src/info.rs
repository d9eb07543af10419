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
    /// The functions that it exports, sorted by name.
    pub functions: Vec<FunctionInfo>,
    /// Whether a plugin has an `#[init]` function, or an Extism plugin has constructors.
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
    /// Python, JavaScript or TypeScript. It runs as a program, and its functions can be called.
    Script,
    /// Built with one of Extism's kits. Its functions take and return bytes.
    Extism,
    /// Any other WASI 0.2 component.
    LibraryComponent,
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
            Self::Extism => "Extism plugin",
            Self::LibraryComponent => "WASI 0.2 component",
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
    /// It is `false` for a function of a component whose type has a resource or a stream. It is also for the entry that
    /// stands for a script's `export *` from a file that is not granted.
    #[serde(default = "yes")]
    pub callable: bool,
}

fn yes() -> bool {
    true
}

/// The names that a function or a host function answers to, its own first. One in an interface, such as
/// `acme:shop/cart@1.0.0#add`, is also `acme:shop/cart#add`, `cart#add` and `add`.
pub fn spellings(name: &str) -> Vec<String> {
    let Some((interface, function)) = name.split_once('#') else { return vec![name.to_owned()] };
    let unversioned = interface.split('@').next().unwrap_or(interface);
    let short = unversioned.rsplit('/').next().unwrap_or(unversioned);
    vec![name.to_owned(), format!("{unversioned}#{function}"), format!("{short}#{function}"), function.to_owned()]
}

/// Returns the index of the function that has this name, or else of the only one that answers to it.
pub fn find_function(info: &ModuleInfo, name: &str) -> Option<usize> {
    info.functions.binary_search_by(|function| function.name.as_str().cmp(name)).ok().or_else(|| {
        let bare = name.rsplit('#').next().unwrap_or(name);
        let answers = |own: &str| own.ends_with(bare) && spellings(own).iter().any(|spelling| spelling == name);
        let mut found = (0..info.functions.len()).filter(|&index| answers(&info.functions[index].name));
        found.next().filter(|_| found.next().is_none())
    })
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
