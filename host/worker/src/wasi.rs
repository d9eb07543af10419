//! WASI: what a guest is granted, and the calls in which wasmtime's own would break a promise or a program.

use crate::guest::Guest;
use crate::link::Link;
use crate::listing;
use crate::stdio::{Input, Output};
use std::collections::HashSet;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;
use wasmtime::error::Context;
use wasmtime::{AsContextMut, Caller, Linker, Result};
use wasmtime_wasi::p0::{self, wasi_unstable};
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self, WasiSnapshotPreview1};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtxBuilder, WasiView};
use wexec_wire::control::Stdio;
use wexec_wire::message::PluginSetup;
use wexec_wire::sys::confine::Access;
use wexec_wire::sys::folder;

pub(crate) const MODULE: &str = "wasi_snapshot_preview1";
/// Its first name, under which a few of its types differ.
pub(crate) const OLD_MODULE: &str = "wasi_unstable";
pub(crate) const MODULES: [&str; 2] = [MODULE, OLD_MODULE];

/// Bounds on what WASI allocates for a guest: random bytes in one call, and handles at one time.
const MAX_RANDOM: u64 = 16 << 20;
const MAX_RESOURCES: usize = 1 << 16;
/// The ids of the process's and the thread's.
const CPU_CLOCKS: [i32; 2] = [2, 3];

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
pub(crate) fn builder(link: &'static Link, setup: &PluginSetup, invocation: Invocation<'_>) -> WasiCtxBuilder {
    let mut builder = WasiCtxBuilder::new();
    builder.arg(&setup.name).args(invocation.args);
    let overridden: HashSet<_> = invocation.env.iter().map(|(key, _)| key).collect();
    for (key, value) in setup.env.iter().filter(|(key, _)| !overridden.contains(key)) {
        builder.env(key, value);
    }
    builder.envs(invocation.env).stdout(Output(link, Stdio::Out)).stderr(Output(link, Stdio::Err));
    if let Some(stdin) = invocation.stdin {
        builder.stdin(stdin);
    }
    // A thread hand-off would cost more than most file operations. One that blocks is ended by the kill.
    builder.allow_blocking_current_thread(true).max_random_size(MAX_RANDOM);
    builder
}

pub(crate) fn grant(
    builder: &mut WasiCtxBuilder,
    setup: &PluginSetup,
    grants: &[(File, Access)],
    scratch: Option<BorrowedFd<'_>>,
) -> Result<()> {
    let scratch = scratch.zip(setup.scratch.as_deref()).map(|(host, guest)| (host, guest, Access::ReadWrite));
    let mounts = setup.mounts.iter().map(|mount| (grants[mount.grant].0.as_fd(), &*mount.guest, grants[mount.grant].1));
    let mut folders: Vec<_> = scratch.into_iter().chain(mounts).collect();
    // Go and Zig resolve relative paths in the first folder, so one at `/` or `.` goes there.
    folders.sort_by_key(|(_, guest, _)| !guest.split('/').all(|part| matches!(part, "" | ".")));
    for (host, guest, access) in folders {
        let permissions = if access == Access::Read { FsPerms::ReadOnly } else { FsPerms::ReadWrite };
        // wasmtime only takes a path, and this is the one path that no guest can redirect.
        folder::enter(host).with_context(|| format!("cannot enter `{guest}`"))?;
        builder.preopened_dir(".", guest, permissions).with_context(|| format!("cannot open `{guest}`"))?;
    }
    Ok(())
}

/// A 0.1 context wraps a 0.2 one, so it serves components too.
pub(crate) fn build(builder: &mut WasiCtxBuilder) -> Box<WasiP1Ctx> {
    let mut context = Box::new(builder.build_p1());
    context.ctx().table.set_max_capacity(MAX_RESOURCES);
    context
}

/// `module` is one of [`MODULES`].
pub(crate) fn add_to_linker(linker: &mut Linker<Guest>, module: &str) -> Result<()> {
    let is_old = module == OLD_MODULE;
    if is_old {
        p0::add_to_linker_async(linker, Guest::wasi)?;
    } else {
        p1::add_to_linker_async(linker, Guest::wasi)?;
    }
    linker.allow_shadowing(true);
    // wasmtime's refuses codes from 126 up.
    linker.func_wrap(module, "proc_exit", |code: i32| -> Result<()> { Err(I32Exit(code).into()) })?;
    linker.func_wrap_async(module, "poll_oneoff", move |caller: Caller<'_, Guest>, arguments| {
        let link = caller.data().link;
        Box::new(async move { link.stoppable(poll_oneoff(caller, arguments, is_old)).await? })
    })?;
    linker
        .func_wrap_async(module, "fd_readdir", |caller, arguments| Box::new(listing::fd_readdir(caller, arguments)))?;
    // wasmtime's have no clocks of CPU time.
    linker.func_wrap(module, "clock_res_get", |mut caller: Caller<'_, Guest>, clock: i32, result: i32| {
        let (memory, guest) = crate::abi::memory(&mut caller)?.data_and_store_mut(&mut caller);
        if CPU_CLOCKS.contains(&clock) {
            return write_time(memory, result, Duration::from_nanos(1));
        }
        wasi_snapshot_preview1::clock_res_get(guest.wasi(), &mut wiggle::GuestMemory::Unshared(memory), clock, result)
    })?;
    linker.func_wrap(module, "clock_time_get", clock_time_get)?;
    Ok(())
}

/// Both CPU clocks count the time that the instance's jobs have been charged for.
fn clock_time_get(mut caller: Caller<'_, Guest>, clock: i32, precision: i64, result: i32) -> Result<i32> {
    let (memory, guest) = crate::abi::memory(&mut caller)?.data_and_store_mut(&mut caller);
    if CPU_CLOCKS.contains(&clock) {
        // A reading that was extrapolated may be ahead of the next.
        guest.cpu_reading = guest.cpu_reading.max(guest.earlier_cpu + guest.link.cpu_used());
        return write_time(memory, result, guest.cpu_reading);
    }
    let mut memory = wiggle::GuestMemory::Unshared(memory);
    wasi_snapshot_preview1::clock_time_get(guest.wasi(), &mut memory, clock, precision, result)
}

/// Returns the `errno` of success.
fn write_time(memory: &mut [u8], pointer: i32, time: Duration) -> Result<i32> {
    let range = crate::abi::range(memory, pointer as u32, size_of::<u64>())?;
    memory[range].copy_from_slice(&(time.as_nanos() as u64).to_le_bytes());
    Ok(0)
}

/// wasmtime's puts the whole thread to sleep for a lone relative clock, out of reach of the deadline.
async fn poll_oneoff(mut caller: Caller<'_, Guest>, arguments: (i32, i32, i32, i32), is_old: bool) -> Result<i32> {
    let (subscriptions, events, count, event_count) = arguments;
    let fuel = caller.as_context_mut().hostcall_fuel();
    let (memory, guest) = crate::abi::memory(&mut caller)?.data_and_store_mut(&mut caller);

    // The layout of a `subscription`: its tag is at 8, and a clock has its timeout at 24 and its flags at 40.
    // Under the old name, those two are 8 bytes further on.
    let start = subscriptions as u32 as usize;
    let timeout_at = start + if is_old { 32 } else { 24 };
    let is_lone_sleep = count == 1
        && memory.get(start + 8) == Some(&0)
        && memory.get(timeout_at + 16).is_some_and(|flags| flags & 1 == 0);
    let mut nanos = None;
    if let Some(timeout) = memory.get_mut(timeout_at..).filter(|_| is_lone_sleep).and_then(<[u8]>::first_chunk_mut::<8>)
    {
        // Sleep here, and leave the rest to wasmtime by showing it a sleep of no time.
        tokio::time::sleep(Duration::from_nanos(u64::from_le_bytes(*timeout))).await;
        nanos = Some(std::mem::take(timeout));
    }
    let context = guest.wasi();
    context.set_hostcall_fuel(fuel);
    let mut view = wiggle::GuestMemory::Unshared(memory);
    let errno = if is_old {
        wasi_unstable::poll_oneoff(context, &mut view, subscriptions, events, count, event_count).await
    } else {
        wasi_snapshot_preview1::poll_oneoff(context, &mut view, subscriptions, events, count, event_count).await
    };
    // Put the timeout back, unless the guest had the event (32 bytes) written over it.
    let events = events as u32 as usize;
    if let Some(nanos) = nanos.filter(|_| events + 32 <= timeout_at || events >= timeout_at + 8) {
        memory[timeout_at..timeout_at + 8].copy_from_slice(&nanos);
    }
    errno
}
