//! An instance that is made from a state goes on as the one that the state was taken from.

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
fn assert_copies_go_on_alike(is_split: bool, copy: impl Fn(&[u8], &State, &mut StoreLimits) -> Subject) {
    for_each_module(None, |original| {
        let Instrumented { wasm, obstacle } = instrument(original, is_split).unwrap();
        let Some(mut subject) = Subject::start(&wasm).filter(|_| obstacle.is_none()) else { return false };
        let mut state = State::capture(&mut subject.store, subject.instance).unwrap();
        subject.observe(original);
        state.update(&mut subject.store, subject.instance).unwrap();
        let mut copy = copy(&wasm, &state, subject.store.data_mut());
        assert_eq!(copy.observe(original), subject.observe(original));
        true
    });
}

#[test]
fn an_instance_of_an_image_goes_on_alike() {
    assert_copies_go_on_alike(true, |wasm, state, holder| {
        let (image, _) = image::to_module(&state.encode(holder).unwrap()).unwrap();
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
    assert_copies_go_on_alike(false, |wasm, state, _| {
        let mut subject = Subject::allocate(wasm, Subject::new_store(), None).unwrap();
        state.restore(&mut subject.store, subject.instance).unwrap();
        subject
    });
}

#[test]
fn bytes_that_are_no_state_make_no_image() {
    let wasm =
        instrument(&wat::parse_str(r#"(module (memory 1) (data (i32.const 9) "x"))"#).unwrap(), true).unwrap().wasm;
    let Subject { mut store, instance } = Subject::start(&wasm).unwrap();
    let state = State::capture(&mut store, instance).unwrap().encode(store.data_mut()).unwrap();
    assert!(image::to_module(&state).is_ok());
    assert!((0..state.len()).all(|len| image::to_module(&state[..len]).is_err()));
}
