//! Input as people really save it.
//!
//! [`Records`] reads inputs in turn. [`text`] unpacks and decodes each, [`detect`] decides its format, and [`split`] or
//! [`table`] cuts it into records.

mod boundary;
mod detect;
mod folder;
mod records;
mod single;
mod source;
mod split;
mod table;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use detect::Wanted;
pub(crate) use records::{Inputs, Options, Reading, Records};
pub(crate) use single::InputFlags;
pub(crate) use source::extension;
pub(crate) use table::cells::{ColumnType, column_type};
pub(crate) use table::quoting::Quoting;
pub(crate) use text::decode::{BOM, encoding};
pub(crate) use text::record::{Body, Format, Origin, Place, Record};
