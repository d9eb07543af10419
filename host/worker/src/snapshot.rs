//! Turns the state that a plugin's `init` leaves into a new module.

use crate::abi;
use crate::guest::Guest;
use wasmtime::{Instance, Result, Store, Val};
use wasmtime_wizer::{InstanceState, SnapshotVal, ValType, Wizer};

fn wizer() -> Wizer {
    let mut wizer = Wizer::new();
    wizer.init_func(abi::INIT);
    wizer
}

/// Returns `wasm` with all of its state exported, or why some of it could not be captured.
pub(crate) fn instrument(wasm: &[u8]) -> Result<Vec<u8>> {
    Ok(wizer().instrument(wasm)?.1)
}

/// Returns `source` with the state of `instance`, which was made from its instrumented form, and without `init`.
pub(crate) async fn take(store: &mut Store<Guest>, instance: Instance, source: &[u8]) -> Result<Vec<u8>> {
    let (wizer, wasm) = (wizer(), wat::parse_bytes(source)?);
    let (context, _) = wizer.instrument(&wasm)?;
    wizer.snapshot(&context, &mut State(store, instance)).await
}

struct State<'a>(&'a mut Store<Guest>, Instance);

/// The names are those that instrumenting added, and it refuses globals of other types.
impl InstanceState for State<'_> {
    async fn global_get(&mut self, name: &str, _: ValType) -> SnapshotVal {
        match self.1.get_global(&mut *self.0, name).map(|global| global.get(&mut *self.0)) {
            Some(Val::I32(value)) => SnapshotVal::I32(value),
            Some(Val::I64(value)) => SnapshotVal::I64(value),
            Some(Val::F32(bits)) => SnapshotVal::F32(bits),
            Some(Val::F64(bits)) => SnapshotVal::F64(bits),
            Some(Val::V128(value)) => SnapshotVal::V128(value.as_u128()),
            _ => unreachable!("`{name}` was exported as a numeric global"),
        }
    }

    async fn memory_contents(&mut self, name: &str, contents: impl FnOnce(&[u8]) + Send) {
        contents(self.1.get_memory(&mut *self.0, name).map_or(&[], |memory| memory.data(&*self.0)));
    }
}
