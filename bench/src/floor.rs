//! The floor: wexec's own guest in bare wasmtime, in this process, with no limits and no isolation.
//!
//! It has the pooling allocator, `InstancePre`, resident memory reset by `pagemap_scan`, and a lazy WASI context.

use anyhow::Result;
use std::path::Path;
use wasmtime::{Caller, Config, Enabled, Engine, InstancePre, Linker, Memory, Module, PoolingAllocationConfig, Store};
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::p1::WasiP1Ctx;

#[derive(Default)]
struct Data {
    wasi: Option<Box<WasiP1Ctx>>,
    memory: Option<Memory>,
    input: Vec<u8>,
    result: std::ops::Range<usize>,
}

/// Whether the code has the checks that any timeout needs. They never fire here.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Epochs {
    Checked,
    Absent,
}

pub(crate) struct Floor(InstancePre<Data>);

impl Floor {
    pub(crate) fn load(path: &Path, epochs: Epochs) -> Result<Self> {
        Self::load_in(&Self::engine(epochs)?, path)
    }

    pub(crate) fn engine(epochs: Epochs) -> Result<Engine> {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_memories(256)
            .pagemap_scan(Enabled::Auto)
            .linear_memory_keep_resident(64 << 20)
            .table_keep_resident(64 << 10);
        Engine::new(Config::new().epoch_interruption(epochs == Epochs::Checked).allocation_strategy(pool)).map_err(text)
    }

    pub(crate) fn load_in(engine: &Engine, path: &Path) -> Result<Self> {
        let link = || -> wasmtime::Result<_> {
            let mut linker = Linker::<Data>::new(engine);
            wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |data| {
                data.wasi.get_or_insert_with(|| Box::new(WasiCtxBuilder::new().build_p1()))
            })?;
            linker.func_wrap("wexec", "read_input", |mut caller: Caller<'_, Data>, at: u32| {
                if let Some((memory, data)) = caller.data().memory.map(|memory| memory.data_and_store_mut(&mut caller))
                {
                    memory[at as usize..][..data.input.len()].copy_from_slice(&data.input);
                }
            })?;
            linker.func_wrap("wexec", "set_result", |mut caller: Caller<'_, Data>, _: u32, at: u32, len: u32| {
                caller.data_mut().result = at as usize..(at + len) as usize;
            })?;
            linker.func_wrap("wexec", "log_level", || 0)?;
            let module = Module::from_binary(engine, &std::fs::read(path)?)?;
            linker.define_unknown_imports_as_traps(&module)?;
            linker.instantiate_pre(&module)
        };
        link().map(Self).map_err(text)
    }

    /// Calls `export` in a fresh instance, and checks its result.
    pub(crate) fn call(&self, export: &str, input: &[u8], expected: &[u8]) -> Result<()> {
        let mut store = Store::new(self.0.module().engine(), Data { input: input.to_vec(), ..Data::default() });
        store.set_epoch_deadline(1);
        let instance = self.0.instantiate(&mut store).map_err(text)?;
        store.data_mut().memory = instance.get_memory(&mut store, "memory");
        let function = instance.get_typed_func::<(u32, u32), ()>(&mut store, export).map_err(text)?;
        function.call(&mut store, (input.len() as u32, 0)).map_err(text)?;
        let output = store.data().memory.map(|memory| &memory.data(&store)[store.data().result.clone()]);
        anyhow::ensure!(output == Some(expected), "the floor's result is wrong");
        Ok(())
    }
}

fn text(error: wasmtime::Error) -> anyhow::Error {
    anyhow::anyhow!("{error:#}")
}
