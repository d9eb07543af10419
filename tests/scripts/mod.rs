//! Python, JavaScript and TypeScript.

mod cases;
mod endings;
mod engines;
mod files;
mod idioms;
mod javascript;
mod languages;
mod libraries;
mod node;
mod npm;
mod packages;
mod preload;
mod programs;
mod python;
mod recursion;
mod requests;
mod sessions;
mod snippets;
mod threads;
mod typescript;
mod values;
