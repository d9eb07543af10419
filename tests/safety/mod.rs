//! What holds against a guest or a worker that means harm.

mod grants;
mod host_costs;
mod hostile_workers;
#[cfg(target_os = "linux")]
mod kernels;
mod limits;
mod platforms;
mod sandbox;
