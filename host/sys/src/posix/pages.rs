//! Files that hold pages of memory.

pub(crate) use super::artifact::unnamed_file as create;
pub use crate::portable::PageTable;
pub(crate) use crate::portable::{is_sealed, seal};
pub(crate) use crate::unix::mapping::map_over;
