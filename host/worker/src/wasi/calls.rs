//! The functions of WASI 0.1, under both of its names. Most go to wasmtime, with its numbers in place of the guest's.

use super::context::{HasWasi, Wasi};
use super::descriptors::Stream;
use super::files::{NextFile, code};
use super::memory::range;
use super::{OLD_MODULE, clocks, devices, listing, stdio, waiting};
use wasmtime::{AsContextMut, Caller, Linker, Result};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p0::wasi_unstable;
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self, WasiSnapshotPreview1};
use wexec_engine_abi::Device;
use wexec_wire::control::Stdio;
use wiggle::GuestMemory;

/// One call in progress.
pub(super) struct Call<'a> {
    pub(super) memory: &'a mut [u8],
    pub(super) wasi: &'a mut Wasi,
    /// How many bytes wasmtime may copy out of the guest.
    pub(super) fuel: usize,
    /// Whether it was imported from [`OLD_MODULE`].
    pub(super) is_old: bool,
}

impl<'a> Call<'a> {
    fn new<T: HasWasi>(caller: &'a mut Caller<'_, T>, is_old: bool) -> Result<Self> {
        let fuel = caller.as_context_mut().hostcall_fuel();
        let (memory, data) = T::memory(caller)?.data_and_store_mut(caller);
        Ok(Self { memory, wasi: data.wasi(), fuel, is_old })
    }

    pub(super) fn bytes(&mut self, pointer: i32, len: usize) -> Result<&mut [u8]> {
        let range = range(self.memory, pointer as u32, len)?;
        Ok(&mut self.memory[range])
    }

    /// Writes the call's result, and returns the code of success.
    pub(super) fn answer(&mut self, pointer: i32, bytes: &[u8]) -> Result<i32> {
        self.bytes(pointer, bytes.len())?.copy_from_slice(bytes);
        Ok(code(Ok(())))
    }

    /// Returns wasmtime's number for a descriptor.
    pub(super) fn translate(&mut self, fd: i32) -> i32 {
        let (descriptors, wasi) = self.wasi.files();
        descriptors.translate(wasi, fd as u32) as i32
    }

    fn stream(&mut self, fd: i32) -> Option<Stream> {
        self.wasi.descriptors().stream(fd as u32)
    }

    fn device(&mut self, fd: i32) -> Option<Device> {
        self.wasi.descriptors().device(fd as u32)
    }

    /// Whether `fd` is a stdin that has a size.
    fn is_stdin_file(&mut self, fd: i32) -> bool {
        self.stream(fd) == Some(Stream::In) && self.wasi.stdin.as_ref().is_some_and(|stdin| stdin.len().is_some())
    }
}

/// Calls wasmtime's function. The descriptors in brackets are translated first.
macro_rules! wasmtime {
    ($call:ident, $name:ident[$($fd:ident),*]($($argument:expr),*) $($await:tt)*) => {{
        $(let $fd = $call.translate($fd);)*
        let (wasi, memory) = ($call.wasi.context(), &mut GuestMemory::Unshared($call.memory));
        wasi.set_hostcall_fuel($call.fuel);
        if $call.is_old {
            wasi_unstable::$name(wasi, memory, $($argument),*) $($await)*
        } else {
            wasi_snapshot_preview1::$name(wasi, memory, $($argument),*) $($await)*
        }
    }};
}

/// `module` is one of [`MODULES`](super::MODULES).
pub(crate) fn add_to_linker<T: HasWasi>(linker: &mut Linker<T>, module: &str) -> Result<()> {
    let is_old = module == OLD_MODULE;

    /// Defines a function whose body has `$call`.
    macro_rules! define {
        (async $name:ident($call:ident $(, $argument:ident: $type:ty)*) $body:expr) => {
            linker.func_wrap_async(module, stringify!($name), move |mut caller: Caller<'_, T>, ($($argument,)*): ($($type,)*)| {
                Box::new(async move {
                    let $call = &mut Call::new(&mut caller, is_old)?;
                    $body
                })
            })?;
        };
        ($name:ident($call:ident $(, $argument:ident: $type:ty)*) $body:expr) => {
            linker.func_wrap(module, stringify!($name), move |mut caller: Caller<'_, T> $(, $argument: $type)*| {
                let $call = &mut Call::new(&mut caller, is_old)?;
                $body
            })?;
        };
    }
    /// Defines functions that wasmtime answers alone.
    macro_rules! forward {
        ($(async $name:ident[$($fd:ident),*]($($argument:ident: $type:ty),*);)+) => {$(
            define!(async $name(call $(, $argument: $type)*) wasmtime!(call, $name[$($fd),*]($($argument),*).await));
        )+};
        ($($name:ident[$($fd:ident),*]($($argument:ident: $type:ty),*);)+) => {$(
            define!($name(call $(, $argument: $type)*) wasmtime!(call, $name[$($fd),*]($($argument),*)));
        )+};
    }

    forward! {
        args_get[](pointers: i32, bytes: i32);
        args_sizes_get[](count: i32, len: i32);
        environ_get[](pointers: i32, bytes: i32);
        environ_sizes_get[](count: i32, len: i32);
        fd_allocate[fd](fd: i32, position: i64, len: i64);
        fd_fdstat_set_flags[fd](fd: i32, flags: i32);
        fd_fdstat_set_rights[fd](fd: i32, own: i64, inherited: i64);
        fd_prestat_dir_name[fd](fd: i32, path: i32, len: i32);
        proc_raise[](signal: i32);
        random_get[](bytes: i32, len: i32);
        sched_yield[]();
        sock_recv[fd](fd: i32, parts: i32, count: i32, flags: i32, len: i32, result: i32);
        sock_send[fd](fd: i32, parts: i32, count: i32, flags: i32, result: i32);
        sock_shutdown[fd](fd: i32, how: i32);
    }
    forward! {
        async fd_advise[fd](fd: i32, position: i64, len: i64, advice: i32);
        async fd_datasync[fd](fd: i32);
        async fd_filestat_set_size[fd](fd: i32, size: i64);
        async fd_filestat_set_times[fd](fd: i32, accessed: i64, modified: i64, flags: i32);
        async fd_pwrite[fd](fd: i32, parts: i32, count: i32, position: i64, result: i32);
        async fd_sync[fd](fd: i32);
        async path_create_directory[fd](fd: i32, path: i32, len: i32);
        async path_filestat_get[fd](fd: i32, lookup: i32, path: i32, len: i32, result: i32);
        async path_filestat_set_times[fd](fd: i32, lookup: i32, path: i32, len: i32, at: i64, mt: i64, flags: i32);
        async path_link[fd, to_fd](fd: i32, lookup: i32, path: i32, len: i32, to_fd: i32, to: i32, to_len: i32);
        async path_readlink[fd](fd: i32, path: i32, len: i32, target: i32, room: i32, result: i32);
        async path_remove_directory[fd](fd: i32, path: i32, len: i32);
        async path_rename[fd, to_fd](fd: i32, path: i32, len: i32, to_fd: i32, to: i32, to_len: i32);
        async path_symlink[fd](target: i32, target_len: i32, fd: i32, path: i32, len: i32);
        async path_unlink_file[fd](fd: i32, path: i32, len: i32);
    }
    if !is_old {
        define!(sock_accept(call, fd: i32, flags: i32, result: i32) {
            let (fd, memory) = (call.translate(fd), &mut GuestMemory::Unshared(call.memory));
            wasi_snapshot_preview1::sock_accept(call.wasi.context(), memory, fd, flags, result)
        });
    }

    // libc passes over a descriptor whose tag is not that of a folder, but stops at an error.
    define!(fd_prestat_get(call, fd: i32, result: i32) match call.wasi.descriptors().is_between_folders(fd as u32) {
        true => call.answer(result, &1_u64.to_le_bytes()),
        false => wasmtime!(call, fd_prestat_get[fd](fd, result)),
    });

    // These change the table of descriptors.
    define!(async path_open(
        call, fd: i32, lookup: i32, path: i32, len: i32, how: i32, own: i64, inherited: i64, flags: i32, result: i32
    ) {
        // Checked first, since wasmtime would trap with the file open.
        call.bytes(result, size_of::<u32>())?;
        if !call.wasi.descriptors().has_room_for_a_file() {
            return Ok(code(Err(wasmtime_wasi::p1::types::Errno::Mfile)));
        }
        let next = NextFile::of(call.wasi.context());
        let errno = wasmtime!(call, path_open[fd](fd, lookup, path, len, how, own, inherited, flags, result).await)?;
        if errno != code(Ok(())) {
            return Ok(errno);
        }
        next.make_removable(call.wasi.context());
        let number = u32::from_le_bytes(call.bytes(result, size_of::<u32>())?.try_into()?);
        let path = range(call.memory, path as u32, len as u32 as usize)?;
        let opened = call.wasi.descriptors().add(number, fd as u32, &call.memory[path]);
        call.answer(result, &opened.to_le_bytes())
    });
    define!(fd_close(call, fd: u32) {
        let (descriptors, wasi) = call.wasi.files();
        Ok(code(descriptors.close(wasi, fd)))
    });
    define!(fd_renumber(call, from: u32, to: u32) {
        let (descriptors, wasi) = call.wasi.files();
        Ok(code(descriptors.renumber(wasi, from, to)))
    });

    // These are wexec's own for a stream or a device.
    define!(async fd_write(call, fd: i32, parts: i32, count: i32, result: i32) match call.stream(fd) {
        Some(Stream::Out) => stdio::write(call, Stdio::Out, parts, count, result),
        Some(Stream::Err) => stdio::write(call, Stdio::Err, parts, count, result),
        None if call.device(fd).is_some() => devices::write(call, parts, count, result),
        _ => wasmtime!(call, fd_write[fd](fd, parts, count, result).await),
    });
    define!(async fd_read(call, fd: i32, parts: i32, count: i32, result: i32) match call.stream(fd) {
        Some(Stream::In) => stdio::read(call, parts, count, result),
        None if let Some(device) = call.device(fd) => devices::read(call, device, parts, count, result),
        _ => wasmtime!(call, fd_read[fd](fd, parts, count, result).await),
    });
    define!(async fd_pread(call, fd: i32, parts: i32, count: i32, position: i64, result: i32) {
        if call.is_stdin_file(fd) {
            stdio::read_at(call, parts, count, position as u64, result)
        } else if let Some(device) = call.device(fd) {
            devices::read(call, device, parts, count, result)
        } else if call.stream(fd).is_none() && stdio::has_no_room(call, parts, count)? {
            // wasmtime's answers `EINTR` for ever.
            wasmtime!(call, fd_read[fd](fd, parts, count, result).await)
        } else {
            wasmtime!(call, fd_pread[fd](fd, parts, count, position, result).await)
        }
    });
    define!(async fd_seek(call, fd: i32, offset: i64, whence: i32, result: i32) match call.is_stdin_file(fd) {
        true => stdio::seek(call, offset, whence, result),
        false if call.device(fd).is_some() => devices::tell(call, result),
        false => wasmtime!(call, fd_seek[fd](fd, offset, whence, result).await),
    });
    define!(fd_tell(call, fd: i32, result: i32) match call.is_stdin_file(fd) {
        true => stdio::tell(call, result),
        false if call.device(fd).is_some() => devices::tell(call, result),
        false => wasmtime!(call, fd_tell[fd](fd, result)),
    });
    define!(async fd_fdstat_get(call, fd: i32, result: i32) match call.is_stdin_file(fd) {
        true => stdio::describe_descriptor(call, result),
        false if call.device(fd).is_some() => devices::describe_descriptor(call, result),
        false => wasmtime!(call, fd_fdstat_get[fd](fd, result).await),
    });
    define!(async fd_filestat_get(call, fd: i32, result: i32) match call.is_stdin_file(fd) {
        true => stdio::describe_file(call, result),
        false if let Some(device) = call.device(fd) => devices::describe_file(call, device, result),
        false => wasmtime!(call, fd_filestat_get[fd](fd, result).await),
    });

    define!(async fd_readdir(call, fd: i32, buffer: u32, len: u32, cookie: u64, result: i32) {
        listing::fd_readdir(call, fd, buffer, len, cookie, result).await
    });
    define!(async poll_oneoff(call, subscriptions: i32, events: i32, count: u32, result: i32) {
        call.wasi.host.meter.stoppable(waiting::poll_oneoff(call, subscriptions, events, count, result)).await?
    });
    // wasmtime's have no clocks of CPU time.
    define!(clock_res_get(call, clock: i32, result: i32) match clocks::is_cpu_clock(clock) {
        true => call.answer(result, &1_u64.to_le_bytes()),
        false => wasmtime!(call, clock_res_get[](clock, result)),
    });
    define!(clock_time_get(call, clock: i32, precision: i64, result: i32) match clocks::is_cpu_clock(clock) {
        true => call.answer(result, &call.wasi.clocks.read_cpu(call.wasi.host.meter.cpu_used()).to_le_bytes()),
        false => wasmtime!(call, clock_time_get[](clock, precision, result)),
    });
    // wasmtime's refuses codes from 126 up.
    linker.func_wrap(module, "proc_exit", |code: i32| -> Result<()> { Err(I32Exit(code).into()) })?;
    Ok(())
}
