//! Builds an engine from the sources in `plugins/engines`, which the binary carries.

use crate::embedded;
use crate::exit::{Exit, Failure};
use crate::toolchain::{self, TARGET};
use crate::{signals, terminal};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use wexec::{Language, Limit, Limits, Pool};
use wexec_engines::{LICENSES, SOURCES};
use wexec_front::engines::{self, Engines, Image};

/// How one engine is built.
pub(crate) struct Recipe {
    pub(crate) name: &'static str,
    /// The language of the scripts that it runs.
    pub(crate) language: Language,
    /// Checks for what it needs beside Rust.
    check_tools: fn() -> Result<(), Failure>,
    /// Its build takes so long that it has to outlast a failure.
    pub(crate) is_slow: bool,
    /// Its own files in `plugins/engines/licenses`.
    licenses: &'static [&'static str],
    build: fn(&Build<'_>) -> Result<Built, Failure>,
}

/// Every engine that can be built.
pub(crate) const RECIPES: &[Recipe] = &[
    Recipe {
        name: "python",
        language: Language::Python,
        check_tools: || Ok(()),
        is_slow: false,
        licenses: PYTHON_LICENSES,
        build: |build| build.python(Python::Plain),
    },
    Recipe {
        name: "javascript",
        language: Language::JavaScript,
        check_tools: toolchain::require_clang,
        is_slow: false,
        licenses: &["javascript.txt", "javascript-crates.txt"],
        build: |build| build.javascript(),
    },
    Recipe {
        name: "python-science",
        language: Language::Python,
        check_tools: toolchain::require_cpython,
        is_slow: true,
        licenses: PYTHON_LICENSES,
        build: |build| build.python(Python::Science),
    },
];

const PYTHON_LICENSES: &[&str] = &["python-crates.txt", "python-parts.txt"];

/// The files in `plugins/engines/licenses` that go with every engine.
const SHARED_LICENSES: [&str; 2] = ["README.md", "runtime.txt"];

pub(crate) fn check_tools(recipe: &Recipe) -> Result<(), Failure> {
    toolchain::require_target(&std::env::temp_dir())?;
    (recipe.check_tools)()
}

/// Builds an engine, and puts it in place of any that is there. `work` is a folder for the sources and for cargo.
pub(crate) fn add(engines: &Engines, recipe: &Recipe, work: &Path, pool: &Pool) -> Result<(), Failure> {
    let cannot_write = |error| Failure::writing(format_args!("`{}`", engines.path().display()), &error);
    fs::create_dir_all(engines.path()).map_err(cannot_write)?;
    let staged = tempfile::Builder::new().prefix(".partial-").tempdir_in(engines.path()).map_err(cannot_write)?;
    let new = staged.path().join("new");
    // All that are there get applied, and another release may have left some.
    let _ = fs::remove_dir_all(work.join("science/patches"));
    embedded::write(work, SOURCES, str::to_owned)?;
    let mut licenses = LICENSES.to_vec();
    licenses.retain(|(file, _)| SHARED_LICENSES.contains(file) || recipe.licenses.contains(file));
    embedded::write(&new.join("licenses"), &licenses, str::to_owned)?;

    let Built { code, images } = (recipe.build)(&Build { name: recipe.name, work, destination: &new, pool })?;
    Engines::write(&new, &code, &images).map_err(cannot_write)?;
    // If there is none, or it cannot be moved, the next step says all that matters.
    let _ = fs::rename(engines.folder(recipe.name), staged.path().join("old"));
    fs::rename(new, engines.folder(recipe.name)).map_err(cannot_write)
}

enum Python {
    Plain,
    Science,
}

struct Built {
    code: Vec<u8>,
    images: Vec<(Image, wexec::Bytes)>,
}

struct Build<'a> {
    name: &'a str,
    work: &'a Path,
    /// The folder that becomes the engine's.
    destination: &'a Path,
    pool: &'a Pool,
}

impl Build<'_> {
    fn javascript(&self) -> Result<Built, Failure> {
        let [map, pack, module] =
            ["map", "pack", "wasm"].map(|kind| self.work.join(format!("target/javascript.{kind}")));
        self.step("compiling QuickJS");
        // With `-O0` the linker merges no strings, so its map says which crate each is from.
        let for_linker = ["-zstack-size=1310720", "-O0", &format!("-Map={}", map.display())];
        self.compile("--profile javascript --package javascript-engine", &for_linker)?;
        self.step("packing Node's modules and the locales");
        self.run(self.cargo("run --package javascript-packer").args(["--", "javascript/lib"]).arg(&pack))?;
        let engine = self.built("javascript/javascript_engine");
        self.linker([Path::new("javascript"), &engine, &map, &pack, &module])?;
        self.step("starting the interpreter");
        let engine = || self.pool.plugin(&module).limits(limits());
        let (base, programs) = (engines::start(engine())?, engines::start(engine().config("programs", "yes"))?);
        Ok(Built { code: read(&module)?, images: vec![(Image::Base, base), (Image::Programs, programs)] })
    }

    fn python(&self, which: Python) -> Result<Built, Failure> {
        self.step("fetching CPython");
        let unpacked = tempfile::tempdir_in(self.work).map_err(Failure::internal)?;
        let (folder, library) = (unpacked.path(), unpacked.path().join("lib"));
        self.linker(["unpack".as_ref(), self.fetch_cpython()?.as_os_str(), folder.as_os_str()])?;
        // The engine's own modules join the standard library.
        embedded::write(&library, &embedded::under("python/lib/", SOURCES), str::to_owned)?;
        fs::copy(library.join("LICENSE.txt"), self.destination.join("licenses/python.txt"))
            .map_err(Failure::internal)?;
        let features = match which {
            Python::Plain => "",
            Python::Science => self.add_packages(folder).map(|()| "science")?,
        };

        self.step("compiling the driver");
        self.linker(["exports".as_ref(), folder.as_os_str()])?;
        let for_linker = ["-zstack-size=2097152", &format!("@{}", folder.join("exports").display())];
        self.compile(&format!("--release --package python-engine --features={features}"), &for_linker)?;
        let (driver, module) = (self.built("release/python_engine"), folder.join("python.wasm"));
        let link = || self.linker(["python".as_ref(), folder.as_os_str(), driver.as_os_str(), module.as_os_str()]);
        let engine = || self.pool.plugin(&module).limits(limits()).dir(&library, "/usr/lib/python3.14");

        self.step("compiling the libraries to bytecode");
        link()?;
        engines::start(engine().dir_rw(folder, "/out").config("pack", "/out/bytecode"))?;
        self.step("starting the interpreter");
        link()?;
        let mut images = vec![(Image::Base, engines::start(engine())?)];
        // It keeps a thin state small. With numpy, it would add too much to the engine.
        if let Python::Plain = which {
            images.push((Image::Snippets, engines::start(engine().config("snippets", "yes"))?));
        }
        Ok(Built { code: read(&module)?, images })
    }

    /// Builds numpy and the other packages of `science/recipes.toml`.
    fn add_packages(&self, folder: &Path) -> Result<(), Failure> {
        let mut python = Command::new(toolchain::CPYTHON);
        python.arg("-B").args(["science/build.py", "target/science"].map(|path| self.work.join(path)));
        python.arg(folder).arg(self.destination.join("licenses")).stderr(Stdio::inherit());
        self.run(&mut python).map(drop)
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

    /// Compiles a package to wasm. The linker's stack size is that of the first segment of the stack in linear memory.
    fn compile(&self, package: &str, for_linker: &[&str]) -> Result<(), Failure> {
        let mut cargo = self.cargo(&format!("rustc {package} --target {TARGET}"));
        self.run(cargo.arg("--").args(for_linker.iter().map(|argument| format!("-Clink-arg={argument}")))).map(drop)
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

    fn run(&self, command: &mut Command) -> Result<Vec<u8>, Failure> {
        match toolchain::output(command)? {
            _ if signals::has_received() => Err(wexec::JobError::Cancelled.into()),
            Some(output) => Ok(output),
            None => Err(Failure::Other(Exit::FAILED, format!("the engine `{}` could not be built", self.name))),
        }
    }

    /// `name` starts with the folder of its profile.
    fn built(&self, name: &str) -> PathBuf {
        self.work.join(format!("target/{TARGET}/{name}.wasm"))
    }

    fn step(&self, what: &str) {
        terminal::note(format_args!("wexec: {}: {what}", self.name));
    }
}

fn limits() -> Limits {
    Limits::default().timeout(Limit::Unlimited).compile_timeout(Limit::Unlimited).stack(8 << 20)
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    fs::read(path).map_err(|error| Failure::internal(format_args!("cannot read `{}`: {error}", path.display())))
}
