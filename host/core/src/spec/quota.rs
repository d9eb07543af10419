//! How much of a pool one tenant may take.

use super::error::PoolError;
use super::limits::Limit;

/// Bounds on one [tenant](crate::PluginBuilder::tenant). All start unset, and what is set nowhere is unlimited.
///
/// Tenants share the workers evenly without one. A quota also holds when nobody else wants them.
///
/// ```
/// use wexec::{Pool, Quota};
///
/// let pool = Pool::builder().tenant_quota(Quota::default().running(2).queued(100)).build()?;
/// pool.set_quota("acme", Quota::default().running(8))?; // it inherits the 100
/// # Ok::<(), wexec::PoolError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Quota {
    /// As [`Quota::running`].
    pub running: Limit<usize>,
    /// As [`Quota::queued`].
    pub queued: Limit<usize>,
    /// As [`Quota::host_threads`].
    pub host_threads: Limit<usize>,
}

impl Quota {
    /// How many of its jobs may be in progress at once, those that wait for a host function included. Its instances and
    /// teams have workers of their own, and do not count.
    #[must_use]
    pub fn running(self, jobs: impl Into<Limit<usize>>) -> Self {
        Self { running: jobs.into(), ..self }
    }

    /// How many of its jobs may wait for a worker. One more ends at once, with [`PoolError::QueueFull`].
    ///
    /// The jobs of a `map` or a stream do not count, since those hold their sender back instead.
    #[must_use]
    pub fn queued(self, jobs: impl Into<Limit<usize>>) -> Self {
        Self { queued: jobs.into(), ..self }
    }

    /// How many threads its blocking host functions may hold, those of jobs that have ended included. A further call
    /// waits for one of them, on its job's clock.
    #[must_use]
    pub fn host_threads(self, threads: impl Into<Limit<usize>>) -> Self {
        Self { host_threads: threads.into(), ..self }
    }

    pub(crate) fn or(self, inherited: Self) -> Self {
        Self {
            running: self.running.or(inherited.running),
            queued: self.queued.or(inherited.queued),
            host_threads: self.host_threads.or(inherited.host_threads),
        }
    }

    /// Refuses a quota under which a job would wait for ever.
    pub(crate) fn check(self) -> Result<Self, PoolError> {
        for (name, limit) in [("running", self.running), ("host_threads", self.host_threads)] {
            if limit == Limit::Value(0) {
                return Err(PoolError::InvalidSetting(format!("`{name}` in a quota must be at least 1")));
            }
        }
        Ok(self)
    }
}
