//! What a script has of its job: facts, the standard streams, the clock and random numbers.

use super::add;
use crate::text::{Text, with_bytes, with_utf8};
use crate::{can_be_called, fact, grants, is_lasting};
use rquickjs::{Ctx, Exception, Object, Result, TypedArray, Value, qjs};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::cell::Cell;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};
use wexec_engine_abi::{Fact, guest};

const WASM_PAGE: usize = 1 << 16;

thread_local! {
    /// The state of `Math.random`. Zero is unseeded.
    static RANDOM: Cell<u64> = const { Cell::new(0) };
    /// When this instance first looked at the clock.
    static ORIGIN: Cell<Option<Instant>> = const { Cell::new(None) };
    /// Whether the script has exited with 0 or been stopped, and is being unwound.
    static HAS_EXITED: Cell<bool> = const { Cell::new(false) };
}

pub fn add_functions(native: &Object<'_>) -> Result<()> {
    add!(
        native,
        "args": || std::env::args().skip(1).collect::<Vec<_>>(),
        "config": |Text(key): Text| guest::config(key.as_bytes()).and_then(|value| String::from_utf8(value).ok()),
        "declaredFunctions": || fact(Fact::Functions),
        "env": || std::env::vars().map(|(key, value)| vec![key, value]).collect::<Vec<_>>(),
        "exit": exit,
        "hostFunctions": || fact(Fact::HostFunctions),
        "language": || fact(Fact::Language),
        "memorySize": || (std::arch::wasm32::memory_size::<0>() as f64) * WASM_PAGE as f64,
        "now": now,
        "outputLeft": || fact(Fact::OutputLeft),
        "packages": || fact(Fact::Packages),
        "preloads": || fact(Fact::Preload),
        "prepared": || fact(Fact::Prepared),
        "print": print,
        "random": random,
        "randomBytes": random_bytes,
        "scratch": || fact(Fact::Scratch),
        "scriptName": || fact(Fact::Name),
        "scriptPath": || fact(Fact::Location),
        "scriptSource": || fact(Fact::Source),
        "sleep": |millis: f64| std::thread::sleep(duration(millis)),
        "stop": stop,
        "timeZone": || std::env::var("TZ").ok(),
        "waitForInput": wait_for_input,
        "wexecRead": read,
        "wexecReadFolder": read_folder,
        "wexecReadLine": read_line,
        "wexecWrite": write_file,
    );
    Ok(())
}

pub fn forget_seed() {
    RANDOM.set(0);
}

pub fn forget_clock() {
    ORIGIN.set(None);
}

/// In milliseconds.
fn now() -> f64 {
    let now = Instant::now();
    let origin = ORIGIN.get().unwrap_or(now);
    ORIGIN.set(Some(origin));
    now.duration_since(origin).as_secs_f64() * 1e3
}

fn duration(millis: f64) -> Duration {
    Duration::try_from_secs_f64(millis / 1e3).unwrap_or_default()
}

/// Returns whether reading stdin would now end at once, be that with an error.
fn wait_for_input(millis: f64) -> bool {
    let (stdin, timeout) = (io::stdin(), Timespec::try_from(duration(millis)).unwrap_or_default());
    poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&timeout)) != Ok(0)
}

/// SplitMix64. QuickJS's own generator is seeded only once, when the engine is built.
fn random() -> f64 {
    if RANDOM.get() == 0 {
        let mut seed = [0; 8];
        guest::fill_random(&mut seed);
        RANDOM.set(u64::from_le_bytes(seed));
    }
    let state = RANDOM.get().wrapping_add(0x9e37_79b9_7f4a_7c15);
    RANDOM.set(state);
    let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1_u64 << 53) as f64
}

fn random_bytes(ctx: Ctx<'_>, len: usize) -> Result<TypedArray<'_, u8>> {
    let mut bytes = vec![0; len];
    guest::fill_random(&mut bytes);
    TypedArray::new_copy(ctx, bytes)
}

/// An instance that lasts keeps its state when a call exits with 0.
fn exit(ctx: Ctx<'_>, code: i32) -> Result<()> {
    if code != 0 || !can_be_called() || !is_lasting() {
        std::process::exit(code)
    }
    stop(ctx)
}

/// Ends the call with no result, by throwing what no script can catch.
pub(super) fn stop(ctx: Ctx<'_>) -> Result<()> {
    let error = Exception::from_message(ctx.clone(), "it exited")?;
    // SAFETY: both the context and the error are alive.
    unsafe { qjs::JS_SetUncatchableError(ctx.as_raw().as_ptr(), error.as_raw()) };
    HAS_EXITED.set(true);
    Err(error.throw())
}

pub fn has_exited() -> bool {
    HAS_EXITED.get()
}

pub fn set_exit(has_exited: bool) {
    HAS_EXITED.set(has_exited);
}

pub fn take_exit() -> bool {
    has_exited() && HAS_EXITED.take()
}

/// Writes a line to stderr. That the script cannot be told is no further failure.
pub fn complain(text: &str) {
    let _ = io::stderr().write_all(format!("{}\n", text.trim_end()).as_bytes());
}

fn or_throw<T>(ctx: &Ctx<'_>, what: &str, result: io::Result<T>) -> Result<T> {
    result.map_err(|error| match error.kind() {
        io::ErrorKind::OutOfMemory => Exception::throw_internal(ctx, "out of memory"),
        _ => Exception::throw_message(ctx, &format!("cannot {what}: {error}")),
    })
}

/// Lends the bytes of a string or of a `Uint8Array`.
fn with_data<T>(data: Value<'_>, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
    match data.try_into_string() {
        Ok(string) => with_utf8(string, |text| read(text.as_bytes())),
        Err(array) => Ok(with_bytes(&TypedArray::from_value(array)?, |bytes| read(bytes))),
    }
}

fn print<'js>(ctx: Ctx<'js>, fd: u32, data: Value<'js>) -> Result<()> {
    if has_exited() {
        // `new Promise` catches even what no script can.
        return stop(ctx);
    }
    let stream: &mut dyn Write = if fd == 2 { &mut io::stderr() } else { &mut io::stdout() };
    or_throw(&ctx, "print", with_data(data, |bytes| stream.write_all(bytes).and_then(|()| stream.flush()))?)
}

/// Without a path, it reads the rest of stdin.
fn read(ctx: Ctx<'_>, path: Option<String>) -> Result<TypedArray<'_, u8>> {
    let mut bytes = Vec::new();
    let read = match &path {
        Some(path) => std::fs::File::open(grants::locate(path)).and_then(|mut file| file.read_to_end(&mut bytes)),
        None => io::stdin().read_to_end(&mut bytes),
    };
    or_throw(&ctx, &format!("read `{}`", path.as_deref().unwrap_or("stdin")), read)?;
    TypedArray::new_copy(ctx, bytes)
}

fn read_line(ctx: Ctx<'_>) -> Result<String> {
    let mut line = Vec::new();
    or_throw(&ctx, "read `stdin`", io::BufRead::read_until(&mut io::stdin().lock(), b'\n', &mut line))?;
    Ok(String::from_utf8_lossy(&line).into_owned())
}

fn write_file<'js>(ctx: Ctx<'js>, path: String, data: Value<'js>) -> Result<()> {
    or_throw(&ctx, &format!("write `{path}`"), with_data(data, |bytes| std::fs::write(grants::locate(&path), bytes))?)
}

fn read_folder(ctx: Ctx<'_>, path: String) -> Result<Vec<String>> {
    let name = |entry: io::Result<std::fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
    let names = std::fs::read_dir(grants::locate(&path)).and_then(|entries| entries.map(name).collect());
    or_throw(&ctx, &format!("list `{path}`"), names)
}
