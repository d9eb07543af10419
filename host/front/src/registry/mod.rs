//! From a job that arrives as data to a job of the pool. Each plugin is loaded once, and stays while it is in use.

mod intake;
mod lookup;
mod modules;
mod not_run;
mod plugins;
mod recent;
mod resolved;
mod seen;

pub use intake::{Intake, Loads};
pub use lookup::{Registry, expecting, from_bytes};
pub use modules::{Module, ModuleFiles};
pub use not_run::{NotRun, not_run};
pub use recent::Recent;
pub use wexec_core::internals::{for_one_job, has_lost_its_process, is_lasting, language, runs_in};
