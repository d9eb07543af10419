//! Builds an engine from the sources in `plugins/engines`, which the binary carries.

use crate::embedded::{self, files};
use crate::exit::{Exit, Failure};
use crate::toolchain::{self, TARGET};
use crate::{signals, terminal};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use wexec::{Language, Limit, Limits, Pool};
use wexec_front::engines::{self, Engines};

const SOURCES: &[&[embedded::File]] = &[
    files!("engines/" => "": "Cargo.toml.in" "Cargo.lock.in" "cpython/Cargo.toml.in" "cpython/Cargo.lock.in"),
    &[(".cargo/config.toml", include_str!("../engines/cargo-config.toml"))],
    files!("engines/abi/" => "abi/": "Cargo.toml.in" "src/lib.rs" "src/stack.rs"),
    files!("engines/linker/" => "linker/": "Cargo.toml.in" "src/main.rs" "src/link.rs" "src/module.rs" "src/stack.rs"),
    files!("engines/python/" => "python/": "Cargo.toml.in" "src/lib.rs" "src/cpython.rs" "src/libc.rs" "src/native.rs"),
    files!("engines/python/src/" => "python/src/": "keys.rs" "overrides.rs" "print.rs"),
    files!("engines/javascript/" => "javascript/": "Cargo.toml.in" "src/lib.rs" "src/describe.rs" "src/modules.rs"),
    files!("engines/javascript/src/" => "javascript/src/": "native.rs" "inspect.js" "prelude.js" "web.js"),
    files!("engines/javascript/src/" => "javascript/src/": "event_loop.rs" "json.rs" "json.js" "timers.js"),
];
/// These join the standard library.
const PYTHON_MODULES: &[embedded::File] = files!(
    "engines/python/lib/" => "":
    "_wexec_asyncio.py" "_wexec_describe.py" "_wexec_engine.py" "_wexec_json.py" "_wexec_start.py" "wexec.py"
    "_wexec_abi.py" "_wexec_errors.py" "_wexec_exit.py" "_wexec_files.py" "_wexec_objects.py" "_wexec_random.py"
);
const PYTHON_LICENSES: &[embedded::File] =
    files!("engines/licenses/" => "licenses/": "README.md" "runtime.txt" "python-parts.txt");
const JAVASCRIPT_LICENSES: &[embedded::File] =
    files!("engines/licenses/" => "licenses/": "README.md" "runtime.txt" "javascript.txt");
/// The file of a built engine that has the hash of its sources.
const STAMP: &str = "sources";

fn stamp() -> String {
    let mut hasher = blake3::Hasher::new();
    for (_, contents) in SOURCES.concat().iter().chain(PYTHON_MODULES) {
        hasher.update(blake3::hash(contents.as_bytes()).as_bytes());
    }
    hasher.finalize().to_string()
}

/// Whether the engine is there, and was built from the sources that this binary carries.
pub(crate) fn is_current(engines: &Engines, language: Language) -> bool {
    fs::read_to_string(engines.folder(language).join(STAMP)).is_ok_and(|found| found == stamp())
}

pub(crate) fn check_tools(language: Language) -> Result<(), Failure> {
    toolchain::require_target(&std::env::temp_dir())?;
    if language == Language::JavaScript { toolchain::require_clang() } else { Ok(()) }
}

/// Builds an engine, and puts it in place of any that is there. `work` is a folder for the sources and for cargo.
pub(crate) fn add(engines: &Engines, language: Language, work: &Path, pool: &Pool) -> Result<(), Failure> {
    let cannot_write = |error| Failure::writing(format_args!("`{}`", engines.path().display()), &error);
    fs::create_dir_all(engines.path()).map_err(cannot_write)?;
    let staged = tempfile::Builder::new().prefix(".partial-").tempdir_in(engines.path()).map_err(cannot_write)?;
    let new = staged.path().join("new");
    embedded::write(work, &SOURCES.concat(), str::to_owned)?;

    let build = Build { language, work, pool };
    let (code, image) = if language == Language::Python { build.python(&new)? } else { build.javascript(&new)? };
    Engines::write(&new, &code, &image).and_then(|()| fs::write(new.join(STAMP), stamp())).map_err(cannot_write)?;
    // If there is none, or it cannot be moved, the next step says all that matters.
    let _ = fs::rename(engines.folder(language), staged.path().join("old"));
    fs::rename(new, engines.folder(language)).map_err(cannot_write)
}

struct Build<'a> {
    language: Language,
    work: &'a Path,
    pool: &'a Pool,
}

impl Build<'_> {
    fn javascript(&self, destination: &Path) -> Result<(Vec<u8>, wexec::Bytes), Failure> {
        self.step("compiling QuickJS");
        self.run(self.cargo("build --release --package javascript-engine").args(["--target", TARGET]))?;
        let module = self.work.join("javascript.wasm");
        self.linker(["javascript".as_ref(), self.built("javascript_engine").as_os_str(), module.as_os_str()])?;
        embedded::write(destination, JAVASCRIPT_LICENSES, str::to_owned)?;
        self.step("starting the interpreter");
        Ok((read(&module)?, engines::start(self.pool.plugin(&module).limits(limits()))?))
    }

    fn python(&self, destination: &Path) -> Result<(Vec<u8>, wexec::Bytes), Failure> {
        self.step("fetching CPython");
        let unpacked = tempfile::tempdir_in(self.work).map_err(Failure::internal)?;
        let (folder, library) = (unpacked.path(), unpacked.path().join("lib"));
        self.linker(["unpack".as_ref(), self.fetch_cpython()?.as_os_str(), folder.as_os_str()])?;
        embedded::write(&library, PYTHON_MODULES, str::to_owned)?;
        embedded::write(destination, PYTHON_LICENSES, str::to_owned)?;
        fs::copy(library.join("LICENSE.txt"), destination.join("licenses/python.txt")).map_err(Failure::internal)?;

        self.step("compiling the driver");
        let exports = format!("link-arg=@{}", folder.join("exports").display());
        self.run(
            self.cargo("rustc --release --package python-engine").args(["--target", TARGET, "--", "-C", &exports]),
        )?;
        let (driver, module) = (self.built("python_engine"), folder.join("python.wasm"));
        let link = || self.linker(["python".as_ref(), folder.as_os_str(), driver.as_os_str(), module.as_os_str()]);
        let engine = || self.pool.plugin(&module).limits(limits()).dir(&library, "/usr/lib/python3.14");

        self.step("compiling the standard library");
        link()?;
        engines::start(engine().dir_rw(folder, "/out").config("pack", "/out/bytecode"))?;
        self.step("starting the interpreter");
        link()?;
        Ok((read(&module)?, engines::start(engine())?))
    }

    /// Returns the folder of the crate that carries CPython.
    fn fetch_cpython(&self) -> Result<PathBuf, Failure> {
        let mut cargo = self.cargo("metadata --quiet --format-version=1 --manifest-path cpython/Cargo.toml");
        let json = self.run(cargo.args(["--filter-platform", TARGET]))?;
        let metadata: cargo_metadata::Metadata = serde_json::from_slice(&json).map_err(Failure::internal)?;
        let package = metadata.packages.into_iter().find(|package| package.name == "componentize-py");
        let manifest = package.ok_or_else(|| Failure::internal("cargo did not fetch `componentize-py`"))?.manifest_path;
        Ok(manifest.with_file_name("").into())
    }

    fn linker(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<(), Failure> {
        self.run(self.cargo("run --quiet --package engine-linker").arg("--").args(arguments)).map(drop)
    }

    fn cargo(&self, arguments: &str) -> Command {
        let mut cargo = toolchain::cargo(self.work);
        cargo.args(arguments.split(' ')).arg("--locked").env("CARGO_TARGET_DIR", self.work.join("target"));
        // These would take the place of the engines' own settings.
        for name in ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "CARGO_BUILD_TARGET", "CFLAGS"] {
            cargo.env_remove(name);
        }
        cargo
    }

    fn run(&self, cargo: &mut Command) -> Result<Vec<u8>, Failure> {
        match toolchain::output(cargo)? {
            _ if signals::has_received() => Err(wexec::JobError::Cancelled.into()),
            Some(output) => Ok(output),
            None => Err(Failure::Other(Exit::FAILED, format!("cargo could not build the {} engine", self.language))),
        }
    }

    fn built(&self, name: &str) -> PathBuf {
        self.work.join(format!("target/{TARGET}/release/{name}.wasm"))
    }

    fn step(&self, what: &str) {
        terminal::note(format_args!("wexec: {}: {what}", self.language.id()));
    }
}

fn limits() -> Limits {
    Limits::default().timeout(Limit::Unlimited).compile_timeout(Limit::Unlimited).stack(8 << 20)
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    fs::read(path).map_err(|error| Failure::internal(format_args!("cannot read `{}`: {error}", path.display())))
}
