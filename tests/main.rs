//! End-to-end tests, with real workers, real guests and real servers.

mod abi;
mod batch;
mod cache;
mod cluster;
mod embedding;
mod examples;
mod fixture;
mod host_functions;
mod hostile_workers;
mod init;
mod limits;
mod map;
mod outcomes;
mod programs;
mod resume;
mod run;
mod sandbox;
mod signals;
mod supervision;
mod teams;
mod tooling;
mod values;
