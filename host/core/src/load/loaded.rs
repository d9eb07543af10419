//! What the handles of a pool and of a plugin keep alive.

use super::init::with_printed;
use super::loader::{Loader, Stores};
use super::room::Room;
use super::script;
use super::state_format::Saved;
use crate::http::Client;
use crate::services::{JobServices, PluginServices};
use crate::spec::{Limits, LoadError, Outcome};
use crate::supervisor::{Layer, Spec, Stage, Supervisor};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use tokio::sync::{Mutex, OnceCell};
use wexec_wire::info::ModuleInfo;
use wexec_wire::message::{PluginId, Seat};

/// Dropping it ends the pool.
pub(crate) struct Owner {
    pub(crate) supervisor: Arc<Supervisor>,
    pub(crate) loader: Arc<Loader>,
    pub(super) http: Client,
    pub(crate) limits: Limits,
    pub(crate) queue_capacity: usize,
    background: Option<JoinHandle<()>>,
}

impl Owner {
    pub(crate) fn new(
        supervisor: Arc<Supervisor>,
        background: JoinHandle<()>,
        stores: Stores,
        limits: Limits,
        queue_capacity: usize,
    ) -> Arc<Self> {
        let loader = Arc::new(Loader::new(supervisor.clone(), stores));
        Arc::new(Self {
            supervisor,
            loader,
            http: Client::default(),
            limits,
            queue_capacity,
            background: Some(background),
        })
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if self.supervisor.is_inherited() {
            // The thread does not exist in this process.
            return std::mem::forget(self.background.take());
        }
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

    pub(crate) info: Arc<ModuleInfo>,
    pub(crate) services: Arc<PluginServices>,
    /// Whether the jobs of a lasting instance undo themselves rather than lose its state.
    pub(crate) rolls_back: AtomicBool,
    with_scratch: OnceLock<Arc<Loaded>>,
    /// Only a script has this: the plugin in which its top level has run, once a function has been asked for.
    callable: Option<OnceCell<Result<Arc<Loaded>, LoadError>>>,
    /// It is a script whose functions are known for sure only once its top level has run.
    pub(crate) is_open: bool,
    /// The state that its sessions or instances start from.
    pub(crate) saved: Option<Arc<Saved>>,
    pub(crate) room: Room,
    /// Those that its lasting instance may map. They are locked while it is forked.
    pub(super) layers: Mutex<Vec<Layer>>,
}

impl Loaded {
    pub(super) fn open(
        pool: Arc<Owner>,
        spec: Spec,
        info: Arc<ModuleInfo>,
        services: Arc<PluginServices>,
    ) -> Arc<Self> {
        Arc::new(Self::register(pool, spec, info, services))
    }

    /// Opens a script, whose jobs run it as a program.
    pub(super) fn open_script(engine: &Self, spec: Spec, info: Arc<ModuleInfo>, is_open: bool) -> Arc<Self> {
        let mut script = Self::register(engine.pool.clone(), spec, info, engine.services.clone());
        (script.callable, script.is_open) = (Some(OnceCell::new()), is_open);
        Arc::new(script)
    }

    pub(super) fn open_saved(module: &Self, spec: Spec, info: Arc<ModuleInfo>, saved: Arc<Saved>) -> Arc<Self> {
        let mut plugin = Self::register(module.pool.clone(), spec, info, module.services.clone());
        plugin.saved = Some(saved);
        Arc::new(plugin)
    }

    /// Gives `spec` a new id, and makes it known to the supervisor.
    fn register(pool: Arc<Owner>, spec: Spec, info: Arc<ModuleInfo>, services: Arc<PluginServices>) -> Self {
        let encoded_setup = postcard::to_stdvec(&spec.setup).unwrap_or_default().into();
        let spec = Arc::new(Spec { id: PluginId(pool.supervisor.next_id()), encoded_setup, ..spec });
        pool.supervisor.open(spec.clone());
        Self {
            pool,
            spec,
            info,
            services,
            rolls_back: AtomicBool::new(false),
            with_scratch: OnceLock::new(),
            callable: None,
            is_open: false,
            saved: None,
            room: Room::default(),
            layers: Mutex::default(),
        }
    }

    /// For a script whose top level has run, this has the functions that it left.
    pub(crate) fn latest_info(&self) -> &ModuleInfo {
        let callable = self.callable.as_ref().and_then(|callable| callable.get()?.as_ref().ok());
        callable.map_or(&self.info, |callable| &callable.info)
    }

    /// Returns the plugin whose functions can be called, if that takes no waiting.
    pub(crate) fn try_callable(self: &Arc<Self>) -> Option<Result<Arc<Self>, LoadError>> {
        self.callable.as_ref().map_or_else(|| Some(Ok(self.clone())), |callable| callable.get().cloned())
    }

    /// Returns the plugin whose functions can be called. For a script, the first caller runs its top level, and gets
    /// in `init` what that printed and used.
    pub(super) async fn callable(self: &Arc<Self>, init: &mut Option<Outcome<()>>) -> Result<Arc<Self>, LoadError> {
        let Some(callable) = &self.callable else { return Ok(self.clone()) };
        let run_top_level = async || match self.run_top_level(init).await {
            // The next caller tries again.
            Err(error) if !error.is_lasting() => Err(error),
            result => Ok(result),
        };
        callable.get_or_try_init(run_top_level).await?.clone()
    }

    async fn run_top_level(&self, init: &mut Option<Outcome<()>>) -> Result<Arc<Self>, LoadError> {
        let top_level = self.variant(|spec| {
            spec.setup.runs_init = true;
            spec.image = spec.top_level_image.clone();
        });
        let callable = top_level.initialize(init).await?;
        if self.is_open { script::describe_again(&callable).await } else { Ok(callable) }
    }

    /// Like [`Loaded::callable`], with what the top level printed in the error.
    pub(crate) async fn await_callable(self: Arc<Self>) -> Result<Arc<Self>, LoadError> {
        let mut init = None;
        self.callable(&mut init).await.map_err(|error| with_printed(error.into_public(), init.as_ref()))
    }

    /// Another plugin that is like this one, but for `change`.
    pub(super) fn variant(&self, change: impl FnOnce(&mut Spec)) -> Arc<Self> {
        let mut spec = Spec::clone(&self.spec);
        change(&mut spec);
        Self::open(self.pool.clone(), spec, self.info.clone(), self.services.clone())
    }

    /// The same plugin with other services.
    pub(super) fn with_services(&self, change: impl FnOnce(&mut PluginServices)) -> Arc<Self> {
        let mut services = PluginServices::clone(&self.services);
        change(&mut services);
        let services = Arc::new(services);
        let spec = Spec { services: JobServices::default().with(&services), ..Spec::clone(&self.spec) };
        Self::open(self.pool.clone(), spec, self.info.clone(), services)
    }

    /// The same plugin with a worker and a lasting instance of its own.
    pub(crate) fn dedicated(&self, seat: Seat) -> Arc<Self> {
        self.variant(|spec| (spec.seat, spec.setup.reuse) = (Some(seat), true))
    }

    /// As [`Loaded::dedicated`], with a scratch folder that lasts, and with jobs that roll back.
    pub(crate) fn for_session(&self) -> Arc<Self> {
        let with_folder = self.variant(|spec| {
            ensure_scratch(spec);
            spec.setup.keeps_scratch = true;
        });
        let dedicated = with_folder.dedicated(Seat::ALONE);
        dedicated.rolls_back.store(true, Ordering::Relaxed);
        dedicated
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
        let (spec, image) = (&self.spec, self.spec.image.as_ref().map_or(0, |image| image.len));
        let artifacts = match (&self.callable, &spec.setup.script) {
            // The pool holds an engine whether or not a script uses it. Preloaded modules count for the first that does.
            (Some(callable), _) => {
                let functions = callable.get().and_then(|it| it.as_ref().ok()).map_or(0, |it| it.size());
                functions + if spec.has_preloaded { image } else { 0 }
            }
            (None, Some(_)) => image,
            (None, None) => image + spec.artifact.len + spec.artifact.origin.size(),
        };
        artifacts + 3 * spec.encoded_setup.len()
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
