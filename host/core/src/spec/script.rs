//! The languages of scripts, and the snippets that an interpreter evaluates.

use super::value::Input;
use serde::ser::{Error, SerializeMap};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use wexec_wire::message::Codec;

/// A language that scripts can be written in. Each needs its engine, which `wexec engine add` builds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// CPython, with its standard library.
    Python,
    /// QuickJS, with the part of Node that scripts use. A script is CommonJS or an ES module.
    JavaScript,
    /// As JavaScript, and in its engine. Types are dropped, and not checked.
    TypeScript,
}

impl Language {
    /// Its name on the command line and in JSON: `python`, `javascript` or `typescript`.
    pub fn id(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::JavaScript => "javascript",
            Self::TypeScript => "typescript",
        }
    }

    pub(crate) fn of_id(id: &str) -> Option<Self> {
        [Self::Python, Self::JavaScript, Self::TypeScript].into_iter().find(|language| language.id() == id)
    }

    /// That of a file whose name ends in `.py`, `.js`, `.mjs`, `.cjs`, `.ts`, `.mts` or `.cts`.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        match path.as_ref().extension()?.to_ascii_lowercase().to_str()? {
            "py" => Some(Self::Python),
            "js" | "mjs" | "cjs" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" => Some(Self::TypeScript),
            _ => None,
        }
    }

    /// The name of the engine that runs its scripts, unless they name another.
    pub(crate) fn default_engine(self) -> &'static str {
        match self {
            Self::Python => Self::Python.id(),
            Self::JavaScript | Self::TypeScript => Self::JavaScript.id(),
        }
    }

    /// Whether `name` is that of its own engine, or of a variant such as `python-science`. No other name becomes a path.
    pub(crate) fn runs_in(self, name: &str) -> bool {
        let is_plain = name.len() <= 64 && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
        is_plain && name.split('-').next() == Some(self.default_engine())
    }

    /// What messages call a script that has no file.
    pub(crate) fn script_name(self) -> &'static str {
        match self {
            Self::Python => "script.py",
            Self::JavaScript => "script.js",
            Self::TypeScript => "script.ts",
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Python => "Python",
            Self::JavaScript => "JavaScript",
            Self::TypeScript => "TypeScript",
        })
    }
}

/// The input of the function `eval` of an [interpreter](crate::Pool::interpreter).
#[derive(Clone, Debug)]
#[must_use]
pub struct Snippet {
    code: String,
    /// An error becomes the outcome of the job.
    inputs: BTreeMap<String, Result<Box<RawValue>, String>>,
}

impl Snippet {
    /// Any statements, which may `await`. If the last is an expression, its value is the result.
    pub fn new(code: impl Into<String>) -> Self {
        Self { code: code.into(), inputs: BTreeMap::new() }
    }

    /// Sets a global variable first. The value travels as JSON, and may be [`RawJson`](crate::RawJson).
    pub fn input<I: Input + ?Sized>(mut self, name: impl Into<String>, value: &I) -> Self {
        let json = value.encode(Codec::Json);
        self.inputs.insert(
            name.into(),
            json.and_then(|json| serde_json::from_slice(&json).map_err(|error| error.to_string())),
        );
        self
    }
}

impl From<&str> for Snippet {
    fn from(code: &str) -> Self {
        Self::new(code)
    }
}

impl From<String> for Snippet {
    fn from(code: String) -> Self {
        Self::new(code)
    }
}

impl Serialize for Snippet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut inputs = BTreeMap::new();
        for (name, value) in &self.inputs {
            inputs.insert(name, value.as_ref().map_err(|why| S::Error::custom(format!("the input `{name}`: {why}")))?);
        }
        let mut object = serializer.serialize_map(Some(2))?;
        object.serialize_entry("code", &self.code)?;
        object.serialize_entry("inputs", &inputs)?;
        object.end()
    }
}
