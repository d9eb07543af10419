//! All that wexec asks of the operating system. No other crate names one.
//!
//! Each back end defines the names below, and the build script picks one as `os`. They are named for their job and show no
//! descriptor or signal number, so that each system can do that job in its own way.
//!
//! | folder | holds |
//! |---|---|
//! | `linux`, `posix`, `windows` | the back ends. `posix` is for macOS, and with `WEXEC_POSIX` set it is built for Linux |
//! | `unix` | what `linux` and `posix` share |
//! | `native` | the few things that POSIX has no call for. So `native/macos.rs` is all that cannot be run on Linux |
//! | `portable.rs` | what stands in for the ways in which Linux only saves time |
//!
//! This crate is internal, and any release may change it.

#![expect(missing_docs, reason = "its items are public only to the other crates of wexec")]

mod artifact;
pub mod confine;
mod cpu;
pub mod file;
pub mod folder;
mod pages;
mod shared;

#[cfg(unix)]
mod native;
#[cfg(not(back_end = "linux"))]
mod portable;
#[cfg(unix)]
mod unix;

#[cfg_attr(back_end = "linux", path = "linux/mod.rs")]
#[cfg_attr(back_end = "posix", path = "posix/mod.rs")]
#[cfg_attr(back_end = "windows", path = "windows/mod.rs")]
mod os;

pub use artifact::SealedArtifact;
pub use cpu::cpu_features;
pub use file::{FileId, FileInfo};
pub use folder::FolderLock;
pub use os::artifact::{HeldFile, seal};
pub use os::child::{Child, Exit, WeakChild};
pub use os::ends::{ChildEnd, FrameReader, FrameWriter, Handle, HandleReceiver, HandleSender, HostEnd};
pub use os::folder::Folder;
pub use os::pages::PageTable;
pub use os::poll::{Event, Poller, wait};
pub use os::{Affinity, Doorbell, SharedDoorbell, clock, memory, process, signals, stdio};
pub use pages::PageFile;
pub use shared::{Shareable, Shared};

/// The back end, and a hash of this crate's sources. A host and its children must agree on how they are connected.
pub const SOURCE_HASH: &str = concat!(env!("WEXEC_SOURCE_HASH"), env!("WEXEC_BACK_END"));

/// Whether generated code must have tables for unwinding, even if nothing unwinds it.
pub const NEEDS_UNWIND_TABLES: bool = cfg!(windows);

/// What may be done in a granted folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum Access {
    Read,
    ReadWrite,
}

/// No code of the embedder's runs under this crate's locks, so poison tells nothing.
#[cfg(not(back_end = "linux"))]
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
