//! Which cores a child runs on. This is only for speed, so it is no matter if the kernel refuses.

use super::process::Child;
use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;

/// Holds the main thread of a child on one core, and lets it go again.
#[derive(Default)]
pub struct Affinity(Option<Box<Held>>);

struct Held {
    core: usize,
    /// Those that it had before.
    allowed: CpuSet,
}

impl Affinity {
    /// Holds it on the core of the calling thread, if it may run there. Returns whether it does.
    pub fn hold_here(&mut self, child: &Child) -> bool {
        let is_held = self.try_hold_here(pid_of(child)).is_ok();
        if !is_held {
            self.release(child);
        }
        is_held
    }

    fn try_hold_here(&mut self, pid: Pid) -> nix::Result<()> {
        let core = sched_getcpu()?;
        let allowed = match &self.0 {
            Some(held) if held.core == core => return Ok(()),
            Some(held) => held.allowed,
            None => sched_getaffinity(pid)?,
        };
        if !allowed.is_set(core)? {
            return Err(nix::Error::EINVAL);
        }
        let mut one = CpuSet::new();
        one.set(core)?;
        sched_setaffinity(pid, &one)?;
        self.0 = Some(Box::new(Held { core, allowed }));
        Ok(())
    }

    pub fn release(&mut self, child: &Child) {
        if let Some(held) = self.0.take() {
            let _ = sched_setaffinity(pid_of(child), &held.allowed);
        }
    }
}

fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.pid().cast_signed())
}
