//! A program that links `wexec-core` and no worker.

use wexec_core::{Pool, PoolError};

#[test]
fn it_needs_a_worker_program_and_runs_jobs_in_that() {
    assert!(matches!(Pool::new(), Err(PoolError::NoWorkerProgram)));

    // Cargo builds it for the tests of `wexec-cli`, so run the tests of the whole workspace.
    let binary = std::env::current_exe().unwrap().parent().unwrap().with_file_name("wexec");
    let pool = Pool::builder().worker_program(binary).cache(None).build().unwrap();
    let plugin = pool.plugin_bytes(r#"(module (func (export "n") (result i32) (i32.const 7)))"#).load().unwrap();
    assert_eq!(plugin.call::<_, i32>("n", &()).unwrap(), 7);
}
