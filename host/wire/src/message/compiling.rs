//! What a compiler is asked for, and what it says of a module.

use crate::info::{ABI_VERSION, FunctionInfo, InputKind, ModuleInfo, ModuleKind, spellings};
use crate::text::{escape_controls, escape_line};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// The settings that generated code depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CodeSettings {
    pub fuel: bool,
    pub bounds: BoundsChecks,
    /// Whether NaNs and relaxed SIMD give the same bits on every processor.
    pub is_repeatable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BoundsChecks {
    /// Free, but each memory reserves 4 GiB of address space.
    GuardPages,
    Explicit,
}

#[derive(Serialize, Deserialize)]
pub struct CompileOrder {
    /// Whether the bulk is what [`Entry::Snapshot`](super::Entry::Snapshot) gave, rather than a module.
    pub is_image: bool,
    /// Set if the bulk is the compressed module of a saved state. It is the length that the state gives for that.
    pub unpacked_len: Option<u64>,
    pub settings: CodeSettings,
    pub memory: Option<u64>,
    /// The host's count of its cores. A confined process cannot read its cgroup's quota.
    pub threads: usize,
    /// How many bytes of zeros the images of its memories may hold, so that they can be mapped rather than copied.
    pub max_padding: u64,
    pub max_artifact: u64,
    /// The host functions that there are, or `None` to take it that all are.
    pub host_functions: Option<BTreeSet<String>>,
}

/// The compiler's answer. The bulk is the artifact, or is empty if the module's imports cannot be met.
pub type Compiled = Result<Description, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub info: ModuleInfo,
    /// Why the state of an instance cannot be copied, for a snapshot or to roll back.
    pub snapshot_obstacle: Option<String>,
    /// Whether it has a 64-bit memory, which could outgrow a slot of the pooling allocator.
    pub memory64: bool,
    /// Whether one of its tables could.
    pub grows_tables: bool,
    /// Of an image: what the worker held for the instance outside its memories. Only workers read it.
    pub holdings: Vec<u8>,
    /// The files and lines of its code, if it has debug information. Only workers read it.
    pub lines: Bytes,
    /// Of an engine: the version of the engine ABI that it was built for, if it names one.
    pub engine_abi: Option<u32>,
}

impl Description {
    /// A module of this kind that has and needs nothing.
    pub fn empty(kind: ModuleKind) -> Self {
        let info = ModuleInfo {
            kind,
            abi_version: None,
            functions: Vec::new(),
            has_init: false,
            host_functions: Vec::new(),
            wasi: Vec::new(),
            initial_memory: 0,
            unmet_imports: Vec::new(),
        };
        Self {
            info,
            snapshot_obstacle: None,
            memory64: false,
            grows_tables: false,
            holdings: Vec::new(),
            lines: Bytes::new(),
            engine_abi: None,
        }
    }

    pub fn add_function(&mut self, name: &str, input: InputKind, signature: String, doc: String) -> &mut FunctionInfo {
        self.info.functions.push_mut(FunctionInfo { name: name.to_owned(), input, signature, doc, callable: true })
    }

    /// Whether all that it imports can be provided, with the host functions for which `is_provided` holds.
    pub fn can_be_linked(&self, is_provided: impl Fn(&String) -> bool) -> bool {
        self.info.abi_version.is_none_or(|version| version == ABI_VERSION)
            && self.info.unmet_imports.is_empty()
            && self.info.host_functions.iter().all(|name| spellings(name).iter().any(&is_provided))
    }

    /// Makes what a compiler sent fit to be shown and searched.
    pub fn sanitize(&mut self) {
        let info = &mut self.info;
        let functions = info.functions.iter_mut().flat_map(|f| [&mut f.name, &mut f.signature, &mut f.doc]);
        for text in functions.chain(&mut info.host_functions).chain(&mut info.wasi).chain(&mut info.unmet_imports) {
            *text = escape_controls(text);
        }
        info.functions.sort_by(|a, b| a.name.cmp(&b.name));
        self.snapshot_obstacle = self.snapshot_obstacle.as_deref().map(escape_line);
    }
}
