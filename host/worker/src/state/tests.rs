//! An instance that is made from a state goes on as the one that the state was taken from.

use super::values::globals;
use super::*;
use crate::compile::generated::{Subject, for_each_module};
use crate::compile::instrument::{Instrumented, instrument};
use wasmtime::StoreLimits;

impl Holder for StoreLimits {
    fn files(&mut self) -> Option<&mut Wasi> {
        None
    }

    fn variables(&mut self) -> Option<&mut Option<Arc<Variables>>> {
        None
    }
}

/// Runs each module for a while, and compares what it does next with what `copy` gives.
fn assert_copies_go_on_alike(
    is_split: bool,
    table: Option<&'static PageTable>,
    copy: impl Fn(&[u8], &State, &mut Subject) -> Subject,
) {
    for_each_module(None, |original| {
        let Instrumented { wasm, obstacle } = instrument(original, is_split).unwrap();
        let Some(mut subject) = Subject::start(&wasm).filter(|_| obstacle.is_none()) else { return false };
        let mut state = State::new(table);
        state.update(&mut subject.store, subject.instance, Duration::MAX).unwrap();
        // That moves what has been written to a file.
        let memories = memories(&mut subject.store, subject.instance);
        state.memories.unmap(&mut subject.store, &memories);
        subject.observe(original);
        state.update(&mut subject.store, subject.instance, Duration::MAX).unwrap();
        let mut copy = copy(&wasm, &state, &mut subject);
        assert_eq!(copy.observe(original), subject.observe(original));
        true
    });
}

#[test]
fn an_instance_of_an_image_goes_on_alike() {
    assert_copies_go_on_alike(true, None, |wasm, _, subject| {
        let (image, _) = image::to_module(&image::encode(&mut subject.store, subject.instance).unwrap()).unwrap();
        let Subject { store, instance: image } = Subject::start(&image).unwrap();
        let Subject { mut store, instance } = Subject::allocate(wasm, store, Some(image)).unwrap();
        for (from, to) in globals(&mut store, image).iter().zip(globals(&mut store, instance)) {
            let value = from.get(&mut store);
            to.set(&mut store, value).unwrap();
        }
        Subject { store, instance }
    });
}

#[test]
fn an_instance_that_is_restored_goes_on_alike() {
    // Only Linux has one.
    let table = PageTable::open().inspect_err(|error| assert_eq!(error.kind(), std::io::ErrorKind::Unsupported)).ok();
    for table in [None, table.map(|table| &*Box::leak(Box::new(table)))] {
        assert_copies_go_on_alike(false, table, |wasm, state, _| {
            let mut subject = Subject::allocate(wasm, Subject::new_store(), None).unwrap();
            state.restore(&mut subject.store, subject.instance).unwrap();
            subject
        });
    }
}

#[test]
fn bytes_that_are_no_state_make_no_image() {
    let wasm =
        instrument(&wat::parse_str(r#"(module (memory 1) (data (i32.const 9) "x"))"#).unwrap(), true).unwrap().wasm;
    let Subject { mut store, instance } = Subject::start(&wasm).unwrap();
    let state = image::encode(&mut store, instance).unwrap();
    assert!(image::to_module(&state).is_ok());
    assert!((0..state.len()).all(|len| image::to_module(&state[..len]).is_err()));
}
