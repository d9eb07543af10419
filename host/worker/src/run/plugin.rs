//! A plugin as a worker holds it: mapped, linked, and ready to instantiate.

use super::reset::Reset;
use crate::kinds::{self, Artifacts, Guest, Linked, Live, Runtime, Runtimes};
use crate::state::{Holdings, State};
use std::rc::Rc;
use std::sync::Arc;
use wasmtime::{Result, Store};
use wexec_sys::SealedArtifact;
use wexec_wire::message::{PluginSetup, RuntimeSettings};

/// An instance between two of its jobs.
pub(crate) struct Lasting {
    pub(super) store: Store<Guest>,
    pub(super) live: Live,
    /// A copy of its state, once a job has needed one.
    pub(super) state: Option<Box<State>>,
}

pub(crate) struct Plugin {
    pub(super) runtime: Rc<Runtime>,
    pub(crate) setup: Arc<PluginSetup>,
    pub(super) holdings: Holdings,
    pub(super) code: Box<dyn Linked>,
    /// The image of its engine.
    pub(super) baseline: Option<SealedArtifact>,
    /// The instance that the last job left, if the plugin reuses them.
    pub(crate) lasting: Option<Lasting>,
    pub(super) reset: Reset,
}

impl Plugin {
    pub(crate) fn load(
        runtimes: &mut Runtimes,
        setup: PluginSetup,
        artifacts: Artifacts,
        is_dedicated: bool,
    ) -> Result<Self> {
        let mut load = |is_pooled| -> Result<_> {
            let runtime = runtimes.get(RuntimeSettings { is_pooled, ..setup.runtime() })?;
            Ok((kinds::named(setup.kind)?.link(&runtime, &setup, &artifacts)?, runtime))
        };

        // A `State` maps files over the memories of an instance, and those must not go back into a pool.
        let may_be_pooled = setup.runtime().is_pooled && !(is_dedicated && setup.reuse);
        // The pool may get no address space, or find the module too large for its slots.
        let pooled = may_be_pooled.then(|| load(true).ok()).flatten();
        let (code, runtime) = pooled.map_or_else(|| load(false), Ok)?;
        let holdings = Holdings::decode(&setup.holdings)?;
        Ok(Self {
            runtime,
            setup: Arc::new(setup),
            holdings,
            code,
            baseline: artifacts.baseline,
            lasting: None,
            reset: Reset::default(),
        })
    }
}
