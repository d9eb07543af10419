//! Source files that a crate hashes, or carries so that it needs no checkout.
//!
//! A build script makes a [`Listing`]. It gives the crate a hash of the files, or the files themselves as a slice of
//! [`File`]. A program later puts those on disk with [`write_out`].

mod listing;
mod writing;

pub use listing::{Listing, folder_of};
pub use writing::{File, WriteError, write_out};
