//! The benchmark's guest for wexec, and for bare wasmtime.

#[path = "../../../../bench/src/logic.rs"]
mod logic;

use logic::{Record, Summary};
use wexec_guest::{Bytes, export};

#[export]
fn echo(data: Bytes) -> Bytes {
    data
}

#[export]
fn summarize(record: Record) -> Summary {
    logic::summarize(&record)
}

#[export]
fn compute(len: u32) -> u64 {
    logic::compute(len)
}
