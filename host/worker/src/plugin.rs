//! A plugin as a worker holds it: mapped, linked, and ready to instantiate.

use crate::checkpoint::Checkpoint;
use crate::engine::{Allocator, Runtime, Runtimes};
use crate::guest::Guest;
use crate::guests::{self, Artifacts, Linked, Live};
use crate::reset::Reset;

use std::rc::Rc;
use std::sync::Arc;
use wasmtime::{Result, Store};
use wexec_wire::message::{BoundsChecks, PluginSetup};

pub(crate) struct Plugin {
    pub(crate) runtime: Rc<Runtime>,
    pub(crate) setup: Arc<PluginSetup>,
    pub(crate) code: Box<dyn Linked>,
    /// The instance that the last job left, if the plugin reuses them.
    pub(crate) lasting: Option<(Store<Guest>, Live)>,
    /// That instance as it was after the last job, if that asked for rolling back.
    pub(crate) checkpoint: Option<Checkpoint>,
    pub(crate) reset: Reset,
}

impl Plugin {
    pub(crate) fn load(runtimes: &mut Runtimes, setup: PluginSetup, artifacts: &Artifacts) -> Result<Self> {
        let mut load = |allocator| -> Result<_> {
            let runtime = runtimes.get(setup.settings, setup.stack, allocator)?;
            Ok((guests::named(setup.kind)?.link(&runtime, &setup, artifacts)?, runtime))
        };
        let may_pool = setup.settings.bounds == BoundsChecks::GuardPages && !setup.memory64;
        // The pool may get no address space, or find the module too large for its slots.
        let pooled = may_pool.then(|| load(Allocator::Pooling).ok()).flatten();
        let (code, runtime) = pooled.map_or_else(|| load(Allocator::OnDemand), Ok)?;
        Ok(Self { runtime, setup: Arc::new(setup), code, lasting: None, checkpoint: None, reset: Reset::default() })
    }
}
