//! Which cores a child runs on. This is only for speed, so it is no matter if the kernel refuses.

use super::process::Child;
use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;

/// Pins the main thread of a child to one core, and lets it go again.
#[derive(Default)]
pub struct Affinity(Option<Box<Pinned>>);

struct Pinned {
    core: usize,
    /// Those that it had before.
    allowed: CpuSet,
}

impl Affinity {
    /// Pins it to the core of the calling thread, if it may run there. Returns whether it does.
    pub fn pin_here(&mut self, child: &Child) -> bool {
        let is_pinned = self.try_pin_here(pid_of(child)).is_ok();
        if !is_pinned {
            self.unpin(child);
        }
        is_pinned
    }

    fn try_pin_here(&mut self, pid: Pid) -> nix::Result<()> {
        let core = sched_getcpu()?;
        let allowed = match &self.0 {
            Some(pinned) if pinned.core == core => return Ok(()),
            Some(pinned) => pinned.allowed,
            None => sched_getaffinity(pid)?,
        };
        if !allowed.is_set(core)? {
            return Err(nix::Error::EINVAL);
        }
        let mut one = CpuSet::new();
        one.set(core)?;
        sched_setaffinity(pid, &one)?;
        self.0 = Some(Box::new(Pinned { core, allowed }));
        Ok(())
    }

    pub fn unpin(&mut self, child: &Child) {
        if let Some(pinned) = self.0.take() {
            let _ = sched_setaffinity(pid_of(child), &pinned.allowed);
        }
    }
}

fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.pid().cast_signed())
}
