//! End-to-end tests, with real workers, real guests and real servers.

mod cli;
mod cluster;
mod embedding;
mod fixture;
mod layout;
mod modules;
mod network;
mod safety;
mod saving;
mod scripts;
mod server;
mod supervision;
