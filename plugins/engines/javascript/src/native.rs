//! The functions that the prelude is built on.

use crate::{event_loop, json, text};
use rquickjs::{Ctx, Exception, Function, Object, Result, TypedArray, Value, qjs};
use std::cell::Cell;
use std::io::{self, Read, Write};
use std::time::Duration;
use wexec_engine_abi::{Fact, guest, shape};

thread_local! {
    /// The state of `Math.random`. Zero is unseeded.
    static RANDOM: Cell<u64> = const { Cell::new(0) };
    /// Whether the script has called `wexec.exit(0)`, and is being unwound.
    static HAS_EXITED: Cell<bool> = const { Cell::new(false) };
}

pub fn forget_seed() {
    RANDOM.set(0);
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

/// An instance that lasts keeps its state when a call exits with 0, so that throws what no script can catch.
fn exit(ctx: Ctx<'_>, code: i32) -> Result<()> {
    if code != 0 || !crate::engine().can_be_called() || !crate::is_lasting() {
        std::process::exit(code)
    }
    let error = Exception::from_message(ctx.clone(), "it exited")?;
    // SAFETY: both the context and the error are alive.
    unsafe { qjs::JS_SetUncatchableError(ctx.as_raw().as_ptr(), error.as_raw()) };
    HAS_EXITED.set(true);
    Err(error.throw())
}

pub fn has_exited() -> bool {
    HAS_EXITED.get()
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

fn contents(array: &TypedArray<'_, u8>) -> Vec<u8> {
    // SAFETY: no JavaScript runs while the bytes are copied.
    unsafe { array.as_bytes() }.unwrap_or_default().to_vec()
}

fn write(ctx: Ctx<'_>, fd: u32, bytes: TypedArray<'_, u8>) -> Result<()> {
    let mut stream: Box<dyn Write> = if fd == 2 { Box::new(io::stderr()) } else { Box::new(io::stdout()) };
    or_throw(&ctx, "print", stream.write_all(&contents(&bytes)).and_then(|()| stream.flush()))
}

/// Without a path, it reads the rest of stdin.
fn read(ctx: Ctx<'_>, path: Option<String>) -> Result<TypedArray<'_, u8>> {
    let mut bytes = Vec::new();
    let read = match &path {
        Some(path) => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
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

fn write_file(ctx: Ctx<'_>, path: String, bytes: TypedArray<'_, u8>) -> Result<()> {
    or_throw(&ctx, &format!("write `{path}`"), std::fs::write(&path, contents(&bytes)))
}

fn read_folder(ctx: Ctx<'_>, path: String) -> Result<Vec<String>> {
    let name = |entry: io::Result<std::fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
    or_throw(&ctx, &format!("list `{path}`"), std::fs::read_dir(&path).and_then(|entries| entries.map(name).collect()))
}

fn encode(ctx: Ctx<'_>, text: String) -> Result<TypedArray<'_, u8>> {
    TypedArray::new_copy(ctx, text)
}

/// Returns the text, or nothing if `is_fatal` and the bytes are not UTF-8.
fn decode(bytes: TypedArray<'_, u8>, is_fatal: bool) -> Option<String> {
    match String::from_utf8(contents(&bytes)) {
        Ok(text) => Some(text),
        Err(error) => (!is_fatal).then(|| String::from_utf8_lossy(error.as_bytes()).into_owned()),
    }
}

fn random_bytes(ctx: Ctx<'_>, len: usize) -> Result<TypedArray<'_, u8>> {
    let mut bytes = vec![0; len];
    guest::fill_random(&mut bytes);
    TypedArray::new_copy(ctx, bytes)
}

/// Returns an array with the reply, or the text of an error.
fn call_host(ctx: Ctx<'_>, name: String, argument: String, is_spread: bool) -> Result<Value<'_>> {
    let shape = if is_spread { shape::SPREAD } else { 0 };
    match guest::call_host(name.as_bytes(), argument.as_bytes(), shape) {
        Ok(reply) => rquickjs::IntoJs::into_js(vec![json::parse(&ctx, reply)?], &ctx),
        Err(text) => rquickjs::IntoJs::into_js(&*String::from_utf8_lossy(&text), &ctx),
    }
}

/// Returns the value of the last expression, or if `may_await`, a promise of an object with that as `value`.
fn evaluate(ctx: Ctx<'_>, code: String, name: String, may_await: bool) -> Result<Value<'_>> {
    let mut options = crate::named(&name);
    (options.strict, options.promise) = (false, may_await);
    ctx.eval_with_options(code, options)
}

pub fn functions<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let object = Object::new(ctx.clone())?;
    macro_rules! add {
        ($($name:literal: $function:expr,)*) => {
            $(object.set($name, Function::new(ctx.clone(), $function)?.with_name($name)?)?;)*
        };
    }
    add! {
        "args": || std::env::args().skip(1).collect::<Vec<_>>(),
        "callHost": call_host,
        "config": |key: String| guest::config(key.as_bytes()).and_then(|value| String::from_utf8(value).ok()),
        "decode": decode,
        "encode": encode,
        "env": || std::env::vars().map(|(key, value)| vec![key, value]).collect::<Vec<_>>(),
        "evaluate": evaluate,
        "exit": exit,
        "hostFunctions": || text(Fact::HostFunctions),
        "noteTimer": event_loop::note_timer,
        "random": random,
        "randomBytes": random_bytes,
        "read": read,
        "readFolder": read_folder,
        "readLine": read_line,
        "sleep": |millis: f64| std::thread::sleep(Duration::try_from_secs_f64(millis / 1e3).unwrap_or_default()),
        "write": write,
        "writeFile": write_file,
    }
    Ok(object)
}
