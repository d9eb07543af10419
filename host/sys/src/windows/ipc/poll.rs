//! Waiting for pipes, children and alarms. Each of them has an object that the system can wait for.

use super::pipe::Pipe;
use crate::lock;
use crate::os::win32::{check, own};
use std::ffi::c_void;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use windows_sys::Win32::Foundation::{HANDLE, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::*;

/// An object that stays signalled from when it is raised until it is lowered.
pub(crate) struct Flag(pub(super) Arc<OwnedHandle>);

impl Flag {
    pub(crate) fn new() -> io::Result<Self> {
        // SAFETY: the handle is new.
        Ok(Self(Arc::new(unsafe { own(CreateEventW(null(), 1, 0, null())) }?)))
    }

    pub(crate) fn raise(&self) {
        // SAFETY: the call touches no memory.
        unsafe { SetEvent(self.0.as_raw_handle()) };
    }

    pub(crate) fn lower(&self) {
        // SAFETY: the call touches no memory.
        unsafe { ResetEvent(self.0.as_raw_handle()) };
    }

    pub(crate) fn raised(&self) -> Event<'_> {
        Event::signalled(&self.0)
    }
}

/// Something that can be waited for. On a pipe, its other end closing always counts.
#[derive(Clone, Copy)]
pub struct Event<'a>(Cause<'a>);

#[derive(Clone, Copy)]
enum Cause<'a> {
    Signalled(&'a Arc<OwnedHandle>),
    Readable(&'a Pipe),
    Never,
}

impl<'a> Event<'a> {
    pub(super) const NEVER: Self = Self(Cause::Never);

    /// `object` must be signalled at the latest when its owner lets it go.
    pub(crate) fn signalled(object: &'a Arc<OwnedHandle>) -> Self {
        Self(Cause::Signalled(object))
    }

    pub(super) fn readable(pipe: &'a Pipe) -> Self {
        Self(Cause::Readable(pipe))
    }

    pub fn has_happened(self) -> bool {
        wait([self], Some(Duration::ZERO))
    }

    /// Returns the object that will be signalled.
    fn watch(self) -> Option<&'a Arc<OwnedHandle>> {
        match self.0 {
            Cause::Signalled(object) => Some(object),
            Cause::Readable(pipe) => pipe.watch().map(|flag| &flag.0),
            Cause::Never => None,
        }
    }
}

/// The timeout of a wait is only good to 16 ms. This returns a timer of the thread's that is good to half of one, if the
/// system has such timers.
fn set_timer(delay: Duration) -> Option<HANDLE> {
    thread_local! {
        // SAFETY: the handle is new.
        static TIMER: Option<OwnedHandle> = unsafe {
            own(CreateWaitableTimerExW(null(), null(), CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS)).ok()
        };
    }
    let timer = TIMER.try_with(|timer| timer.as_ref().map(AsRawHandle::as_raw_handle)).ok()??;
    // One that is negative is from now on.
    let due = -i64::try_from(delay.as_nanos().div_ceil(100)).ok()?;
    // SAFETY: `due` is valid to read, and there is no routine.
    (unsafe { SetWaitableTimer(timer, &due, 0, None, null(), 0) } != 0).then_some(timer)
}

/// Waits for one of `events`, or the end of `timeout`. Returns whether it was one of `events`.
pub fn wait<const N: usize>(events: [Event<'_>; N], timeout: Option<Duration>) -> bool {
    let mut objects: Vec<_> = events.into_iter().filter_map(Event::watch).map(|it| it.as_raw_handle()).collect();
    let count = objects.len();
    objects.extend(timeout.filter(|timeout| !timeout.is_zero()).and_then(set_timer));
    let millis = |timeout: Duration| timeout.as_nanos().div_ceil(1_000_000).min((INFINITE - 1).into()) as u32;
    let millis = timeout.filter(|_| objects.len() == count).map_or(INFINITE, millis);
    // SAFETY: the list has that many handles, and they stay open meanwhile.
    unsafe {
        if objects.is_empty() {
            Sleep(millis);
            return false;
        }
        ((WaitForMultipleObjects(objects.len() as u32, objects.as_ptr(), 0, millis) - WAIT_OBJECT_0) as usize) < count
    }
}

/// A set of events that one thread sleeps on while others change it.
///
/// Each is reported once and then ignored until it is armed again.
pub struct Poller(Arc<Inbox>);

struct Inbox {
    tokens: Mutex<Vec<u64>>,
    bell: Flag,
}

/// A thread can wait for only 64 objects, so the system's pool of threads waits for each.
struct Armed {
    inbox: Arc<Inbox>,
    token: u64,
    _object: Arc<OwnedHandle>,
    /// The registration. It is locked until that has been made.
    wait: Mutex<usize>,
}

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(Inbox { tokens: Mutex::default(), bell: Flag::new()? })))
    }

    /// Has [`Poller::wait`] report `token` when the event happens.
    pub fn arm(&self, event: Event<'_>, token: u64) -> io::Result<()> {
        let Some(object) = event.watch() else { return Ok(()) };
        let armed = Arc::new(Armed { inbox: self.0.clone(), token, _object: object.clone(), wait: Mutex::default() });
        let (mut wait, mut made, given) = (lock(&armed.wait), null_mut(), Arc::into_raw(armed.clone()));
        let flags = WT_EXECUTEONLYONCE | WT_EXECUTEINWAITTHREAD;
        // SAFETY: `armed` keeps the object open. The reference `given` is taken back once: by `report`, or else here.
        unsafe {
            check(RegisterWaitForSingleObject(
                &mut made,
                object.as_raw_handle(),
                Some(report),
                given.cast(),
                INFINITE,
                flags,
            ))
            .inspect_err(|_| drop(Arc::from_raw(given)))?;
        }
        *wait = made.expose_provenance();
        Ok(())
    }

    /// Ends the current or the next [`Poller::wait`].
    pub fn ring(&self) {
        self.0.bell.raise();
    }

    /// Sleeps until something is ready, and appends the tokens of what is.
    pub fn wait(&self, timeout: Option<Duration>, tokens: &mut Vec<u64>) {
        if wait([self.0.bell.raised()], timeout) {
            self.0.bell.lower();
        }
        tokens.append(&mut lock(&self.0.tokens));
    }
}

/// # Safety
///
/// `armed` must be a reference that [`Poller::arm`] has given away.
unsafe extern "system" fn report(armed: *mut c_void, _: bool) {
    // SAFETY: the caller promises it.
    let armed = unsafe { Arc::from_raw(armed.cast::<Armed>()) };
    // SAFETY: this is its only release. Inside the callback, the call does not wait.
    unsafe { UnregisterWait(std::ptr::with_exposed_provenance_mut(*lock(&armed.wait))) };
    lock(&armed.inbox.tokens).push(armed.token);
    armed.inbox.bell.raise();
}
