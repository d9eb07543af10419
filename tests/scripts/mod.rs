//! Python and JavaScript.

mod endings;
mod engines;
mod javascript;
mod languages;
mod libraries;
mod python;
mod recursion;
mod snippets;
mod values;
