//! A plugin as a worker holds it: mapped, linked, and ready to instantiate.

use crate::checkpoint::Checkpoint;
use crate::engine::{Runtime, Runtimes};
use crate::guest::Guest;
use crate::guests::{self, Artifacts, Linked, Live};
use crate::image::Holdings;
use crate::reset::Reset;

use std::rc::Rc;
use std::sync::Arc;
use wasmtime::{Result, Store};
use wexec_wire::message::{PluginSetup, RuntimeSettings};

pub(crate) struct Plugin {
    pub(crate) runtime: Rc<Runtime>,
    pub(crate) setup: Arc<PluginSetup>,
    pub(crate) holdings: Arc<Holdings>,
    pub(crate) code: Box<dyn Linked>,
    /// The instance that the last job left, if the plugin reuses them.
    pub(crate) lasting: Option<(Store<Guest>, Live)>,
    /// That instance as it was after the last job, if that asked for rolling back.
    pub(crate) checkpoint: Option<Checkpoint>,
    pub(crate) reset: Reset,
}

impl Plugin {
    pub(crate) fn load(runtimes: &mut Runtimes, setup: PluginSetup, artifacts: &Artifacts) -> Result<Self> {
        let mut load = |is_pooled| -> Result<_> {
            let runtime = runtimes.get(RuntimeSettings { is_pooled, ..setup.runtime() })?;
            Ok((guests::named(setup.kind)?.link(&runtime, &setup, artifacts)?, runtime))
        };

        // The pool may get no address space, or find the module too large for its slots.
        let pooled = setup.runtime().is_pooled.then(|| load(true).ok()).flatten();
        let (code, runtime) = pooled.map_or_else(|| load(false), Ok)?;
        let holdings = Arc::new(Holdings::decode(&setup.holdings)?);
        Ok(Self {
            runtime,
            setup: Arc::new(setup),
            holdings,
            code,
            lasting: None,
            checkpoint: None,
            reset: Reset::default(),
        })
    }
}
