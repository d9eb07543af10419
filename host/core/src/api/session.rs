//! An interpreter that lasts, with the defaults that an agent's code tool needs.

use super::{Command, JobBuilder, Plugin};
use crate::services::{HostCall, HostError, HostFn, PluginServices, Signature, Signatures};
use crate::spec::{Bytes, Input, JobError, Outcome, Output, Payload, Snippet, Step};
use crate::sync::lock;
use serde::Serialize;
use std::fmt;
use std::sync::{Arc, Mutex};
use wexec_wire::message::{Codec, Collecting, Entry};

/// An [`Instance`](crate::Instance) of an interpreter, whose snippets are *steps* that behave as in a notebook.
///
/// Steps share their variables, and a working folder that lasts as long as the session. Values are
/// [rich](crate::PluginBuilder::rich_values), any last value is a result, and async host functions can overlap. Steps run
/// one at a time, in order. One that reaches a limit or is cancelled is undone, but for what it has done to files.
///
/// ```no_run
/// use wexec::{HostCall, Language, Pool};
///
/// let price = async |_: HostCall, item: String| Ok(item.len());
/// let session = Pool::new()?.interpreter(Language::Python).host_fn_async("price", price).load()?.session()?;
/// session.write_file("order.txt", "tea cake")?;
/// session.run_code("import asyncio; order = open('order.txt').read().split()");
///
/// let step = session.run_code("sum(await asyncio.gather(*map(price, order)))");
/// assert_eq!((step.output::<u32>()?, step.text()), (7, "7".to_owned()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Session {
    plugin: Plugin,
    functions: Mutex<Functions>,
}

/// Its host functions. A step has those that there were when it was described.
struct Functions {
    services: Arc<PluginServices>,
    signatures: Signatures,
}

#[derive(Serialize)]
struct StepInput<'a> {
    snippet: &'a Snippet,
    functions: &'a str,
}

impl Session {
    /// `inherited` are the signatures of the session that this one is a copy of.
    pub(super) fn new(plugin: Plugin, services: Arc<PluginServices>, inherited: Vec<Signature>) -> Self {
        let functions = Functions { signatures: Signatures::of(&services.host_fns, inherited), services };
        Self { plugin, functions: Mutex::new(functions) }
    }

    /// Runs a step, and waits for it.
    pub fn run_code(&self, snippet: impl Into<Snippet>) -> Step {
        self.job(&snippet.into()).run().into()
    }

    /// Like [`Session::run_code`], without blocking. Dropping the future cancels the step.
    pub fn run_code_async(&self, snippet: &Snippet) -> impl Future<Output = Step> + Send + use<> {
        let job = self.job(snippet).submit();
        async { job.await.into() }
    }

    /// Starts to describe a step that has limits, data or streams of its own. [`Step::from`] takes its outcome.
    pub fn job(&self, snippet: &Snippet) -> JobBuilder<Payload> {
        let (services, signatures) = {
            let mut functions = lock(&self.functions);
            (functions.services.clone(), functions.signatures.json())
        };
        let input = StepInput { snippet, functions: &signatures }.encode(Codec::Json);
        let mut job = JobBuilder::new(&self.plugin, Entry::Step, input.map_err(JobError::InvalidInput));
        job.draft.choices().services.session = Some(services);
        job
    }

    /// Gives later steps one more host function, or another in place of one. It is as for
    /// [`PluginBuilder::host_fn`](crate::PluginBuilder::host_fn).
    pub fn add_host_fn<A: Output, R: Input>(
        &self,
        name: &str,
        function: impl Fn(&HostCall, A) -> Result<R, HostError> + Send + Sync + 'static,
    ) {
        self.add(name, HostFn::blocking(function), false);
    }

    /// Like [`Session::add_host_fn`], for a function that steps await. It is as for
    /// [`PluginBuilder::host_fn_async`](crate::PluginBuilder::host_fn_async).
    pub fn add_host_fn_async<A: Output, R: Input, F: Future<Output = Result<R, HostError>> + Send + 'static>(
        &self,
        name: &str,
        function: impl Fn(HostCall, A) -> F + Send + Sync + 'static,
    ) {
        self.add(name, HostFn::asynchronous(function), true);
    }

    /// `is_async` is what steps see.
    pub(crate) fn add(&self, name: &str, function: HostFn, is_async: bool) {
        let mut functions = lock(&self.functions);
        functions.signatures.add(name, is_async);
        let replaced = Arc::make_mut(&mut functions.services).host_fns.insert(name.to_owned(), function);
        // Dropping it runs the embedder's code.
        drop((functions, replaced));
    }

    /// Gives the host function `name` the signature and the docstring that steps and [`Session::describe`] show.
    ///
    /// `signature` is as in Python, such as `(query: str, limit: int = 10) -> list[str]`. Nothing checks calls against it.
    pub fn document_host_fn(&self, name: &str, signature: &str, doc: &str) {
        lock(&self.functions).signatures.document(name, signature, doc);
    }

    /// Returns the description of a tool that runs a model's code in this session, with the host functions that it has.
    pub fn describe(&self) -> String {
        let spec = &self.plugin.0.spec;
        let language = spec.setup.script.as_ref().map(|script| &*script.language);
        let network = self.plugin.0.services.network.describe();
        lock(&self.functions).signatures.describe_tool(language.unwrap_or_default(), spec.engine.as_deref(), &network)
    }

    /// Puts a file in the working folder, with the folders that lead to it. It never follows a symlink.
    ///
    /// # Errors
    ///
    /// Fails if `path` leaves the folder, or if the file is beyond `max_input` or `max_disk`.
    pub fn write_file(&self, path: &str, contents: impl Into<Bytes>) -> Result<(), JobError> {
        self.wait(self.write_file_async(path, contents.into()))
    }

    /// Returns a regular file of the working folder, or `None` if there is none at `path` that no symlink leads to.
    ///
    /// # Errors
    ///
    /// Fails if `path` leaves the folder, or if the file is beyond `max_output`.
    pub fn read_file(&self, path: &str) -> Result<Option<Bytes>, JobError> {
        self.wait(self.read_file_async(path))
    }

    /// Returns the paths of the regular files in the working folder and below it, in order.
    ///
    /// # Errors
    ///
    /// Fails if they add up to more than `max_output`, or than 4 MiB.
    pub fn list_files(&self) -> Result<Vec<String>, JobError> {
        self.wait(self.list_files_async())
    }

    /// Like [`Session::write_file`], without blocking.
    pub fn write_file_async(
        &self,
        path: &str,
        contents: Bytes,
    ) -> impl Future<Output = Result<(), JobError>> + Send + use<> {
        let job = self.plugin.instantiate().file(path, contents).submit();
        async { job.await.into_result().map(drop) }
    }

    /// Like [`Session::read_file`], without blocking.
    pub fn read_file_async(&self, path: &str) -> impl Future<Output = Result<Option<Bytes>, JobError>> + Send + use<> {
        let job = self.collect(path, Collecting::Exactly).submit();
        async { Ok(files_of(job.await)?.pop().map(|(_, contents)| contents.into())) }
    }

    /// Like [`Session::list_files`], without blocking.
    pub fn list_files_async(&self) -> impl Future<Output = Result<Vec<String>, JobError>> + Send + use<> {
        let job = self.collect(".", Collecting::Paths).submit();
        async { Ok(files_of(job.await)?.into_iter().map(|(path, _)| path).collect()) }
    }

    /// Returns the session's state after the steps so far, for [`Pool::restore`](crate::Pool::restore).
    ///
    /// It has the memory, the working folder, the files that are open in that, and the engine. So it opens on another machine
    /// and in any later release. Host functions, grants, secrets and limits are not in it.
    ///
    /// ```no_run
    /// # let pool = wexec::Pool::new()?;
    /// let session = pool.interpreter(wexec::Language::Python).load()?.session()?;
    /// session.run_code("squares = (n * n for n in range(2, 9)); next(squares)");
    /// let saved = session.save()?;
    ///
    /// let later = pool.restore(saved).load()?.session()?;
    /// assert_eq!(later.run_code("next(squares)").text(), "9");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the worker is lost. After any other failure, the session goes on.
    pub fn save(&self) -> Result<Bytes, JobError> {
        self.wait(self.save_async())
    }

    /// Like [`Session::save`], without the engine and without what equals its image. Only the same build of the engine can
    /// restore that.
    ///
    /// # Errors
    ///
    /// Also fails if the session was restored with an engine that is not installed.
    pub fn save_thin(&self) -> Result<Bytes, JobError> {
        self.wait(self.save_thin_async())
    }

    /// Returns an independent twin, with the same host functions, grants and limits, and a copy of the working folder.
    ///
    /// The two share the pages of memory that neither has written since. They draw different random numbers, unless a seed
    /// was chosen.
    ///
    /// # Errors
    ///
    /// As [`Session::save`], and if the twin's worker does not start.
    pub fn fork(&self) -> Result<Self, JobError> {
        self.wait(self.fork_async())
    }

    /// Like [`Session::save`], without blocking.
    pub fn save_async(&self) -> impl Future<Output = Result<Bytes, JobError>> + Send + use<> {
        self.plugin.0.save(false, Some(self.signatures()))
    }

    /// Like [`Session::save_thin`], without blocking.
    pub fn save_thin_async(&self) -> impl Future<Output = Result<Bytes, JobError>> + Send + use<> {
        self.plugin.0.save(true, Some(self.signatures()))
    }

    /// Like [`Session::fork`], without blocking. The twin has the state from when the future is first polled.
    pub fn fork_async(&self) -> impl Future<Output = Result<Self, JobError>> + Send + use<> {
        let (twin, signatures) = (self.plugin.0.clone().fork(), self.signatures());
        let services = lock(&self.functions).services.clone();
        async { Ok(Self::new(Plugin(twin.await?), services, signatures)) }
    }

    fn signatures(&self) -> Vec<Signature> {
        lock(&self.functions).signatures.all()
    }

    fn collect(&self, path: &str, how: Collecting) -> Command {
        let mut job = self.plugin.instantiate().collect(path);
        job.draft.choices().options.extras.collecting = how;
        job
    }

    fn wait<T>(&self, job: impl Future<Output = Result<T, JobError>>) -> Result<T, JobError> {
        self.plugin.0.supervisor().block_on(job)?
    }
}

fn files_of<T>(outcome: Outcome<T>) -> Result<Vec<(String, bytes::Bytes)>, JobError> {
    outcome.result.map(|_| outcome.captured.map(|captured| captured.files).unwrap_or_default())
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("plugin", &self.plugin).finish_non_exhaustive()
    }
}
