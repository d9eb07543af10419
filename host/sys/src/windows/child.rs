//! Starting, watching and killing children.

use super::memory::private_bytes;
use super::poll::Event;
use super::security::Token;
use super::win32::{check, from_ticks, own, size, wide};
use std::ffi::OsString;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, io};
use windows_sys::Win32::Foundation::{STATUS_COMMITMENT_LIMIT, STATUS_NO_MEMORY, STATUS_STACK_BUFFER_OVERRUN};
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::*;

/// The exit code of a child that its host has killed.
const KILLED: u32 = 137;
/// The limits of every child's job. Closing the job kills all that is in it, and so does any end of the host.
pub(super) const JOB_LIMITS: JOB_OBJECT_LIMIT =
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_ACTIVE_PROCESS | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;

/// How a child ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(u32);

impl Exit {
    /// Whether this could be how a Rust program ends when it cannot allocate, or how the system ends one.
    pub fn may_be_out_of_memory(self) -> bool {
        // The first is that of any `abort`.
        [STATUS_STACK_BUFFER_OVERRUN, STATUS_NO_MEMORY, STATUS_COMMITMENT_LIMIT].contains(&self.0.cast_signed())
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            KILLED => f.write_str("was killed"),
            code @ ..=0xffff => write!(f, "exited with {code}"),
            code => write!(f, "ended with the status {code:#x}"),
        }
    }
}

pub(super) fn new_job(limits: &JOBOBJECT_EXTENDED_LIMIT_INFORMATION) -> io::Result<OwnedHandle> {
    // SAFETY: the job is new, and `limits` has the size that is given.
    unsafe {
        let job = own(CreateJobObjectW(null(), null()))?;
        let (class, len) = (JobObjectExtendedLimitInformation, size_of_val(limits) as u32);
        check(SetInformationJobObject(job.as_raw_handle(), class, (&raw const *limits).cast(), len)).map(|()| job)
    }
}

/// A child in a job of its own. Dropping it kills it.
pub struct Child {
    pid: u32,
    pub(super) process: Arc<OwnedHandle>,
    job: OwnedHandle,
}

impl Child {
    /// Starts `program` with a restricted token, with no console and no handle, and with only the variables that lead to
    /// its libraries. It runs once `prepare` has succeeded. No word of `argv` may need quotes.
    pub(super) fn spawn(
        program: &Path,
        argv: &[String],
        prepare: impl FnOnce(&Self) -> io::Result<()>,
    ) -> io::Result<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        (limits.BasicLimitInformation.LimitFlags, limits.BasicLimitInformation.ActiveProcessLimit) = (JOB_LIMITS, 1);
        let job = new_job(&limits)?;
        let started = create_suspended(program, &argv.join(" "), &job)?;
        // SAFETY: both handles are new.
        let (process, thread) = unsafe { (own(started.hProcess)?, own(started.hThread)?) };
        let child = Self { pid: started.dwProcessId, process: Arc::new(process), job };
        prepare(&child)?;
        // SAFETY: the call touches no memory.
        check((unsafe { ResumeThread(thread.as_raw_handle()) } != u32::MAX).into()).map(|()| child)
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The CPU time of all of its threads, as the kernel counts it.
    pub fn cpu_time(&self) -> Duration {
        let mut used = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let (job, class, len) = (self.job.as_raw_handle(), JobObjectBasicAccountingInformation, size_of_val(&used));
        // SAFETY: there is room for `len` bytes.
        unsafe { QueryInformationJobObject(job, class, (&raw mut used).cast(), len as u32, null_mut()) };
        from_ticks((used.TotalUserTime + used.TotalKernelTime).cast_unsigned())
    }

    /// How much private memory it has in use.
    pub fn footprint(&self) -> Option<u64> {
        private_bytes(self.process.as_raw_handle())
    }

    pub fn ended(&self) -> Event<'_> {
        Event::signalled(&self.process)
    }

    /// Windows tells that only in a list of all threads, so any child may be waiting for a core.
    pub fn is_runnable(&self) -> bool {
        true
    }

    pub fn is_stopped(&self) -> bool {
        false
    }

    pub fn downgrade(&self) -> WeakChild {
        WeakChild(Arc::downgrade(&self.process))
    }

    /// Kills all that is in its job. That the child is already gone is no error.
    pub fn kill(&self) {
        // SAFETY: the call touches no memory.
        unsafe { TerminateJobObject(self.job.as_raw_handle(), KILLED) };
    }

    /// Kills what is left in its job, and waits for the child.
    pub fn reap(&mut self) -> Exit {
        let mut code = KILLED;
        self.kill();
        // SAFETY: `code` is valid to write.
        unsafe {
            WaitForSingleObject(self.process.as_raw_handle(), INFINITE);
            GetExitCodeProcess(self.process.as_raw_handle(), &mut code);
        }
        Exit(code)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.reap();
    }
}

/// The system puts it in `job` as it makes it, so it cannot be left outside if the host ends at this very moment.
fn create_suspended(program: &Path, line: &str, job: &OwnedHandle) -> io::Result<PROCESS_INFORMATION> {
    let (program, mut line, token) = (wide(program)?, wide(line)?, Token::restricted()?);
    let mut variables = OsString::new();
    for name in ["PATH", "SystemRoot"] {
        variables.extend([name.into(), "=".into(), std::env::var_os(name).unwrap_or_default(), "\0".into()]);
    }
    let variables: Vec<_> = variables.encode_wide().chain([0]).collect();

    let (mut room, jobs) = ([0_usize; 32], [job.as_raw_handle()]);
    let (mut room_len, attributes) = (size_of_val(&room), room.as_mut_ptr().cast());
    let mut startup = STARTUPINFOEXW { lpAttributeList: attributes, ..Default::default() };
    // Its standard handles are null.
    (startup.StartupInfo.cb, startup.StartupInfo.dwFlags) = (size::<STARTUPINFOEXW>(), STARTF_USESTDHANDLES);
    let flags = CREATE_SUSPENDED | DETACHED_PROCESS | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT;
    let mut started = PROCESS_INFORMATION::default();
    // SAFETY: the texts end as they must. The list of attributes is in `room`, which it is told the size of, and it and
    // `jobs` outlive its use.
    unsafe {
        check(InitializeProcThreadAttributeList(attributes, 1, 0, &mut room_len))?;
        let (name, value, len) = (PROC_THREAD_ATTRIBUTE_JOB_LIST as usize, jobs.as_ptr().cast(), size_of_val(&jobs));
        let created =
            check(UpdateProcThreadAttribute(attributes, 0, name, value, len, null_mut(), null())).and_then(|()| {
                check(CreateProcessAsUserW(
                    token.0.as_raw_handle(),
                    program.as_ptr(),
                    line.as_mut_ptr(),
                    null(),
                    null(),
                    0,
                    flags,
                    variables.as_ptr().cast(),
                    null(),
                    &startup.StartupInfo,
                    &mut started,
                ))
            });
        DeleteProcThreadAttributeList(attributes);
        created.map(|()| started)
    }
}

/// Windows has no Ctrl-Z, so no child is ever stopped.
pub struct WeakChild(Weak<OwnedHandle>);

impl WeakChild {
    pub fn is_gone(&self) -> bool {
        self.0.strong_count() == 0
    }

    pub fn stop(&self) {}

    pub fn resume(&self) {}
}
