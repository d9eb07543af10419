//! What macOS alone needs. It is compiled and linked, but has never been run.

use super::State;
use crate::Access;
use crate::confine::{Layer, Wall};
use nix::libc::{self, c_char, c_int};
use nix::time::ClockId;
use nix::unistd::Pid;
use std::ffi::{CStr, CString, OsString};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

unsafe extern "C" {
    /// It is in no header, but Chromium and Firefox rely on it too.
    fn sandbox_init_with_parameters(
        profile: *const c_char,
        flags: u64,
        parameters: *const *const c_char,
        error: *mut *mut c_char,
    ) -> c_int;
    /// That of the executable has the index 0.
    safe fn _dyld_get_image_header(index: u32) -> *const libc::c_void;
}

pub(super) const MONOTONIC: ClockId = ClockId::from_raw(libc::CLOCK_UPTIME_RAW);
pub(crate) const IGNORES_CASE: bool = true;

pub(crate) const WALL: [Layer; 1] = [Layer {
    name: "Seatbelt",
    purpose: "keeps workers from the network, other processes, and files outside their grants",
    lack: "the system refused the profile, as it does inside another sandbox",
}];

/// `default` leaves out the operations of the second rule, and those that make code executable.
const PROFILE: &str = "(version 1) (deny default) (deny process-info* nvram*)
    (allow process-info* signal (target self)) (allow sysctl-read (sysctl-name-prefix \"hw.\"))";

/// Seatbelt binds the threads that run already too, and would refuse them the control page.
pub(crate) fn raise_wall<T>(
    grants: &[(&File, Access)],
    start_threads: impl FnOnce() -> io::Result<T>,
) -> io::Result<(Wall, T)> {
    let made = start_threads()?;
    Ok((Wall::of([enter_seatbelt(grants).unwrap_or(false)]), made))
}

/// The paths are parameters, so that none can be read as a rule.
fn enter_seatbelt(grants: &[(&File, Access)]) -> io::Result<bool> {
    let (mut profile, mut parameters) = (PROFILE.to_owned(), Vec::new());
    for (index, &(folder, access)) in grants.iter().enumerate() {
        let allowed = if access == Access::Read { "file-read*" } else { "file-read* file-write* file-link" };
        profile += &format!(r#" (allow {allowed} (subpath (param "GRANT{index}")))"#);
        parameters.extend([CString::new(format!("GRANT{index}"))?, rustix::fs::getpath(folder)?]);
    }
    let (profile, mut error) = (CString::new(profile)?, std::ptr::null_mut());
    let parameters: Vec<_> = parameters.iter().map(|text| text.as_ptr()).chain([std::ptr::null()]).collect();
    // SAFETY: all are C strings that outlive the call, and the list ends in null. The text of an error is never freed.
    Ok(unsafe { sandbox_init_with_parameters(profile.as_ptr(), 0, parameters.as_ptr(), &mut error) } == 0)
}

pub(crate) fn real_path(file: &File) -> io::Result<PathBuf> {
    Ok(OsString::from_vec(rustix::fs::getpath(file)?.into_bytes()).into())
}

fn usage(pid: Pid) -> Option<libc::rusage_info_v0> {
    let mut usage = MaybeUninit::<libc::rusage_info_v0>::uninit();
    // SAFETY: there is room for this version, which the call has filled if it succeeds.
    unsafe {
        let code = libc::proc_pid_rusage(pid.as_raw(), libc::RUSAGE_INFO_V0, usage.as_mut_ptr().cast());
        (code == 0).then(|| usage.assume_init())
    }
}

pub(crate) fn cpu_time(pid: Pid) -> Option<Duration> {
    let (usage, mut tick) = (usage(pid)?, mach2::mach_time::mach_timebase_info::default());
    // SAFETY: `tick` is valid to write.
    unsafe { mach2::mach_time::mach_timebase_info(&mut tick) };
    // The times are in ticks, which only on x86-64 are nanoseconds.
    let ticks = usage.ri_user_time + usage.ri_system_time;
    ticks.checked_mul(tick.numer.into())?.checked_div(tick.denom.into()).map(Duration::from_nanos)
}

pub(crate) fn state(pid: Pid) -> Option<State> {
    let (mut all, size) =
        (MaybeUninit::<libc::proc_taskallinfo>::uninit(), size_of::<libc::proc_taskallinfo>() as c_int);
    // SAFETY: there is room for `size` bytes, all of which the call has filled if it returns that.
    let all = unsafe {
        let filled = libc::proc_pidinfo(pid.as_raw(), libc::PROC_PIDTASKALLINFO, 0, all.as_mut_ptr().cast(), size);
        (filled == size).then(|| all.assume_init())
    }?;
    Some(match (all.pbsd.pbi_status, all.ptinfo.pti_numrunning) {
        (libc::SSTOP, _) => State::Stopped,
        (_, 0) => State::Waiting,
        _ => State::Runnable,
    })
}

/// Reads how much private memory a process has in use.
pub struct Footprint(Pid);

impl Footprint {
    /// That of this process.
    pub fn open() -> io::Result<Self> {
        Self::of(Pid::this())
    }

    pub(crate) fn of(pid: Pid) -> io::Result<Self> {
        Ok(Self(pid))
    }

    pub fn bytes(&self) -> Option<u64> {
        usage(self.0).map(|usage| usage.ri_phys_footprint)
    }
}

/// The CPU time of one thread, readable from any other.
#[derive(Clone, Copy)]
pub struct CpuClock(libc::mach_port_t);

impl CpuClock {
    pub fn of_this_thread() -> Self {
        // SAFETY: the calling thread is alive.
        Self(unsafe { libc::pthread_mach_thread_np(libc::pthread_self()) })
    }

    pub fn read(self) -> Duration {
        let (mut info, mut count) = (MaybeUninit::<libc::thread_basic_info>::zeroed(), libc::THREAD_BASIC_INFO_COUNT);
        // SAFETY: there is room for `count` words, and it is all integers, which stay zero if the call fails.
        let info = unsafe {
            libc::thread_info(self.0, libc::THREAD_BASIC_INFO as _, info.as_mut_ptr().cast(), &mut count);
            info.assume_init()
        };
        let micros = |time: libc::time_value_t| time.seconds as u64 * 1_000_000 + time.microseconds as u64;
        Duration::from_micros(micros(info.user_time) + micros(info.system_time))
    }
}

/// Whether this is the thread that the process began with.
pub fn is_main_thread() -> bool {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_main_np() == 1 }
}

/// Whether `address` is in the executable itself, and not in a shared library.
pub fn is_in_executable(address: *const ()) -> bool {
    super::object_at(address.cast()) == Some(_dyld_get_image_header(0).cast_mut())
}

pub(crate) fn name_this_thread(name: &CStr) {
    // SAFETY: it is a C string.
    unsafe { libc::pthread_setname_np(name.as_ptr()) };
}
