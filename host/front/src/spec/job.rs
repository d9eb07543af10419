//! A job that arrives as data: from a record, or over the network.

use super::json;
use bytes::Bytes;
use std::sync::Arc;
use wexec_core::{JobError, Limits, LoadError};
use wexec_wire::info::{InputKind, ModuleInfo, find_function};
use wexec_wire::text::{escape_line, list};

/// A key and its value.
pub type Pair = (String, String);

/// A whole job.
pub struct JobSpec {
    /// What to run. The jobs of a `map` share one.
    pub target: Arc<Target>,
    /// The bytes of its module.
    pub module: Bytes,
    /// What it gets.
    pub input: JobInput,
    /// Its place among the records of a run. With a seed, its random numbers follow from that. It does not travel over NATS.
    pub index: u64,
}

impl JobSpec {
    /// Roughly, the bytes of all but the module.
    pub fn weight(&self) -> usize {
        let input = match &self.input {
            JobInput::None => 0,
            JobInput::Json(bytes) | JobInput::Field(bytes) | JobInput::Line(bytes) | JobInput::Raw(bytes) => {
                bytes.len()
            }
        };
        input + self.target.files.iter().map(|(_, contents)| contents.len()).sum::<usize>()
    }
}

/// All of a job but its module's bytes and its input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// What messages call the module.
    pub name: String,
    /// The BLAKE3 hash of the module.
    pub digest: [u8; 32],
    /// As for [`Entry::choose`].
    pub function: Option<String>,
    /// The arguments of a command.
    pub args: Vec<String>,
    /// Its environment variables.
    pub env: Vec<Pair>,
    /// Its plugin's settings.
    pub config: Vec<Pair>,
    /// What to put in its scratch folder.
    pub files: Vec<(String, Bytes)>,
    /// What to take out of its scratch folder.
    pub collect: Vec<String>,
    /// Whether it has a scratch folder even without files. That does not travel over NATS.
    pub wants_scratch: bool,
    /// Its own limits.
    pub limits: Limits,
    /// Those of a client's command line, which hold for the plugin's `init` too.
    pub plugin_limits: Limits,
    /// Whether its plugin reuses instances.
    pub reuse: bool,
    /// How often it runs again after a crash or timeout.
    pub retries: u32,
    /// The engine that a script wants in place of its language's own.
    pub engine: Option<String>,
    /// The modules that a script wants preloaded.
    pub preload: Vec<String>,
    /// Whose job it is.
    pub tenant: Option<String>,
}

/// An input, before it is known what the job's function takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobInput {
    /// `null` for a function that takes a value, and otherwise no bytes.
    None,
    /// One value, which has been checked. A function that takes bytes gets its text.
    Json(Bytes),
    /// Like `Json`, but a string gives a function that takes bytes, or a command, what is in the string.
    Field(Bytes),
    /// A string for a function that takes a value, and a line for a command.
    Line(Bytes),
    /// As it is.
    Raw(Bytes),
}

impl JobInput {
    /// The bytes that `entry` is to get.
    pub fn encode(self, entry: Entry<'_>) -> Result<wexec_core::Bytes, JobError> {
        let takes_value = matches!(entry, Entry::Function(_, InputKind::Value));
        Ok(match self {
            Self::None if takes_value => "null".into(),
            Self::None => wexec_core::Bytes::default(),
            Self::Json(line) | Self::Line(line) if entry == Entry::Command => [&line[..], b"\n"].concat().into(),
            Self::Line(text) if takes_value => {
                let text = str::from_utf8(&text)
                    .map_err(|error| JobError::InvalidInput(format!("the text is not UTF-8: {error}")))?;
                let mut string = Vec::with_capacity(text.len() + 2);
                json::push(&mut string, text);
                string.into()
            }
            Self::Field(value) if !takes_value => {
                serde_json::from_slice::<String>(&value).map_or(value, Bytes::from).into()
            }
            Self::Json(bytes) | Self::Field(bytes) | Self::Line(bytes) | Self::Raw(bytes) => bytes.into(),
        })
    }
}

/// What a job runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Entry<'a> {
    /// The whole program.
    Command,
    /// The function of this name.
    Function(&'a str, InputKind),
}

/// Why there is nothing to run.
pub enum NoEntry {
    /// The module has no such function.
    Missing(LoadError),
    /// No function was named. The text lists those to choose from.
    Ambiguous(String),
}

impl<'a> Entry<'a> {
    /// Without a name, it is the module's `_start` or its only function.
    pub fn choose(module: &str, info: &'a ModuleInfo, name: Option<&str>) -> Result<Self, NoEntry> {
        let names = || info.functions.iter().map(|function| function.name.clone());
        let callable = || info.functions.iter().filter(|function| function.callable);
        let function = match name {
            None | Some("_start") if info.kind.is_command() => return Ok(Self::Command),
            None if callable().nth(1).is_some() => {
                let names = list(&callable().map(|function| function.name.clone()).collect::<Vec<_>>());
                return Err(NoEntry::Ambiguous(format!("`{module}` has the functions {names}")));
            }
            None => callable().next(),
            Some(name) => find_function(info, name).map(|index| &info.functions[index]),
        };
        if let Some(function) = function.filter(|function| !function.callable) {
            return Err(NoEntry::Missing(LoadError::NotCallable {
                module: module.to_owned(),
                name: function.name.clone(),
            }));
        }
        function.map(|function| Self::Function(&function.name, function.input)).ok_or_else(|| {
            let available = info.kind.is_command().then(|| "_start".to_owned()).into_iter().chain(names()).collect();
            let name = escape_line(name.unwrap_or("_start"));
            NoEntry::Missing(LoadError::NoSuchFunction { module: module.to_owned(), name, available })
        })
    }
}
