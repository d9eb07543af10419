//! Python and JavaScript.

mod endings;
mod engines;
mod idioms;
mod javascript;
mod languages;
mod packages;
mod preload;
mod libraries;
mod python;
mod recursion;
mod snippets;
mod threads;
mod values;
