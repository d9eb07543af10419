//! Makes the final module of an engine. For Python, that joins CPython's shared library, any extensions, the Rust driver and
//! the standard library into one core module. For JavaScript, it adds what is loaded on first use.
//!
//! As a component, CPython would spend most of each job filling the function table that its modules share.

mod arguments;
mod inline;
mod link;
mod module;
mod pack;
mod python_abi;
mod stack;
mod zones;

use anyhow::{Context, Result, bail};
use link::Part;
use module::Module;
use ruzstd::decoding::StreamingDecoder;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;

const USAGE: &str = "usage: engine-linker (unpack CRATE FOLDER | exports FOLDER | python FOLDER DRIVER OUTPUT | \
                     javascript MODULE MAP PACK OUTPUT)";

/// Writes `libpython.so`, and in `lib` the standard library with `_wexec_abi.py` and the time zones.
fn unpack(package: &Path, folder: &Path) -> Result<()> {
    let open = |name| anyhow::Ok(StreamingDecoder::new(File::open(package.join(name)).context(name)?)?);
    tar::Archive::new(open("python-lib.tar.zst")?).unpack(folder.join("lib"))?;
    fs::write(folder.join("lib/_wexec_abi.py"), python_abi::source())?;
    zones::write(&folder.join("lib"))?;
    io::copy(&mut open("libpython3.14.so.zst")?, &mut File::create(folder.join("libpython.so"))?)?;
    Ok(())
}

/// The file of a module to link.
struct Input {
    name: String,
    wasm: Vec<u8>,
    is_extension: bool,
}

impl Input {
    fn read(path: &Path, is_extension: bool) -> Result<Self> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, wasm: fs::read(path).with_context(|| path.display().to_string())?, is_extension })
    }

    fn parse(&self) -> Result<Part<'_>> {
        let module = Module::parse(&self.wasm).with_context(|| format!("in `{}`", self.name))?;
        Ok(Part { name: &self.name, module, is_extension: self.is_extension })
    }
}

/// Reads `libpython.so` in `folder`, and then whatever that has in `libraries` and in `extensions`.
fn libraries(folder: &Path) -> Result<Vec<Input>> {
    let mut inputs = vec![Input::read(&folder.join("libpython.so"), false)?];
    for (folder, is_extension) in [(folder.join("libraries"), false), (folder.join("extensions"), true)] {
        if folder.exists() {
            for path in fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<BTreeSet<_>>>()? {
                inputs.push(Input::read(&path, is_extension)?);
            }
        }
    }
    Ok(inputs)
}

/// Writes `exports`, which has wasm-ld's flags for the driver.
fn list_exports(folder: &Path) -> Result<()> {
    let inputs = libraries(folder)?;
    let parts = inputs.iter().map(Input::parse).collect::<Result<Vec<_>>>()?;
    let flags = link::wanted_from_driver(&parts).into_iter().map(|name| format!("--export={name}\n"));
    Ok(fs::write(folder.join("exports"), flags.collect::<String>())?)
}

/// The standard library is `bytecode` in `folder`. Until the engine has made that, it is left out, and so are the
/// extensions, which take long to compile.
fn link(folder: &Path, driver: &Path, output: &Path) -> Result<()> {
    let mut inputs = libraries(folder)?;
    inputs.insert(0, Input::read(driver, false)?);
    let mut parts = inputs.iter().map(Input::parse).collect::<Result<Vec<_>>>()?;
    let linked = if folder.join("bytecode").exists() {
        link::link(&parts, &fs::read(folder.join("bytecode"))?)?
    } else {
        // What is wrong with them shows now, and not minutes later.
        link::link(&parts, &[])?;
        parts.retain(|part| !part.is_extension);
        link::link(&parts, &[])?
    };
    finish(&stack::let_grow(&inline::inline(&linked, inline::PYTHON)?, stack::PYTHON)?, output)
}

/// `map` is what wasm-ld wrote when it linked `module`.
fn add_pack(module: &Path, map: &Path, pack: &Path, output: &Path) -> Result<()> {
    let wasm = stack::let_grow(&arguments::raise_limit(&fs::read(module)?)?, stack::JAVASCRIPT)?;
    finish(&pack::add(&wasm, &fs::read_to_string(map)?, &fs::read(pack)?)?, output)
}

fn finish(wasm: &[u8], output: &Path) -> Result<()> {
    wasmparser::validate(wasm).context("the linked module is not valid")?;
    Ok(fs::write(output, wasm)?)
}

fn main() -> Result<()> {
    match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [task, package, folder] if task == "unpack" => unpack(package.as_ref(), folder.as_ref()),
        [task, folder] if task == "exports" => list_exports(folder.as_ref()),
        [task, folder, driver, output] if task == "python" => link(folder.as_ref(), driver.as_ref(), output.as_ref()),
        [task, module, map, pack, output] if task == "javascript" => {
            add_pack(module.as_ref(), map.as_ref(), pack.as_ref(), output.as_ref())
        }
        _ => bail!(USAGE),
    }
}
