//! Open folders: those that are granted, and those that a guest writes to.

mod tree;

pub use crate::os::folder::{CAN_RESUME_LISTING, list, true_spelling};
pub use tree::{BLOCK, Inventory, Usage};

/// What came of [`Folder::try_lock`](crate::Folder::try_lock).
#[derive(PartialEq, Eq)]
pub enum FolderLock {
    /// Until the folder is dropped, or its process dies.
    Taken,
    HeldByAnother,
    Removed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Symlink,
    /// Anything else, or a file system that does not say.
    Unknown,
}

/// One name in a folder.
pub struct Entry<'a> {
    pub name: &'a [u8],
    pub kind: Kind,
    /// Where to list from, to go on after this entry.
    pub next_position: u64,
}

/// What a name in a folder stands for, without following a symlink.
#[derive(Clone, Copy)]
pub(crate) struct Facts {
    pub(crate) kind: Kind,
    pub(crate) len: u64,
    pub(crate) inode: u64,
}
