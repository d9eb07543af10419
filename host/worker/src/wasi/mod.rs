//! WASI: what a guest is granted, and the calls in which wasmtime's own would break a promise or a program.
//!
//! wasmtime does the work on files. The numbers by which a core module names them are [wexec's own](descriptors), and so
//! are its three streams.

mod calls;
mod clocks;
mod collect;
mod context;
mod descriptors;
mod devices;
mod files;
mod listing;
mod memory;
mod random;
mod scratch;
mod stdin;
mod stdio;
mod stdout;
mod stored;
mod waiting;

pub(crate) use calls::add_to_linker;
pub(crate) use clocks::Readings;
pub(crate) use collect::Collected;
pub(crate) use context::{HasWasi, Wasi};
pub(crate) use descriptors::{LeftOpen, SavedDescriptors};
pub(crate) use memory::range;
pub(crate) use scratch::Scratch;
pub(crate) use stdin::Input;
pub(crate) use stored::StoredFiles;

use crate::host::Host;
use clocks::Clocks;
use random::Seeded;
use std::collections::HashSet;
use stdout::Output;
use wasmtime::Result;
use wasmtime::error::Context;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::{FsPerms, WasiCtxBuilder, WasiView};
use wexec_sys::{Access, Folder};
use wexec_wire::control::Stdio;
use wexec_wire::message::PluginSetup;

pub(crate) const MODULE: &str = "wasi_snapshot_preview1";
/// Its first name, under which a few of its types differ.
pub(crate) const OLD_MODULE: &str = "wasi_unstable";
pub(crate) const MODULES: [&str; 2] = [MODULE, OLD_MODULE];

/// Bounds on what WASI allocates for a guest: random bytes in one call, and handles at one time.
const MAX_RANDOM: u64 = 16 << 20;
const MAX_RESOURCES: usize = 1 << 16;

/// What a command has beyond its plugin's set-up.
pub(crate) struct Invocation<'a> {
    pub(crate) args: &'a [String],
    pub(crate) env: &'a [(String, String)],
    pub(crate) stdin: Option<Input>,
}

impl Invocation<'_> {
    pub(crate) const NONE: Self = Self { args: &[], env: &[], stdin: None };
}

/// The part of a context that cannot fail to be made. Sockets are refused unless they are allowed, and they are not.
fn builder(
    host: &'static Host,
    setup: &PluginSetup,
    (clocks, random): (&Clocks, &Option<Seeded>),
    invocation: Invocation<'_>,
) -> WasiCtxBuilder {
    let mut builder = WasiCtxBuilder::new();
    clocks.run();
    builder.monotonic_clock(clocks.clone()).wall_clock(clocks.clone());
    if let Some(random) = random {
        builder
            .secure_random(random.clone())
            .insecure_random(random.clone())
            .insecure_random_seed(random.state().into());
    }
    builder.arg(&setup.name).args(invocation.args);
    let overridden: HashSet<_> = invocation.env.iter().map(|(key, _)| key).collect();
    for (key, value) in setup.env.iter().filter(|(key, _)| !overridden.contains(key)) {
        builder.env(key, value);
    }
    builder.envs(invocation.env).stdout(Output(host, Stdio::Out)).stderr(Output(host, Stdio::Err));
    if let Some(stdin) = invocation.stdin {
        builder.stdin(stdin);
    }
    // A thread hand-off would cost more than most file operations. One that blocks is ended by the kill.
    builder.allow_blocking_current_thread(true).max_random_size(MAX_RANDOM);
    builder
}

fn grant(
    builder: &mut WasiCtxBuilder,
    setup: &PluginSetup,
    grants: &[(Folder, Access)],
    scratch: Option<&Folder>,
) -> Result<()> {
    for (mount, guest) in descriptors::folders(setup) {
        let (folder, access) = match mount.map(|mount| &grants[setup.mounts[mount].grant]) {
            Some((folder, access)) => (folder, *access),
            None => (scratch.context("there is no scratch folder")?, Access::ReadWrite),
        };
        let permissions = if access == Access::Read { FsPerms::ReadOnly } else { FsPerms::ReadWrite };
        // wasmtime only takes a path.
        let opened = folder.with_path(|path| builder.preopened_dir(path, guest, permissions).map(drop));
        opened.with_context(|| format!("cannot enter `{guest}`"))?.with_context(|| format!("cannot open `{guest}`"))?;
    }
    Ok(())
}

/// Replaces some of wasmtime's functions of WASI 0.2.
pub(crate) fn add_to_component_linker<T: HasWasi>(linker: &mut wasmtime::component::Linker<T>) -> Result<()> {
    listing::add_to_component_linker(linker)?;
    waiting::add_to_component_linker(linker)
}

/// A 0.1 context wraps a 0.2 one, so it serves components too.
fn build(builder: &mut WasiCtxBuilder) -> Box<WasiP1Ctx> {
    let mut context = Box::new(builder.build_p1());
    context.ctx().table.set_max_capacity(MAX_RESOURCES);
    context
}
