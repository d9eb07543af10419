//! Takes a process over if it was started as a child, and confines it.

use super::pipes::Pipes;
use super::{compiler, serve};
use crate::compile::config;
use crate::kinds::Runtimes;
use std::io::{self, Write};
use wexec_sys::memory::Footprint;
use wexec_sys::{Access, ChildEnd, Folder, PageTable, confine, process};
use wexec_wire::frame::{Decoder, FrameError};
use wexec_wire::message::{Build, Confinement, Hello, Role, Seat, Setup, WorkerSetup, missing_layers};
use wexec_wire::{BUILT_IN_WORKER, PROGRAM_NAME};

const USAGE: &str = "usage: wexec-worker <worker_id> <num_workers> <num_groups> <read_fd> <write_fd>
This is the worker process of a wexec pool, which starts it by itself.";

wexec_sys::before_main!(take_over);

/// Makes this process a worker if a pool has started it as one, and then does not return.
///
/// On Windows, call it at the top of `main`, unless you set `worker_program`. On Linux with glibc and on macOS, the same has
/// happened before `main`, and the call does nothing.
pub fn take_over_if_worker() {
    take_over(std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()));
}

/// The build of the child that running this process's executable under [`PROGRAM_NAME`] gives, if it gives one.
fn built_in() -> Option<Build> {
    process::is_in_executable(run as *const ()).then(config::build)
}

fn take_over(mut arguments: impl Iterator<Item = String>) {
    if arguments.next().as_deref() != Some(PROGRAM_NAME) {
        BUILT_IN_WORKER.get_or_init(|| built_in);
        return;
    }
    if process::is_privileged_exec() {
        refuse("wexec-worker: refusing to run from a set-uid or set-gid executable");
    }
    let numbers: Option<Vec<u32>> = arguments.map(|argument| argument.parse().ok()).collect();
    let Some(&[worker_id, num_workers, num_groups, input, output]) = numbers.as_deref() else { refuse(USAGE) };
    if worker_id >= num_workers || !num_workers.is_multiple_of(num_groups) {
        refuse(USAGE);
    }
    // SAFETY: the process never returns to code that could own an open file.
    let detached = unsafe { confine::detach(c"wexec-worker") };
    let Ok(end) = ChildEnd::open([input, output]) else { refuse(USAGE) };
    let pipes = Pipes { end, decoder: Decoder::default() };
    let result = run(pipes, Seat { worker_id, num_workers, num_groups }, detached);
    process::exit_now(i32::from(!matches!(result, Ok(()) | Err(FrameError::Closed))))
}

fn refuse(message: &str) -> ! {
    let _ = writeln!(io::stderr(), "{message}");
    process::exit_now(2)
}

fn run(mut pipes: Pipes, seat: Seat, detached: io::Result<()>) -> Result<(), FrameError> {
    pipes.send(&Hello::ours(), &[])?;
    if pipes.receive::<Hello>()? != Hello::ours() {
        return Err(FrameError::Malformed);
    }
    let Setup { role, require_confinement, build } = pipes.receive()?;
    if build.is_some_and(|build| build != config::build()) {
        let why = "the worker program has been replaced by another build; make a new pool";
        return Ok(pipes.report(Err(io::Error::other(why)))?);
    }
    match role {
        Role::Probe => {
            pipes.report(detached.and_then(|()| confine(&[], require_confinement, || Ok(()))))?;
            Ok(pipes.send(&config::build(), &[])?)
        }
        Role::Compiler(order) => {
            let start = || compiler::start(&pipes.end.input, &order);
            let started = detached.and_then(|()| confine(&[], require_confinement, start));
            pipes.report(started)?;
            compiler::run(pipes, &order)
        }
        Role::Worker { expected } => {
            let mut runtimes = Runtimes::default();
            if let Some(settings) = expected {
                runtimes.prepare(settings);
            }
            let setup: WorkerSetup = pipes.receive()?;
            let handles = pipes.end.handles()?;
            let scratch = setup.has_scratch.then_some(Access::ReadWrite);
            let accesses: Vec<_> = setup.grants.iter().copied().chain(scratch).collect();
            let mut received = handles.receive(1 + accesses.len())?;
            let control = received.remove(0);
            let folders: Vec<_> = received.into_iter().map(Folder::from).zip(accesses).collect();
            let views = (Footprint::open().ok(), setup.is_dedicated.then(PageTable::open).and_then(Result::ok));
            let start = || serve::Worker::start(&pipes.end, &setup, seat, views, (handles, control), &folders);
            let started = detached.and_then(|()| confine(&folders, require_confinement, start));
            let worker = pipes.report(started)?;
            drop(folders);
            worker.serve(pipes.decoder, runtimes)
        }
    }
}

/// Raises the second wall. `start_threads` runs at the one point where threads get all of it and may still be set up.
fn confine<T>(
    grants: &[(Folder, Access)],
    required: bool,
    start_threads: impl FnOnce() -> io::Result<T>,
) -> io::Result<(Confinement, T)> {
    // wasmtime opens the table of this process's pages here, for good, which cannot be done after the next step.
    let pagemap_scan = wasmtime::PoolingAllocationConfig::is_pagemap_scan_available();
    let (wall, made) = confine::raise(grants, start_threads)?;
    let confinement = Confinement::new(wall, pagemap_scan);
    match missing_layers(confinement) {
        Some(layers) if required => {
            Err(io::Error::other(format!("confinement is required, but a worker lacks {layers}")))
        }
        _ => Ok((confinement, made)),
    }
}
