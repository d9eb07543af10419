//! The benchmark's guest for wexec, and for bare wasmtime.

use bench_logic::{Record, Summary};
use wexec_guest::{Bytes, export};

#[export]
fn echo(data: Bytes) -> Bytes {
    data
}

#[export]
fn summarize(record: Record) -> Summary {
    bench_logic::summarize(&record)
}

#[export]
fn compute(len: u32) -> u64 {
    bench_logic::compute(len)
}
