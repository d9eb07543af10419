//! Which cores a child runs on. This is only for speed, so it is no matter if the kernel refuses.

use super::child::Child;
use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// Pins the main thread of a child to one core, and lets it go again.
#[derive(Default)]
pub struct Affinity(Option<Box<Pinned>>);

struct Pinned {
    core: usize,
    /// Those that it had before.
    allowed: CpuSet,
}

impl Affinity {
    /// Pins it to the core of the calling thread, if it may run there. On failure it stays as it was.
    pub fn pin_here(&mut self, child: &Child) -> std::io::Result<()> {
        let core = sched_getcpu()?;
        let allowed = match &self.0 {
            Some(pinned) if pinned.core == core => return Ok(()),
            Some(pinned) => pinned.allowed,
            None => sched_getaffinity(child.pid)?,
        };
        if !allowed.is_set(core)? {
            return Err(nix::Error::EINVAL.into());
        }
        let mut one = CpuSet::new();
        one.set(core)?;
        sched_setaffinity(child.pid, &one)?;
        self.0 = Some(Box::new(Pinned { core, allowed }));
        Ok(())
    }

    pub fn unpin(&mut self, child: &Child) {
        if let Some(pinned) = self.0.take() {
            let _ = sched_setaffinity(child.pid, &pinned.allowed);
        }
    }
}
