//! A loaded module, and what can be called in it.

mod builder;
mod function;

mod instance;

pub use builder::PluginBuilder;
pub use function::Function;
pub use instance::Instance;

use crate::error::{JobError, LoadError};
use crate::job::{Command, JobBuilder};
use crate::limits::Limits;
use crate::pool::order::Spec;
use crate::pool::{Pool, Supervisor};
use crate::value::{Bytes, Input, Output};
use crate::wire::info::ModuleInfo;
use crate::wire::message::{Entry, PluginId, Seat};
use std::fmt;
use std::sync::{Arc, OnceLock};

/// A module that is compiled and ready to run, with its limits, grants and host functions.
///
/// Workers drop their copies when the last clone is dropped, so reloading is loading again and swapping.
#[derive(Clone)]
pub struct Plugin(Arc<Loaded>);

struct Loaded {
    pool: Pool,
    spec: Arc<Spec>,
    /// That of the module as it was given. The artifact may be of its snapshot.
    info: Arc<ModuleInfo>,
    with_scratch: OnceLock<Plugin>,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.pool.0.supervisor.with(|state| state.close(self.spec.id));
    }
}

impl Plugin {
    /// Gives `spec` a new id, and makes it known to the supervisor.
    fn open(pool: &Pool, spec: Spec, info: Arc<ModuleInfo>) -> Self {
        let encoded_setup = postcard::to_stdvec(&spec.setup).unwrap_or_default().into();
        let spec = Arc::new(Spec { id: PluginId(pool.0.supervisor.next_id()), encoded_setup, ..spec });
        pool.0.supervisor.with(|state| state.open(spec.clone()));
        Self(Arc::new(Loaded { pool: pool.clone(), spec, info, with_scratch: OnceLock::new() }))
    }

    /// The same plugin with a worker and a lasting instance of its own.
    pub(crate) fn dedicated(&self, seat: Seat) -> Self {
        let mut spec = Spec { seat: Some(seat), ..Spec::clone(self.spec()) };
        spec.setup.reuse = true;
        Self::open(self.pool(), spec, self.0.info.clone())
    }

    /// The same plugin with a scratch folder, at `/` unless it has one.
    pub(crate) fn with_scratch(self) -> Self {
        let spec = self.spec();
        // An instance, or a snapshot of one, has already looked at what it is granted.
        if spec.tenancy.scratch || spec.seat.is_some() || self.info().has_init {
            return self;
        }
        let open = || {
            let mut spec = Spec::clone(spec);
            (spec.tenancy.scratch, spec.setup.scratch) = (true, Some("/".to_owned()));
            Self::open(self.pool(), spec, self.0.info.clone())
        };
        self.0.with_scratch.get_or_init(open).clone()
    }

    pub(crate) fn spec(&self) -> &Arc<Spec> {
        &self.0.spec
    }

    pub(crate) fn pool(&self) -> &Pool {
        &self.0.pool
    }

    pub(crate) fn supervisor(&self) -> &Arc<Supervisor> {
        &self.0.pool.0.supervisor
    }

    /// What the module is and exports.
    pub fn info(&self) -> &ModuleInfo {
        &self.0.info
    }

    /// Roughly, the memory that the host holds for it.
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        self.spec().artifact.len + 3 * self.spec().encoded_setup.len()
    }

    /// The limits that its jobs inherit. None is unset.
    pub fn limits(&self) -> Limits {
        self.spec().limits.or(Limits::BUILT_IN)
    }

    /// Calls the function `name` in a fresh instance, and waits for its result.
    ///
    /// # Errors
    ///
    /// Says how the job ended, if not with a value that fits `O`.
    pub fn call<I: Input + ?Sized, O: Output>(&self, name: &str, input: &I) -> Result<O, JobError> {
        self.function(name)?.call(input)
    }

    /// Like [`Plugin::call`], without blocking. Dropping the future cancels the job.
    pub fn call_async<I: Input + ?Sized, O: Output>(
        &self,
        name: &str,
        input: &I,
    ) -> impl Future<Output = Result<O, JobError>> + Send + use<I, O> {
        let job = self.function::<I, O>(name).map(|function| function.submit(input));
        async { job?.await.into_result() }
    }

    /// Looks up the function `name`, and fixes the types that it takes and returns.
    ///
    /// # Errors
    ///
    /// Lists the functions that there are, if `name` is not one.
    pub fn function<I: Input + ?Sized, O: Output>(&self, name: &str) -> Result<Function<I, O>, LoadError> {
        let names = &self.spec().setup.functions;
        let index =
            names.binary_search_by(|other| other.as_str().cmp(name)).map_err(|_| self.no_such_function(name))?;
        Ok(Function::new(self.clone(), index as u32))
    }

    fn no_such_function(&self, name: &str) -> LoadError {
        let (module, available) = (self.spec().name.clone(), self.spec().setup.functions.clone());
        LoadError::NoSuchFunction { module, name: crate::text::tame_line(name), available }
    }

    /// Starts to describe a run of the module as a whole program. That fails if it is not one.
    ///
    /// ```no_run
    /// # let pool = wexec::Pool::new()?;
    /// let python = pool.load("python.wasm")?;
    /// let outcome = python.command().args(["main.py"]).file("main.py", "print(6 * 7)").run();
    /// assert_eq!(outcome.stdout(), b"42\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn command(&self) -> Command {
        let input = if self.info().kind.is_command() {
            Ok(Bytes::default())
        } else {
            Err(self.no_such_function("_start").into())
        };
        JobBuilder::new(self.clone(), Entry::Command, input)
    }

    /// Starts a worker with one instance, which keeps its state from call to call.
    ///
    /// # Errors
    ///
    /// Fails if the worker does not start, or if instantiating does not succeed.
    pub fn instance(&self) -> Result<Instance, JobError> {
        let plugin = self.dedicated(Seat::ALONE);
        plugin.instantiate().run().into_result().map(|_| Instance::new(plugin))
    }

    /// Like [`Plugin::instance`], without blocking.
    ///
    /// # Errors
    ///
    /// As [`Plugin::instance`].
    pub async fn instance_async(&self) -> Result<Instance, JobError> {
        let plugin = self.dedicated(Seat::ALONE);
        plugin.instantiate().submit().await.into_result().map(|_| Instance::new(plugin))
    }

    /// A job that only makes an instance.
    pub(crate) fn instantiate(&self) -> Command {
        let is_core = self.info().kind != crate::ModuleKind::Component;
        let refuse = || LoadError::Invalid {
            module: self.spec().name.clone(),
            reason: "a component has no functions to call".into(),
        };
        JobBuilder::new(self.clone(), Entry::Instantiate, is_core.then(Bytes::default).ok_or_else(|| refuse().into()))
    }
}

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plugin")
            .field("name", &self.spec().name)
            .field("kind", &self.info().kind)
            .finish_non_exhaustive()
    }
}
