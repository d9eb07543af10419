//! Python and JavaScript.

mod endings;
mod engines;
mod files;
mod idioms;
mod javascript;
mod languages;
mod libraries;
mod packages;
mod preload;
mod python;
mod recursion;
mod snippets;
mod threads;
mod values;
