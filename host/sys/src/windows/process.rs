//! This process, and the machine that it runs on.

use super::win32::{own, size, this_process};
use std::os::windows::io::AsRawHandle;
use std::path::PathBuf;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use windows_sys::Win32::System::Diagnostics::ToolHelp::*;
use windows_sys::Win32::System::LibraryLoader::*;
use windows_sys::Win32::System::Threading::{GetCurrentThreadId, TerminateProcess};

/// How many handles the host holds for each worker.
pub const HANDLES_PER_WORKER: u64 = 15;

/// The process that made a value. Windows has no `fork`, so that is always this one.
#[derive(Clone, Copy, Debug)]
pub struct Origin(());

impl Origin {
    pub fn this_process() -> Self {
        Self(())
    }

    pub fn is_inherited(self) -> bool {
        false
    }
}

/// The path of this executable. Windows lets nobody change its file.
pub fn executable() -> PathBuf {
    std::env::current_exe().unwrap_or_default()
}

/// How many handles this process may have open.
pub fn max_handles() -> u64 {
    1 << 24
}

/// It is empty if the machine does not tell.
pub fn machine_name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_default()
}

/// Windows has no Ctrl-Z.
pub fn stop() {}

/// Whether this is the oldest thread of the process.
pub fn is_main_thread() -> bool {
    static OLDEST: LazyLock<Option<u32>> = LazyLock::new(|| {
        let mut thread = THREADENTRY32 { dwSize: size::<THREADENTRY32>(), ..Default::default() };
        // SAFETY: the snapshot is new, and `thread` is valid to write and has its size.
        unsafe {
            let all = own(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)).ok()?;
            let mut has_one = Thread32First(all.as_raw_handle(), &mut thread);
            while has_one != 0 && thread.th32OwnerProcessID != std::process::id() {
                has_one = Thread32Next(all.as_raw_handle(), &mut thread);
            }
            (has_one != 0).then_some(thread.th32ThreadID)
        }
    });
    // SAFETY: the call has no preconditions.
    *OLDEST == Some(unsafe { GetCurrentThreadId() })
}

/// Whether `address` is in the executable itself, and not in a library.
pub fn is_in_executable(address: *const ()) -> bool {
    let (flags, mut module) =
        (GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT, null_mut());
    // SAFETY: with that flag the address is not read, and `module` is valid to write.
    unsafe { GetModuleHandleExW(flags, address.cast(), &mut module) != 0 && module == GetModuleHandleW(null()) }
}

/// No program gains privileges only by being started.
pub fn is_privileged_exec() -> bool {
    false
}

/// Ends this process now, running none of the exit handlers that the embedder's libraries registered.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: the call touches no memory.
    unsafe { TerminateProcess(this_process(), code.cast_unsigned()) };
    std::process::abort()
}

/// Windows is a system on which `$run` is not called before `main`.
#[macro_export]
macro_rules! before_main {
    ($run:path) => {};
}
