//! Memory that is shared with another process.

use crate::os::{self, ends::Handle};
use std::io;
use std::num::NonZeroUsize;
use std::ops::Deref;
use std::ptr::NonNull;

/// A type that can live in memory which an untrusted process writes to.
///
/// # Safety
///
/// It must consist only of atomic integers, so that any bytes are a valid value and may change at any time.
pub unsafe trait Shareable: Sync {}

/// A `T` that is mapped into two processes.
pub struct Shared<T>(NonNull<T>);

// SAFETY: this owns its mapping and only hands out `&T`, which is `Sync`.
unsafe impl<T: Shareable> Send for Shared<T> {}
// SAFETY: as above.
unsafe impl<T: Shareable> Sync for Shared<T> {}

impl<T: Shareable> Shared<T> {
    pub(crate) const SIZE: NonZeroUsize = NonZeroUsize::new(size_of::<T>()).expect("there is something to share");

    /// Makes a zeroed `T`, and the handle with which another process can map it. Its size is fixed, or that process could
    /// shrink it and have this one killed.
    pub fn create() -> io::Result<(Self, Handle)> {
        let handle = os::shared::create(Self::SIZE)?;
        Ok((Self::map(&handle)?, handle))
    }

    /// Maps what [`Shared::create`] made.
    pub fn map(handle: &Handle) -> io::Result<Self> {
        os::shared::map(handle, Self::SIZE).map(|start| Self(start.cast()))
    }
}

impl<T: Shareable> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the mapping is page-aligned, as large as `T` and lives as long as `self`; `T` is `Shareable`.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and no reference into it outlives `self`.
        unsafe { os::shared::unmap(self.0.cast(), size_of::<T>()) };
    }
}
