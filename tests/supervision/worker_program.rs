//! A worker program that is not the host's own executable.

use crate::fixture::*;
use wexec::Cache;
use wexec_sys::confine::Wall;
use wexec_wire::frame::start_frame;
use wexec_wire::message::{Build, Confinement, Hello, Started};

/// What a child says when it is asked for its build.
fn answer(hello: Hello, build: Build) -> Vec<u8> {
    let mut bytes = Vec::new();
    start_frame(&mut bytes, &hello, 0);
    start_frame(&mut bytes, &Started::Ok(Confinement::new(Wall { layers: u8::MAX, landlock: None }, true)), 0);
    start_frame(&mut bytes, &build, 0);
    bytes
}

#[test]
fn the_cache_is_shared_with_the_same_build_and_with_no_other() {
    let folder = folder();
    let pool = || Pool::builder().cache(Cache::new(within(&folder, "cache")));
    let load = |pool: Pool| pool.plugin_bytes(command("")).load().map(|plugin| (plugin, pool.stats().compilations));
    assert_eq!(load(pool().build().unwrap()).unwrap().1, 1);
    let (plugin, compilations) = load(pool().worker_program(binary()).build().unwrap()).unwrap();
    assert_eq!((plugin.command().run().status(), compilations), (Status::Ok, 0));

    // It names another build, and is then replaced by the real one.
    write(&folder, "answer", answer(Hello::ours(), Build([0; 32])));
    let program = worker_script(&folder, "mkdir once || real \"$@\"\ncat answer >&4\nexec sleep 600");
    assert_mentions(load(pool().worker_program(program).build().unwrap()).unwrap_err(), &["another build"]);
}

#[test]
fn the_same_version_with_another_protocol_is_refused() {
    let (folder, other) = (folder(), format!("wexec {}, protocol 0123", env!("CARGO_PKG_VERSION")));
    write(&folder, "answer", answer(Hello(other.clone()), Build([0; 32])));
    let pool = builder(1).worker_program(worker_script(&folder, "cat answer >&4\nexec sleep 600")).build().unwrap();
    assert_mentions(pool.plugin_bytes(command("")).load().unwrap_err(), &[&other, &Hello::ours().0]);
}
