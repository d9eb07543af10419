//! What the handles of a pool and of a plugin keep alive.

use super::cache::Cache;
use super::loader::Loader;
use crate::services::PluginServices;
use crate::spec::Limits;
use crate::supervisor::{Spec, Stage, Supervisor};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use wexec_wire::info::ModuleInfo;
use wexec_wire::message::{PluginId, Seat};

/// Dropping it ends the pool.
pub(crate) struct Owner {
    pub(crate) supervisor: Arc<Supervisor>,
    pub(crate) loader: Arc<Loader>,
    pub(crate) limits: Limits,
    pub(crate) queue_capacity: usize,
    background: Option<JoinHandle<()>>,
}

impl Owner {
    pub(crate) fn new(
        supervisor: Arc<Supervisor>,
        background: JoinHandle<()>,
        cache: Option<Cache>,
        limits: Limits,
        queue_capacity: usize,
    ) -> Arc<Self> {
        let loader = Arc::new(Loader::new(supervisor.clone(), cache));
        Arc::new(Self { supervisor, loader, limits, queue_capacity, background: Some(background) })
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.supervisor.wind_down(Stage::Stopping);
        // A host function may own the last handle, and be dropped by the background thread itself.
        if let Some(background) = self.background.take().filter(|it| it.thread().id() != std::thread::current().id()) {
            let _ = background.join();
        }
        self.loader.await_compilers();
    }
}

/// A plugin that the supervisor knows. Dropping it unloads it.
pub(crate) struct Loaded {
    pub(crate) pool: Arc<Owner>,
    pub(crate) spec: Arc<Spec>,
    /// That of the module as it was given. The artifact may be of its snapshot.
    pub(crate) info: Arc<ModuleInfo>,
    pub(crate) services: Arc<PluginServices>,
    with_scratch: OnceLock<Arc<Loaded>>,
}

impl Loaded {
    /// Gives `spec` a new id, and makes it known to the supervisor.
    pub(super) fn open(
        pool: Arc<Owner>,
        spec: Spec,
        info: Arc<ModuleInfo>,
        services: Arc<PluginServices>,
    ) -> Arc<Self> {
        let encoded_setup = postcard::to_stdvec(&spec.setup).unwrap_or_default().into();
        let spec = Arc::new(Spec { id: PluginId(pool.supervisor.next_id()), encoded_setup, ..spec });
        pool.supervisor.open(spec.clone());
        Arc::new(Self { pool, spec, info, services, with_scratch: OnceLock::new() })
    }

    /// Another plugin that is like this one, but for `change`.
    pub(super) fn variant(&self, change: impl FnOnce(&mut Spec)) -> Arc<Self> {
        let mut spec = Spec::clone(&self.spec);
        change(&mut spec);
        Self::open(self.pool.clone(), spec, self.info.clone(), self.services.clone())
    }

    /// The same plugin with a worker and a lasting instance of its own.
    pub(crate) fn dedicated(&self, seat: Seat) -> Arc<Self> {
        self.variant(|spec| (spec.seat, spec.setup.reuse) = (Some(seat), true))
    }

    /// The same plugin with a scratch folder, if it is not too late for one.
    pub(crate) fn with_scratch(self: Arc<Self>) -> Arc<Self> {
        // An instance, or a snapshot of one, has already looked at what it is granted.
        if self.spec.tenancy.scratch || self.spec.seat.is_some() || self.info.has_init {
            return self;
        }
        self.with_scratch.get_or_init(|| self.variant(ensure_scratch)).clone()
    }

    pub(crate) fn supervisor(&self) -> &Arc<Supervisor> {
        &self.pool.supervisor
    }

    /// Roughly, the memory that the host holds for it.
    pub(crate) fn size(&self) -> usize {
        self.spec.artifact.len + 3 * self.spec.encoded_setup.len()
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.pool.supervisor.close(&[self.spec.id]);
    }
}

/// A job that has files gets a scratch folder at `/`, unless its plugin names one.
pub(super) fn ensure_scratch(spec: &mut Spec) {
    spec.tenancy.scratch = true;
    spec.setup.scratch.get_or_insert_with(|| "/".to_owned());
}
