//! Measures wexec against Extism, bare wasmtime and native code. `docs/performance.md` has the method and figures.
//!
//! `cargo xtask bench [SECTION...]` builds what it needs and runs it. Every result is checked.

mod calls;
mod chart;
mod cluster;
mod command_line;
mod extism;
mod floor;
mod logic;
mod measure;
mod network;
mod package;
mod peers;
mod programs;
mod saving;
mod scaling;
mod science;
mod scripts;
mod server;
mod supervision;
mod tenants;
mod workloads;

use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;

/// What every section needs.
pub(crate) struct Bench {
    pub(crate) cores: usize,
    /// Cargo's target folder.
    target: PathBuf,
    pub(crate) folder: tempfile::TempDir,
}

impl Bench {
    pub(crate) fn guest(&self, name: &str) -> PathBuf {
        self.target.join(format!("plugins/wasm32-wasip1/release/{name}.wasm"))
    }

    pub(crate) fn component(&self, name: &str) -> PathBuf {
        self.target.join(format!("plugins/wasm32-wasip2/release/{name}.wasm"))
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A pool with confinement, timeouts and the default limits.
    pub(crate) fn pool(&self, workers: usize) -> Result<wexec::Pool> {
        Ok(self.builder(workers).build()?)
    }

    pub(crate) fn builder(&self, workers: usize) -> wexec::PoolBuilder {
        wexec::Pool::builder()
            .workers(workers)
            .require_confinement(true)
            .cache(wexec::Cache::new(self.path("cache")))
            .engine_dir(self.target.join("tmp/engines"))
    }

    pub(crate) fn wexec(&self, subcommand: &str) -> Command {
        let mut command = Command::new(self.target.join("release/wexec"));
        // Cargo sets the library path, which would slow down the start of every process.
        command.arg(subcommand).env("WEXEC_CACHE_DIR", self.path("cache")).env_remove("LD_LIBRARY_PATH");
        command.env("WEXEC_ENGINE_DIR", self.target.join("tmp/engines"));
        command
    }
}

type Section = fn(&Bench) -> Result<()>;

/// The sections of each table.
const TOPICS: &[(&str, &[(&str, Section)])] = &[
    (
        "Programs, for a judge or a trainer",
        &[
            ("programs", programs::all),
            ("computing", programs::computing),
            ("processes", scripts::processes),
            ("run", command_line::run),
            ("imports", scripts::imports),
            ("judge", command_line::judge),
        ],
    ),
    (
        "Snippets and sessions, for an agent",
        &[("sessions", package::sessions), ("snippets", scripts::snippets), ("saving", saving::all)],
    ),
    (
        "Records, for a data job",
        &[
            ("map", calls::map),
            ("transforms", scripts::transforms),
            ("others", calls::others),
            ("package", package::calls),
            ("lines", command_line::short_lines),
            ("formats", command_line::formats),
            ("memory", command_line::memory),
        ],
    ),
    ("numpy and pandas", &[("science", science::all)]),
    ("Single calls", &[("call", calls::call), ("payload", calls::payload), ("network", network::all)]),
    (
        "Work and growth",
        &[
            ("compute", workloads::compute),
            ("init", workloads::init),
            ("load", workloads::load),
            ("team", workloads::team),
            ("scaling", scaling::all),
            ("images", scripts::memory),
            ("supervision", supervision::all),
        ],
    ),
    ("Tenants", &[("tenants", tenants::all)]),
    ("Serving", &[("server", server::all), ("cluster", cluster::all)]),
];

fn main() -> Result<()> {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let names: Vec<_> = TOPICS.iter().flat_map(|(_, sections)| *sections).map(|(name, _)| *name).collect();
    ensure!(wanted.iter().all(|name| names.contains(&name.as_str())), "the sections are {}", names.join(", "));
    let target =
        std::env::current_exe()?.ancestors().nth(2).context("the benchmark is not in a target folder")?.to_owned();
    let bench = Bench { cores: std::thread::available_parallelism()?.get(), target, folder: tempfile::tempdir()? };
    println!("{} cores. Times are medians over interleaved rounds, with the quartiles.", bench.cores);
    for (topic, sections) in TOPICS {
        let chosen = sections.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name));
        for (index, (name, section)) in chosen.enumerate() {
            if index == 0 {
                println!(
                    "\n## {topic}\n\n| work | wexec | against | its figure | ratio | target |\n|---|---|---|---|---|---|"
                );
            }
            section(&bench).with_context(|| format!("in the section `{name}`"))?;
        }
    }
    if wanted.is_empty() {
        std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/performance.svg"), chart::draw()?)?;
    }
    Ok(())
}
