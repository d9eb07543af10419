//! All that wexec asks of the operating system. No other crate names one.
//!
//! Each system has a folder that defines the names below, and `cfg` picks it. They are named for their job and show no
//! descriptor or signal number, so that another system can do that job in its own way.
//!
//! This crate is internal, and any release may change it.

#![expect(missing_docs, reason = "its items are public only to the other crates of wexec")]

#[cfg(not(target_os = "linux"))]
compile_error!("wexec confines its workers with what only Linux has");

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
use linux as os;

pub use os::artifact::{HeldFile, SealedArtifact, seal};
pub use os::child::{Child, Exit, WeakChild};
pub use os::cores::Affinity;
pub use os::ends::{ChildEnd, FrameReader, FrameWriter, Handle, HandleReceiver, HandleSender, HostEnd, ReplySender};
pub use os::file::FileId;
pub use os::folder::{Folder, FolderLock};
pub use os::pages::{PageFile, PageTable};
pub use os::poll::{Event, Poller, wait};
pub use os::shared::{Doorbell, Shareable, Shared};
pub use os::{clock, confine, file, folder, memory, process, signals, stdio};

/// A hash of this crate's sources. A host and its children must agree on how they are connected.
pub const SOURCE_HASH: &str = env!("WEXEC_SOURCE_HASH");

/// What may be done in a granted folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum Access {
    Read,
    ReadWrite,
}
