//! A plugin that does whatever a test needs, good or bad.

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::hint::black_box;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use wexec_guest::{Bytes, export};

/// Returns its input as it is.
#[export]
fn echo(data: Bytes) -> Bytes {
    data
}

#[export]
fn value(value: Value) -> Value {
    value
}

/// Returns JSON without parsing it.
#[export]
fn verbatim(value: Box<serde_json::value::RawValue>) -> Box<serde_json::value::RawValue> {
    value
}

#[derive(Serialize, Deserialize)]
struct Point {
    x: f64,
    label: Option<String>,
}

#[export]
fn points(points: Vec<Point>) -> Vec<Point> {
    points
}

#[export]
fn point(point: Point) -> Point {
    point
}

#[export]
fn ratio((dividend, divisor): (f64, f64)) -> Vec<f64> {
    vec![dividend / divisor]
}

#[export]
fn setting(key: &str) -> Option<String> {
    wexec_guest::config(key)
}

#[export]
fn variable(key: &str) -> Option<String> {
    std::env::var(key).ok()
}

static COUNT: AtomicU64 = AtomicU64::new(0);

/// Counts the calls that this instance has had.
#[export]
fn count() -> u64 {
    COUNT.fetch_add(1, Ordering::Relaxed) + 1
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    Return(Value),
    Fail(String),
    Panic(String),
    Trap,
    Spin,
    SpinMs(u64),
    SleepMs(u64),
    /// Allocates this many MiB.
    Hog(usize),
    Recurse,
    Exit(i32),
    Print(String),
    PrintBytes(Vec<u8>),
    Log(String),
    /// Creates this file.
    Touch(String),
    /// Adds a byte to this file.
    Mark(String),
    /// Waits for this file to exist.
    Await(String),
}

/// Takes the steps in turn.
#[export]
fn act(steps: Vec<Step>) -> anyhow::Result<Value> {
    for step in steps {
        match step {
            Step::Return(value) => return Ok(value),
            Step::Fail(cause) => return Err(anyhow::anyhow!(cause)).context("it was told to fail"),
            Step::Panic(message) => panic!("{message}"),
            Step::Trap => abort_on_purpose(),
            Step::Spin => spin(Duration::MAX),
            Step::SpinMs(millis) => spin(Duration::from_millis(millis)),
            Step::SleepMs(millis) => std::thread::sleep(Duration::from_millis(millis)),
            Step::Hog(mebibytes) => drop(black_box(vec![1_u8; mebibytes << 20])),
            Step::Recurse => drop(black_box(recurse(0))),
            Step::Exit(code) => std::process::exit(code),
            Step::Print(text) => println!("{text}"),
            Step::PrintBytes(bytes) => std::io::stdout().write_all(&bytes).and(std::io::stderr().write_all(&bytes))?,
            Step::Log(text) => log::info!("{text}"),
            Step::Touch(path) => std::fs::write(path, "")?,
            Step::Mark(path) => std::fs::File::options().append(true).create(true).open(path)?.write_all(b".")?,
            Step::Await(path) => {
                while !std::fs::exists(&path)? {
                    std::thread::sleep(Duration::from_millis(2));
                }
            }
        }
    }
    Ok(Value::Null)
}

#[export]
fn spin_micros(micros: u64) -> u64 {
    spin(Duration::from_micros(micros));
    micros
}

#[inline(never)]
fn abort_on_purpose() {
    if black_box(true) {
        std::process::abort()
    }
}

fn spin(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}

/// Its frames are large, so the stack in linear memory runs out before the native one.
fn recurse(depth: usize) -> Vec<u8> {
    let frame = black_box([depth as u8; 4096]);
    if black_box(true) { [recurse(depth + 1), frame.to_vec()].concat() } else { Vec::new() }
}

/// Fills fresh memory with `byte`, and says whether any of it held something other than zero before.
#[cfg(target_arch = "wasm32")]
#[export]
fn stain(byte: u8) -> bool {
    let start = std::ptr::with_exposed_provenance_mut::<u8>(core::arch::wasm32::memory_grow(0, 32) << 16);
    // SAFETY: these pages have just been added, and nothing else knows of them.
    let pages = unsafe { std::slice::from_raw_parts_mut(start, 32 << 16) };
    let was_stained = black_box(&*pages).iter().any(|&byte| byte != 0);
    pages.fill(byte);
    was_stained
}
