//! What the steps of a session, and the model that writes them, are told of its host functions.

use super::HostFn;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use wexec_engine_abi::bytecode;

#[derive(Default)]
pub(crate) struct Signatures {
    by_name: BTreeMap<String, Signature>,
    changes: u64,
    /// Until its first step, those that a restored session had when it was saved.
    inherited: Vec<Signature>,
    json: Arc<str>,
}

/// As [`wexec_engine_abi::session`] has it. It is also a part of a saved state.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Signature {
    pub(crate) name: String,
    signature: String,
    doc: String,
    is_async: bool,
    version: u64,
}

impl Signatures {
    /// `inherited` is what [`Signatures::all`] gave for the session that this one is a copy of.
    pub(crate) fn of(functions: &HashMap<String, HostFn>, inherited: Vec<Signature>) -> Self {
        let changes = inherited.iter().map(|signature| signature.version).max().unwrap_or_default();
        let mut signatures = Self { changes, ..Self::default() };
        for (name, function) in functions.iter().filter(|(name, _)| *name != bytecode::LOOK_UP) {
            signatures.add(name, matches!(function, HostFn::Async(..)));
        }
        for Signature { name, signature, doc, .. } in &inherited {
            signatures.document(name, signature, doc);
        }
        Self { inherited, ..signatures }
    }

    /// Steps define a function again when its version changes, so one that is as it was saved gets back its version.
    pub(crate) fn all(&mut self) -> Vec<Signature> {
        for saved in std::mem::take(&mut self.inherited) {
            let is_alike = |it: &&mut Signature| {
                (&it.signature, &it.doc, it.is_async) == (&saved.signature, &saved.doc, saved.is_async)
            };
            self.by_name.get_mut(&saved.name).filter(is_alike).into_iter().for_each(|it| it.version = saved.version);
        }
        self.by_name.values().cloned().collect()
    }

    pub(crate) fn add(&mut self, name: &str, is_async: bool) {
        let (signature, doc, version) = ("(*args)".to_owned(), String::new(), self.note_change());
        self.by_name.insert(name.to_owned(), Signature { name: name.to_owned(), signature, doc, is_async, version });
    }

    pub(crate) fn document(&mut self, name: &str, signature: &str, doc: &str) {
        let version = self.note_change();
        if let Some(known) = self.by_name.get_mut(name) {
            (known.signature, known.doc, known.version) = (signature.to_owned(), doc.to_owned(), version);
        }
    }

    fn note_change(&mut self) -> u64 {
        (self.changes, self.json) = (self.changes.wrapping_add(1), Arc::default());
        self.changes
    }

    pub(crate) fn json(&mut self) -> Arc<str> {
        if self.json.is_empty() {
            self.json = serde_json::json!(self.all()).to_string().into();
        }
        self.json.clone()
    }

    /// `language` is the id of the session's, and `engine` the one that it has named. `network` says what it may
    /// reach, if anything.
    pub(crate) fn describe_tool(&self, language: &str, engine: Option<&str>, network: &str) -> String {
        let (runs, overlaps) = match language {
            _ if engine == Some("python-science") => ("Python 3.14 with numpy and pandas", "`asyncio.gather`"),
            "python" => ("Python 3.14", "`asyncio.gather`"),
            "typescript" => ("TypeScript with Node's main modules", "`Promise.all`"),
            _ => ("JavaScript with Node's main modules", "`Promise.all`"),
        };
        let client = if language == "python" { "urllib.request" } else { "fetch" };
        let network = match network {
            "" => " that has no network.".to_owned(),
            _ => format!(". {network} Use `{client}` for that."),
        };
        let mut text = format!(
            "Runs {runs} in a sandbox{network} Variables, imports and the files in the working folder last from \
             one call to the next. The result is what the code prints, and the value of its last expression. `await` works at \
             the top level."
        );
        if !self.by_name.is_empty() {
            text += "\n\nThese functions are already defined.";
            text += if language == "python" { "" } else { " Pass their arguments by position, and not in an object." };
        }
        if self.by_name.values().any(|function| function.is_async) {
            text += &format!(" Await those that are `async`; {overlaps} runs them at the same time.");
        }
        for function in self.by_name.values() {
            text += "\n\n";
            text += &if language == "python" { function.as_python() } else { function.as_javascript() };
        }
        text
    }
}

impl Signature {
    fn heading(&self, keyword: &str) -> String {
        format!("{}{keyword} {}{}", if self.is_async { "async " } else { "" }, self.name, self.signature)
    }

    fn as_python(&self) -> String {
        match &*self.doc {
            "" => format!("{}: ...", self.heading("def")),
            doc => format!("{}:\n    \"\"\"{}\"\"\"", self.heading("def"), doc.replace('\n', "\n    ")),
        }
    }

    fn as_javascript(&self) -> String {
        let comment: String = self.doc.lines().map(|line| format!("// {line}\n")).collect();
        comment + &self.heading("function")
    }
}
