//! Makes the final module of an engine. For Python, that joins CPython's shared library, the Rust driver and the standard
//! library into one core module. For JavaScript, it adds what is loaded on first use.
//!
//! As a component, CPython would spend most of each job filling the function table that its modules share.

mod arguments;
mod link;
mod module;
mod pack;
mod python_abi;
mod stack;
mod zones;

use anyhow::{Context, Result, bail};
use module::Module;
use ruzstd::decoding::StreamingDecoder;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

const USAGE: &str =
    "usage: engine-linker (unpack CRATE FOLDER | python FOLDER DRIVER OUTPUT | javascript MODULE MAP PACK OUTPUT)";

/// Writes `libpython.so`, the standard library with `_wexec_abi.py` and the time zones in `lib`, and in `exports` the
/// linker's flags for the driver.
fn unpack(package: &Path, folder: &Path) -> Result<()> {
    let open = |name| anyhow::Ok(StreamingDecoder::new(File::open(package.join(name)).context(name)?)?);
    tar::Archive::new(open("python-lib.tar.zst")?).unpack(folder.join("lib"))?;
    fs::write(folder.join("lib/_wexec_abi.py"), python_abi::source())?;
    zones::write(&folder.join("lib"))?;
    let mut library = Vec::new();
    open("libpython3.14.so.zst")?.read_to_end(&mut library)?;
    let flags: String =
        link::wanted_from_driver(&Module::parse(&library)?).map(|it| format!("--export={it}\n")).collect();
    fs::write(folder.join("exports"), flags)?;
    Ok(fs::write(folder.join("libpython.so"), library)?)
}

/// The standard library is `bytecode` in `folder`. It is left out until the engine has made that.
fn link(folder: &Path, driver: &Path, output: &Path) -> Result<()> {
    let (library, driver) = (fs::read(folder.join("libpython.so"))?, fs::read(driver)?);
    let bytecode = folder.join("bytecode");
    let bytecode = if bytecode.exists() { fs::read(bytecode)? } else { Vec::new() };
    let linked = link::link(&Module::parse(&driver)?, &Module::parse(&library)?, &bytecode)?;
    finish(&stack::let_grow(&linked, stack::PYTHON)?, output)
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
        [task, folder, driver, output] if task == "python" => link(folder.as_ref(), driver.as_ref(), output.as_ref()),
        [task, module, map, pack, output] if task == "javascript" => {
            add_pack(module.as_ref(), map.as_ref(), pack.as_ref(), output.as_ref())
        }
        _ => bail!(USAGE),
    }
}
