//! Modules from `wasm-smith`, and all that can be seen of running one. The tests of the rewriters compare that.

use super::config;
use super::instrument::{IMAGE_MODULE, START};
use std::sync::LazyLock;
use wasm_smith::{InstructionKind, InstructionKinds};
use wasmparser::{ExternalKind, Parser, Payload};
use wasmtime::{Extern, Instance, Memory, Module, Store, StoreLimits, StoreLimitsBuilder, Trap, Val, ValType};
use wexec_wire::message::{BoundsChecks, CodeSettings};

const CASES: u32 = 200;

static WASMTIME: LazyLock<wasmtime::Engine> = LazyLock::new(|| {
    wasmtime::Engine::new(&config::common(CodeSettings {
        fuel: false,
        bounds: BoundsChecks::GuardPages,
        is_repeatable: false,
    }))
    .unwrap()
});

/// Checks the same valid modules in every run. They import only functions that the module `imports` does.
///
/// `check` returns whether it could compare anything, which it must for a good part of them.
pub(crate) fn for_each_module(imports: Option<&[u8]>, check: impl Fn(&[u8]) -> bool) {
    let mut compared = 0;
    for seed in 0..CASES {
        let mut entropy = vec![0; 8 << 10];
        blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut entropy);
        let mut module =
            wasm_smith::Module::new(shape(seed, imports), &mut arbitrary::Unstructured::new(&entropy)).unwrap();
        module.ensure_termination(200).unwrap();
        // The harness shows this if the check fails.
        println!("seed {seed}");
        compared += u32::from(check(&module.to_bytes()));
    }
    assert!(compared > CASES / 4, "only {compared} modules were compared");
}

fn shape(seed: u32, imports: Option<&[u8]>) -> wasm_smith::Config {
    use InstructionKind::{Control, Memory, Numeric, Parametric, Variable, Vector};
    let plain = InstructionKinds::new(&[Control, Memory, Numeric, Parametric, Variable, Vector]);
    let has_references = seed.is_multiple_of(3);
    wasm_smith::Config {
        available_imports: imports.map(<[u8]>::to_vec),
        max_imports: if imports.is_some() { 20 } else { 0 },
        export_everything: true,
        // Most instructions on references keep a module's state from being copied.
        allowed_instructions: if has_references { InstructionKinds::all() } else { plain },
        reference_types_enabled: has_references,
        gc_enabled: has_references,
        disallow_traps: !has_references && seed.is_multiple_of(2),
        // All of these make the result differ from run to run, or are refused before any rewriting.
        canonicalize_nans: true,
        relaxed_simd_enabled: false,
        threads_enabled: false,
        min_types: 3,
        max_types: 10,
        max_type_size: 100_000,
        min_funcs: 3,
        max_funcs: if imports.is_some() { 35 } else { 10 },
        max_globals: 10,
        max_tags: 3,
        max_data_segments: 5,
        max_element_segments: 3,
        min_memories: 1,
        max_memories: 2,
        max_memory32_bytes: 1 << 19,
        max_memory64_bytes: 1 << 19,
        max_table_elements: 100,
        limit_arrays_in_const_exprs: true,
        ..wasm_smith::Config::default()
    }
}

/// An instance under test.
pub(crate) struct Subject {
    pub(crate) store: Store<StoreLimits>,
    pub(crate) instance: Instance,
}

impl Subject {
    pub(crate) fn new_store() -> Store<StoreLimits> {
        let limits = StoreLimitsBuilder::new().memory_size(4 << 20).table_elements(1000).build();
        let mut store = Store::new(&WASMTIME, limits);
        store.limiter(|limits| limits);
        store.set_epoch_deadline(1);
        store
    }

    /// Panics if `wasm` is not valid.
    pub(crate) fn compile(wasm: &[u8]) -> Module {
        Module::from_binary(&WASMTIME, wasm).unwrap()
    }

    /// Makes an instance that imports the exports of `source`, or else new memories. It is `None` if that traps.
    pub(crate) fn allocate(wasm: &[u8], mut store: Store<StoreLimits>, source: Option<Instance>) -> Option<Self> {
        let module = Self::compile(wasm);
        let resolve = |import: wasmtime::ImportType<'_>| match source {
            Some(source) => source.get_export(&mut store, import.name()).unwrap(),
            None => {
                assert_eq!(import.module(), IMAGE_MODULE);
                Memory::new(&mut store, import.ty().unwrap_memory().clone()).unwrap().into()
            }
        };
        let imports: Vec<Extern> = module.imports().map(resolve).collect();
        let instance = Instance::new(&mut store, &module, &imports).ok()?;
        Some(Self { store, instance })
    }

    /// Also runs the start function of an instrumented module.
    pub(crate) fn start(wasm: &[u8]) -> Option<Self> {
        let mut subject = Self::allocate(wasm, Self::new_store(), None)?;
        if let Some(start) = subject.instance.get_func(&mut subject.store, START) {
            start.call(&mut subject.store, &[], &mut []).ok()?;
        }
        Some(subject)
    }

    /// Calls each function that `original` exports, and then reads its globals and memories.
    pub(crate) fn observe(&mut self, original: &[u8]) -> Vec<String> {
        let mut exports = Vec::new();
        for payload in Parser::new(0).parse_all(original) {
            if let Payload::ExportSection(section) = payload.unwrap() {
                exports.extend(section.into_iter().map(Result::unwrap));
            }
        }
        exports.sort_by_key(|export| export.kind != ExternalKind::Func);
        exports.iter().map(|export| self.read(export.name)).collect()
    }

    pub(crate) fn read(&mut self, name: &str) -> String {
        let store = &mut self.store;
        match self.instance.get_export(&mut *store, name).unwrap() {
            Extern::Func(function) => {
                let ty = function.ty(&*store);
                let Some(arguments) = ty.params().map(|ty| argument(&ty)).collect::<Option<Vec<_>>>() else {
                    return String::new();
                };
                let mut results = vec![Val::I32(0); ty.results().len()];
                match function.call(&mut *store, &arguments, &mut results) {
                    Ok(()) => results.iter().map(describe).collect(),
                    Err(error) => {
                        format!("{:?} {}", error.downcast_ref::<Trap>(), store.take_pending_exception().is_some())
                    }
                }
            }
            Extern::Global(global) => describe(&global.get(store)),
            Extern::Memory(memory) => blake3::hash(memory.data(store)).to_string(),
            Extern::Table(table) => table.size(store).to_string(),
            _ => String::new(),
        }
    }
}

fn argument(ty: &ValType) -> Option<Val> {
    match ty {
        ValType::I32 => Some(Val::I32(3)),
        ValType::I64 => Some(Val::I64(72)),
        _ => Val::default_for_ty(ty),
    }
}

fn describe(value: &Val) -> String {
    value.ref_().map_or_else(|| format!("{value:?}"), |reference| reference.is_null().to_string())
}
