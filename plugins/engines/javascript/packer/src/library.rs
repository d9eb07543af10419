//! The files of `lib` as bytecode, and the names that each of Node's modules exports.

use anyhow::{Context as _, Result, bail};
use rquickjs::{CaughtError, Context, Ctx, Error, Runtime, Value, qjs};
use serde_json::json;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs;
use std::path::Path;

type Entries = Vec<(String, Vec<u8>)>;

pub fn entries(library: &Path) -> Result<Entries> {
    let mut entries = node_exports()?;
    let runtime = Runtime::new()?;
    // An unoptimised QuickJS has large frames.
    runtime.set_max_stack_size(0);
    Context::full(&runtime)?.with(|ctx| add_folder(&ctx, library, "", &mut entries))?;
    Ok(entries)
}

fn add_folder(ctx: &Ctx<'_>, folder: &Path, prefix: &str, entries: &mut Entries) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = format!("{prefix}{}", path.file_stem().unwrap_or_default().display());
        if path.is_dir() {
            add_folder(ctx, &path, &format!("{name}/"), entries)?;
        } else {
            entries.push((format!("lib/{name}"), compile(ctx, &name, &fs::read_to_string(&path)?)?));
        }
    }
    Ok(())
}

/// A script may give these names to values of its own. So each file gets them from `native.builtIns`, as they were at first.
const BUILT_INS: &str = "Array ArrayBuffer BigInt Boolean DataView Date Error JSON Map Math Number Object Promise Proxy \
                         RangeError Reflect RegExp Set String Symbol SyntaxError TypeError Uint8Array WeakMap WeakSet";

/// `lib/engine/stacks.js` leaves out the frames whose file starts with `<engine>`.
fn compile(ctx: &Ctx<'_>, name: &str, body: &str) -> Result<Vec<u8>> {
    let is_used = |name: &&str| body.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == *name);
    let used = BUILT_INS.split(' ').filter(is_used).collect::<Vec<_>>().join(", ");
    let built_ins = format!("var {{ {used} }} = native.builtIns ?? globalThis;");
    let source = CString::new(format!("(function (module, require, native) {{ {built_ins} {{ {body}\n}} }})"))?;
    let (file, raw) = (CString::new(format!("<engine>/{name}"))?, ctx.as_raw().as_ptr());
    let flags = qjs::JS_EVAL_FLAG_STRICT | qjs::JS_EVAL_FLAG_COMPILE_ONLY;
    // SAFETY: both texts end in a zero, and the caller owns the value that is returned.
    let code = unsafe {
        Value::from_raw(
            ctx.clone(),
            qjs::JS_Eval(raw, source.as_ptr(), source.count_bytes() as _, file.as_ptr(), flags as _),
        )
    };
    if code.is_exception() {
        bail!("{}", CaughtError::from_error(ctx, Error::Exception));
    }
    let (mut len, flags) = (0, qjs::JS_WRITE_OBJ_BYTECODE | qjs::JS_WRITE_OBJ_STRIP_SOURCE);
    // SAFETY: the code is alive. The buffer has `len` bytes, and is freed once they are copied.
    unsafe {
        let buffer = qjs::JS_WriteObject(raw, &mut len, code.as_raw(), flags as _);
        anyhow::ensure!(!buffer.is_null(), "cannot write the bytecode of `{name}`");
        let bytecode = std::slice::from_raw_parts(buffer, len as _).to_vec();
        qjs::js_free(raw, buffer.cast());
        Ok(bytecode)
    }
}

fn node_exports() -> Result<Entries> {
    let mut modules = BTreeMap::<_, Vec<_>>::new();
    for line in include_str!("node-exports.txt").lines().filter(|line| !line.starts_with('#')) {
        let (module, names) = line.split_once(':').with_context(|| format!("no module in `{line}`"))?;
        modules.entry(module).or_default().extend(names.split_whitespace());
    }
    let all = ("built-ins".to_owned(), json!(modules.keys().collect::<Vec<_>>()));
    let each = modules.iter().map(|(module, names)| (format!("exports/{module}"), json!(names)));
    Ok(each.chain([all]).map(|(name, json)| (name, json.to_string().into_bytes())).collect())
}
