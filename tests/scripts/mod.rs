//! Python and JavaScript.

mod endings;
mod engines;
mod files;
mod javascript;
mod languages;
mod python;
mod recursion;
mod snippets;
mod values;
