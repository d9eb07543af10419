//! The HTTP requests of guests. Every URL here, the refused ones too, is that of a server that its test has started.

mod clients;
mod front_ends;
mod kinds;
mod limits;
mod secrets;
