//! Takes a process over before `main` if it was started as a child, and confines it.

use crate::engine::Runtimes;
use crate::{compiler, engine, serve};
use std::ffi::{CStr, c_char, c_int};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use wexec_wire::frame::{self, Bounds, Decoder, FrameError};
use wexec_wire::message::{Build, Confinement, Hello, Role, Seat, Setup, Started, WorkerSetup, missing_layers};
use wexec_wire::sys::confine::{self, Access};
use wexec_wire::sys::memory::Footprint;
use wexec_wire::sys::{fd, process};
use wexec_wire::{BUILT_IN_WORKER, DESCRIPTORS_FD, PROGRAM_NAME};

const USAGE: &str = "usage: wexec-worker <worker_id> <num_workers> <num_groups> <read_fd> <write_fd>
This is the worker process of a wexec pool, which starts it by itself.";

/// glibc passes `argc` and `argv` to constructors. The priority puts this before any of the embedder's own.
#[used]
#[unsafe(link_section = ".init_array.00101")]
static CONSTRUCTOR: unsafe extern "C" fn(c_int, *const *const c_char) = take_over;

/// The build of the child that running this process's executable under [`PROGRAM_NAME`] gives, if it gives one.
fn built_in() -> Option<Build> {
    process::is_in_executable(take_over as *const ()).then(engine::build)
}

/// # Safety
///
/// With glibc, `argv` must hold `argc` C strings.
unsafe extern "C" fn take_over(argc: c_int, argv: *const *const c_char) {
    if !cfg!(target_env = "gnu") || argc < 1 {
        return;
    }
    // SAFETY: the caller promises that the first `argc` entries are C strings.
    let mut arguments = (0..argc as usize).map(|index| unsafe { CStr::from_ptr(*argv.add(index)) });
    if arguments.next().map(CStr::to_bytes) != Some(PROGRAM_NAME.as_bytes()) {
        BUILT_IN_WORKER.get_or_init(|| built_in);
        return;
    }
    if process::is_privileged_exec() {
        refuse("wexec-worker: refusing to run from a set-uid or set-gid executable");
    }
    let numbers: Option<Vec<u32>> = arguments.map(|argument| argument.to_str().ok()?.parse().ok()).collect();
    let Some(&[worker_id, num_workers, num_groups, read_fd, write_fd]) = numbers.as_deref() else { refuse(USAGE) };
    if worker_id >= num_workers || !num_workers.is_multiple_of(num_groups) {
        refuse(USAGE);
    }
    // SAFETY: nothing else has run in this process, and it never returns to code that could own a descriptor.
    let detached = unsafe { confine::detach(c"wexec-worker", DESCRIPTORS_FD + 1) };
    let (Ok(input), Ok(output)) = (fd::inherited(read_fd as RawFd), fd::inherited(write_fd as RawFd)) else {
        refuse(USAGE)
    };
    let pipes = Pipes { input, decoder: Decoder::default(), output };
    let result = run(pipes, Seat { worker_id, num_workers, num_groups }, detached);
    process::exit_now(i32::from(!matches!(result, Ok(()) | Err(FrameError::Closed))))
}

fn refuse(message: &str) -> ! {
    let _ = writeln!(io::stderr(), "{message}");
    process::exit_now(2)
}

/// A child's ends of its pipes.
pub(crate) struct Pipes {
    pub(crate) input: File,
    pub(crate) decoder: Decoder,
    pub(crate) output: File,
}

impl Pipes {
    fn receive<M: serde::de::DeserializeOwned>(&mut self) -> Result<M, FrameError> {
        self.decoder.message(&mut &self.input, Bounds::NONE)?.ok_or(FrameError::Closed)
    }

    pub(crate) fn send(&self, message: &impl serde::Serialize, bulk: &[u8]) -> io::Result<()> {
        let mut head = Vec::new();
        frame::start_frame(&mut head, message, bulk.len());
        frame::write_all(&mut &self.output, &mut [io::IoSlice::new(&head), io::IoSlice::new(bulk)])
    }

    /// Tells the host how the start went, and passes on what was made for it.
    fn report<T>(&self, started: io::Result<(Confinement, T)>) -> io::Result<T> {
        let report: Started = started.as_ref().map(|(confinement, _)| *confinement).map_err(ToString::to_string);
        self.send(&report, &[])?;
        started.map(|(_, made)| made)
    }
}

fn run(mut pipes: Pipes, seat: Seat, detached: io::Result<()>) -> Result<(), FrameError> {
    pipes.send(&Hello::ours(), &[])?;
    if pipes.receive::<Hello>()? != Hello::ours() {
        return Err(FrameError::Malformed);
    }
    let Setup { role, require_confinement, build } = pipes.receive()?;
    if build.is_some_and(|build| build != engine::build()) {
        let why = "the worker program has been replaced by another build; make a new pool";
        return Ok(pipes.report(Err(io::Error::other(why)))?);
    }
    match role {
        Role::Probe => {
            pipes.report(detached.and_then(|()| confine(&[], require_confinement, || Ok(()))))?;
            Ok(pipes.send(&engine::build(), &[])?)
        }
        Role::Compiler(order) => {
            let start = || compiler::start(&pipes.input, &order);
            pipes.report(detached.and_then(|()| confine(&[], require_confinement, start)))?;
            compiler::run(pipes, &order)
        }
        Role::Worker { expected } => {
            let mut runtimes = Runtimes::default();
            if let Some(settings) = expected {
                runtimes.prepare(settings);
            }
            let setup: WorkerSetup = pipes.receive()?;
            let descriptors = fd::inherited(DESCRIPTORS_FD)?;
            let scratch = setup.has_scratch.then_some(Access::ReadWrite);
            let accesses: Vec<_> = setup.grants.iter().copied().chain(scratch).collect();
            let files = fd::receive_descriptors(descriptors.as_fd(), 1 + accesses.len())?;
            let grants: Vec<_> = files[1..].iter().map(AsFd::as_fd).zip(accesses).collect();
            let footprint = Footprint::open().ok();
            let start = || serve::Worker::start(&pipes, &setup, seat, footprint, descriptors, &files);
            let worker = pipes.report(detached.and_then(|()| confine(&grants, require_confinement, start)))?;
            drop(files);
            worker.serve(pipes.decoder, runtimes)
        }
    }
}

/// Raises the second wall. `start_threads` runs at the one point where threads get all of it and may still be set up.
fn confine<T>(
    grants: &[(BorrowedFd<'_>, Access)],
    required: bool,
    start_threads: impl FnOnce() -> io::Result<T>,
) -> io::Result<(Confinement, T)> {
    // This opens `/proc/self/pagemap` for good, which cannot be done after the next step.
    let pagemap_scan = wasmtime::PoolingAllocationConfig::is_pagemap_scan_available();
    let landlock = confine::hide_files(grants.iter().copied())?;
    let made = start_threads()?;
    let seccomp = confine::filter_system_calls(grants.iter().map(|&(_, access)| access).max())?;
    let confinement = Confinement::new(landlock, seccomp, pagemap_scan);
    match missing_layers(confinement) {
        Some(layers) if required => {
            Err(io::Error::other(format!("confinement is required, but this kernel lacks {layers}")))
        }
        _ => Ok((confinement, made)),
    }
}
