//! A loaded module, and what can be called in it.

use super::{Command, Function, Instance, JobBuilder, Session};
use crate::load::Loaded;
use crate::spec::{Bytes, Input, JobError, Limits, LoadError, Output, escape_line};
use std::fmt;
use std::sync::Arc;
use wexec_wire::info::{ModuleInfo, find_function};
use wexec_wire::message::{Codec, Entry, Seat};

/// A module that is compiled and ready to run, with its limits, grants and host functions.
///
/// Workers drop their copies when the last clone is dropped, so reloading is loading again and swapping.
///
/// ```
/// let module = r#"(module (func (export "double") (param i32) (result i32) (i32.mul (local.get 0) (i32.const 2))))"#;
/// let plugin = wexec::Pool::new()?.plugin_bytes(module).load()?;
/// assert_eq!(plugin.info().functions[0].signature, "fn double(i32) -> i32");
/// assert_eq!(plugin.call::<_, i32>("double", &21)?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Plugin(pub(crate) Arc<Loaded>);

impl Plugin {
    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.0.spec.name
    }

    /// What the module is and exports.
    ///
    /// A CommonJS script may export more than its text shows. The list is whole once a function has been looked up.
    pub fn info(&self) -> &ModuleInfo {
        self.0.latest_info()
    }

    /// The limits that its jobs inherit. None is unset.
    pub fn limits(&self) -> Limits {
        let limits = self.0.spec.limits.or(Limits::BUILT_IN);
        limits.init_timeout(limits.init_timeout.or(limits.timeout))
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
        let input = input.encode(Codec::Json).map_err(JobError::InvalidInput);
        let submit = |callable, name: &str, input| {
            let callable = Self(callable);
            let entry = Entry::Function(callable.index_of(name)?, Codec::Json);
            Ok::<_, LoadError>(JobBuilder::<O>::new(&callable, entry, input).submit())
        };
        // The job is queued now, unless the top level of a script has yet to run.
        let job = match self.0.try_callable() {
            Some(callable) => Ok(callable.and_then(|callable| submit(callable, name, input))),
            None => Err((self.0.clone(), name.to_owned(), input)),
        };
        async move {
            let job = match job {
                Ok(job) => job,
                Err((script, name, input)) => script.await_callable().await.and_then(|it| submit(it, &name, input)),
            };
            job?.await.into_result()
        }
    }

    /// Looks up the function `name`, and fixes the types that it takes and returns.
    ///
    /// For a script, the first lookup blocks while its top level runs. A function in an interface of a component is
    /// `interface#name`, or only `name` if no other has that.
    ///
    /// # Errors
    ///
    /// Lists the functions that there are, if `name` is not one. Fails if the top level of a script does.
    pub fn function<I: Input + ?Sized, O: Output>(&self, name: &str) -> Result<Function<I, O>, LoadError> {
        if !self.0.is_open {
            self.index_of(name)?;
        }
        let callable = Self(self.callable()?);
        callable.index_of(name).map(|index| Function::new(callable, index))
    }

    fn index_of(&self, name: &str) -> Result<u32, LoadError> {
        let index = find_function(self.info(), name).ok_or_else(|| self.no_such_function(name))?;
        if !self.info().functions[index].callable {
            let (module, name) = (self.0.spec.name.clone(), escape_line(name));
            return Err(LoadError::NotCallable { module, name });
        }
        Ok(index as u32)
    }

    fn callable(&self) -> Result<Arc<Loaded>, LoadError> {
        self.0.try_callable().unwrap_or_else(|| self.0.supervisor().block_on(self.0.clone().await_callable())?)
    }

    fn no_such_function(&self, name: &str) -> LoadError {
        let (module, available) = (self.0.spec.name.clone(), self.0.spec.setup.functions.clone());
        LoadError::NoSuchFunction { module, name: escape_line(name), available }
    }

    /// Starts to describe a run of the module as a whole program. That fails if it is not one.
    ///
    /// ```no_run
    /// # let pool = wexec::Pool::new()?;
    /// let outcome = pool.load("double.py")?.command().stdin("21").run();
    /// assert_eq!(outcome.stdout(), b"42\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn command(&self) -> Command {
        let input = if self.info().kind.is_command() && !self.is_interpreter() {
            Ok(Bytes::default())
        } else {
            Err(self.no_such_function("_start").into())
        };
        JobBuilder::new(self, Entry::Command, input)
    }

    /// Starts a worker with one instance, which keeps its state from call to call.
    ///
    /// # Errors
    ///
    /// Fails if the worker does not start, or if instantiating does not succeed.
    pub fn instance(&self) -> Result<Instance, JobError> {
        if self.0.saved.is_some() {
            return self.0.supervisor().block_on(self.instance_async())?;
        }
        let plugin = Self(self.callable()?.dedicated(Seat::ALONE));
        plugin.instantiate().run().into_result().map(|_| Instance::new(plugin))
    }

    /// Like [`Plugin::instance`], without blocking.
    ///
    /// # Errors
    ///
    /// As [`Plugin::instance`].
    pub async fn instance_async(&self) -> Result<Instance, JobError> {
        let plugin = Self(self.0.clone().await_callable().await?.dedicated(Seat::ALONE));
        self.start(&plugin, false).await.map(|()| Instance::new(plugin))
    }

    /// Starts a [`Session`] of an [interpreter](crate::Pool::interpreter), in a worker of its own.
    ///
    /// # Errors
    ///
    /// Fails if this is no interpreter, and otherwise as [`Plugin::instance`].
    pub fn session(&self) -> Result<Session, JobError> {
        self.0.supervisor().block_on(self.session_async())?
    }

    /// Like [`Plugin::session`], without blocking.
    ///
    /// # Errors
    ///
    /// As [`Plugin::session`].
    pub async fn session_async(&self) -> Result<Session, JobError> {
        if !self.is_interpreter() {
            return Err(JobError::InvalidInput(format!("`{}` is no interpreter, and so has no sessions", self.name())));
        }
        let plugin = Self(self.0.clone().await_callable().await?.for_session());
        let saved = self.0.saved.as_ref().and_then(|saved| saved.manifest.session.as_ref());
        let (services, signatures) = (plugin.0.services.clone(), saved.map(|session| session.signatures.clone()));
        self.start(&plugin, true).await.map(|()| Session::new(plugin, services, signatures.unwrap_or_default()))
    }

    /// Makes the one instance of `dedicated`, which is a variant of this plugin.
    async fn start(&self, dedicated: &Self, is_session: bool) -> Result<(), JobError> {
        match &self.0.saved {
            None => dedicated.instantiate().submit().await.into_result().map(drop),
            Some(saved) if saved.manifest.session.is_some() == is_session => {
                self.0.start_saved(&dedicated.0, saved).await
            }
            Some(_) => {
                let (kind, method) = if is_session { ("an instance", "instance") } else { ("a session", "session") };
                Err(JobError::InvalidInput(format!("the saved state is that of {kind}; start it with `{method}`")))
            }
        }
    }

    pub(crate) fn is_interpreter(&self) -> bool {
        self.0.spec.setup.script.as_ref().is_some_and(|script| script.source.is_none())
    }

    /// A job that only makes an instance.
    pub(super) fn instantiate(&self) -> Command {
        JobBuilder::new(self, Entry::Instantiate, Ok(Bytes::default()))
    }
}

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plugin")
            .field("name", &self.0.spec.name)
            .field("kind", &self.info().kind)
            .finish_non_exhaustive()
    }
}
