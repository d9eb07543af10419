//! What a child gives up before it touches a module.
//!
//! Its job and its token are from its host. It lowers its integrity and sets its policies itself, since the first depends on
//! its grants. Each layer counts only if the system, when it is asked afterwards, says that it is on.

use super::child::{JOB_LIMITS, new_job};
use super::security::Token;
use super::win32::{check, size, this_process};
use crate::confine::{Layer, Wall};
use crate::{Access, Folder};
use std::ffi::CStr;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::ptr::null_mut;
use windows_sys::Win32::Security::{TOKEN_ADJUST_DEFAULT, TOKEN_DUPLICATE, TOKEN_QUERY};
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode};
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::*;

pub const LAYERS: &[Layer] = &[
    Layer {
        name: "job object",
        purpose: "ends workers with their host, and lets them start no process",
        lack: "the system does not confirm its limits",
    },
    Layer {
        name: "restricted token",
        purpose: "leaves workers no privilege and no right of an administrator",
        lack: "the system has left them some",
    },
    Layer {
        name: "low integrity",
        purpose: "keeps workers from changing the user's files, settings and processes",
        lack: "it needs the system's support, and `icacls DIR /setintegritylevel (OI)(CI)low` for each writable grant",
    },
    Layer {
        name: "mitigations",
        purpose: "keep workers from loading libraries that are not the system's, and from being hooked",
        lack: "they need Windows 10, version 1709",
    },
];

/// Each with the flags that are set in it.
const POLICIES: [(PROCESS_MITIGATION_POLICY, u32); 4] = [
    // `DisableExtensionPoints`.
    (ProcessExtensionPointDisablePolicy, 1),
    // `NoRemoteImages` and `NoLowMandatoryLabelImages`.
    (ProcessImageLoadPolicy, 3),
    // `MicrosoftSignedOnly`.
    (ProcessSignaturePolicy, 1),
    // `NoChildProcessCreation`.
    (ProcessChildProcessPolicy, 1),
];

/// A child has inherited nothing, so this only keeps a crash from opening a window.
///
/// # Safety
///
/// It is always safe here.
pub unsafe fn detach(_: &CStr) -> io::Result<()> {
    // SAFETY: the call touches no memory.
    unsafe { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX) };
    Ok(())
}

/// All of this binds the whole process, so `start_threads` may run at any point.
pub fn raise<T>(grants: &[(Folder, Access)], start_threads: impl FnOnce() -> io::Result<T>) -> io::Result<(Wall, T)> {
    // The system tells only of the innermost job, and `start_threads` may add one with `limit_memory`.
    let is_in_job = is_in_limited_job();
    let made = start_threads()?;
    let token = Token::of_this_process(TOKEN_QUERY | TOKEN_DUPLICATE | TOKEN_ADJUST_DEFAULT).ok();
    let is_restricted = token.as_ref().is_some_and(Token::is_restricted);
    let is_low = token.is_some_and(|token| lower(&token, grants));
    // `DisallowWin32kSystemCalls` fails where the embedder's program has used a window function, so no layer promises it.
    set_policy((ProcessSystemCallDisablePolicy, 1));
    let has_policies = POLICIES.map(set_policy) == [true; POLICIES.len()];
    Ok((Wall::of([is_in_job, is_restricted, is_low, has_policies]), made))
}

/// At low integrity a process can write only to folders that are labelled for that. Labelling one opens it to all such
/// processes for good, so that is for its owner to decide.
fn lower(token: &Token, grants: &[(Folder, Access)]) -> bool {
    let can_write = || grants.iter().all(|(folder, access)| *access == Access::Read || folder.is_writable());
    token.try_as_low(can_write).is_ok_and(|can_write| can_write) && token.lower().is_ok() && token.is_low()
}

fn set_policy((policy, flags): (PROCESS_MITIGATION_POLICY, u32)) -> bool {
    let mut found = 0_u32;
    // SAFETY: each of these policies is one word of flags.
    unsafe {
        SetProcessMitigationPolicy(policy, (&raw const flags).cast(), size_of_val(&flags));
        GetProcessMitigationPolicy(this_process(), policy, (&raw mut found).cast(), size_of_val(&found));
    }
    found & flags == flags
}

fn is_in_limited_job() -> bool {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    let (class, len) = (JobObjectExtendedLimitInformation, size::<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>());
    // SAFETY: there is room for `len` bytes. Null is the job of this process.
    unsafe { QueryInformationJobObject(null_mut(), class, (&raw mut limits).cast(), len, null_mut()) };
    let basic = limits.BasicLimitInformation;
    basic.LimitFlags & JOB_LIMITS == JOB_LIMITS && basic.ActiveProcessLimit == 1
}

/// Makes allocations fail once this process has committed `bytes`, by a job inside the one that it is in.
pub fn limit_memory(bytes: u64) -> io::Result<()> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_PROCESS_MEMORY;
    // Windows refuses less than a page.
    limits.ProcessMemoryLimit = bytes.clamp(1 << 16, 1 << 46) as usize;
    // SAFETY: the call touches no memory.
    check(unsafe { AssignProcessToJobObject(new_job(&limits)?.as_raw_handle(), this_process()) })
}
