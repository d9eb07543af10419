//! Loading a plugin, and running its jobs.

use crate::events::host_function;
use crate::feed::Feed;
use crate::options::{Limits, Options};
use crate::outcome::{self, pool_error, value_or_outcome};
use crate::session::{Session, state_to_python};
use crate::task::{Stop, Task};
use crate::team::Team;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use wexec_core::{Bytes, Job, JobBuilder, JobError, LoadError, ModuleInfo, Outcome, Payload, PluginBuilder, Status};
use wexec_front::bindings::{as_instance, into_plugin, prepare_functions, saved_kind};

/// The attributes of `wexec._api._loading.Settings`.
#[derive(FromPyObject)]
struct Settings {
    name: Option<String>,
    config: Vec<(String, String)>,
    env: Vec<(String, String)>,
    dirs: Vec<(PathBuf, String)>,
    dirs_rw: Vec<(PathBuf, String)>,
    engine: Option<String>,
    packages: Vec<PathBuf>,
    preload: Vec<String>,
    has_rich_values: bool,
    scratch: Option<String>,
    tenant: Option<String>,
    reuse: bool,
    prestart: bool,
    seed: Option<u64>,
    /// In microseconds since 1970.
    clock: Option<u64>,
    allow_hosts: Vec<String>,
    /// The name, value and hosts of each.
    secrets: Vec<(String, String, Vec<String>)>,
    http_ca: Option<PathBuf>,
    http_proxy: Option<String>,
    /// Each answers requests.
    host_functions: Vec<(String, Py<PyAny>)>,
}

#[pyclass(frozen, module = "wexec._native")]
pub(crate) struct Builder(PluginBuilder);

impl From<PluginBuilder> for Builder {
    fn from(builder: PluginBuilder) -> Self {
        Self(builder)
    }
}

fn to_json(info: &ModuleInfo) -> String {
    serde_json::to_string(info).unwrap_or_default()
}

#[pymethods]
impl Builder {
    fn configured(&self, settings: Settings, limits: &Limits) -> Self {
        let mut it = self.0.clone().limits(limits.0).reuse_instances(settings.reuse).prestart(settings.prestart);
        it = settings.name.iter().fold(it, |it, name| it.name(name));
        it = settings.config.into_iter().fold(it, |it, (key, value)| it.config(key, value));
        it = settings.env.into_iter().fold(it, |it, (key, value)| it.env(key, value));
        it = settings.dirs.into_iter().fold(it, |it, (host, guest)| it.dir(host, guest));
        it = settings.dirs_rw.into_iter().fold(it, |it, (host, guest)| it.dir_rw(host, guest));
        it = settings.packages.into_iter().fold(it, PluginBuilder::packages).preload(settings.preload);
        it = settings.engine.into_iter().fold(it, PluginBuilder::engine);
        it = settings.scratch.into_iter().fold(it, PluginBuilder::scratch);
        it = settings.tenant.into_iter().fold(it, PluginBuilder::tenant);
        it = settings.allow_hosts.into_iter().fold(it, PluginBuilder::allow_host);
        it = settings.secrets.into_iter().fold(it, |it, (name, value, hosts)| it.secret(name, value, hosts));
        it = settings.http_ca.into_iter().fold(it, PluginBuilder::http_ca);
        it = settings.http_proxy.into_iter().fold(it, PluginBuilder::http_proxy);
        it = settings.seed.into_iter().fold(it, PluginBuilder::seed);
        it = settings
            .clock
            .into_iter()
            .fold(it, |it, start| it.clock(SystemTime::UNIX_EPOCH + Duration::from_micros(start)));
        it = it.rich_values(settings.has_rich_values);
        Self(
            settings
                .host_functions
                .into_iter()
                .fold(it, |it, (name, function)| it.host_fn(name, host_function(function))),
        )
    }

    fn load(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        value_or_outcome(py, py.detach(|| self.0.clone().load()).map(Plugin))
    }

    fn start_load(&self, py: Python<'_>, task: &Task) {
        task.start(py, self.0.clone().load_async(), |py, loaded| value_or_outcome(py, loaded.clone().map(Plugin)));
    }

    fn inspect(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        value_or_outcome(py, py.detach(|| self.0.clone().inspect()).map(|info| to_json(&info)))
    }
}

/// A plugin, or a lasting instance of one.
#[pyclass(frozen, module = "wexec._native")]
pub(crate) struct Plugin(wexec_core::Plugin);

/// Describes a call of the function `name`, or with no name a run of the program.
fn describe(
    plugin: &wexec_core::Plugin,
    name: Option<&str>,
    input: Bytes,
    options: Option<&Options>,
) -> Result<JobBuilder<Payload>, LoadError> {
    let Some(name) = name else {
        return Ok(options.unwrap_or(&Options::default()).apply_to_command(plugin.command().stdin(input)));
    };
    Ok(options.into_iter().fold(plugin.function(name)?.job(&input), |job, options| options.apply(job)))
}

/// Gives the outcome of `job`, or `None` if `stop` has cancelled it. A job may end otherwise first.
pub(crate) async fn outcome_unless_cancelled(mut job: Job<Payload>, stop: Stop) -> Option<Outcome<Payload>> {
    if let Some(outcome) = stop.or(&mut job).await {
        return Some(outcome);
    }
    job.cancel();
    Some(job.await).filter(|outcome| outcome.status() != Status::Cancelled)
}

#[pymethods]
impl Plugin {
    /// As JSON.
    fn info(&self) -> String {
        to_json(self.0.info())
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn takes_bytes(&self, function: &str) -> bool {
        let info = self.0.info();
        wexec_front::bindings::find_function(info, function)
            .is_some_and(|index| info.functions[index].input == wexec_core::InputKind::Bytes)
    }

    fn limits(&self) -> Limits {
        Limits(self.0.limits())
    }

    fn run(&self, py: Python<'_>, name: Option<&str>, input: &[u8], options: Option<&Options>) -> PyResult<Py<PyAny>> {
        let run = || describe(&self.0, name, input.into(), options).map(JobBuilder::run);
        outcome::to_python(py, &py.detach(run).unwrap_or_else(|error| JobError::from(error).into()))
    }

    fn start(&self, py: Python<'_>, name: Option<String>, input: &[u8], options: Option<Py<Options>>, task: &Task) {
        let (plugin, input) = (self.0.clone(), input.into());
        let submit = async move {
            if name.is_some() {
                prepare_functions(&plugin).await?;
            }
            describe(&plugin, name.as_deref(), input, options.as_ref().map(Py::get)).map(JobBuilder::submit)
        };
        let job = |stop: Stop| async move {
            match stop.or(submit).await? {
                Ok(job) => outcome_unless_cancelled(job, stop).await,
                Err(error) => Some(JobError::from(error).into()),
            }
        };
        task.start_stoppable(py, job, outcome::to_python);
    }

    /// Like `start`, but raises if the queue is full.
    fn try_start(
        &self,
        py: Python<'_>,
        name: PyBackedStr,
        input: &[u8],
        options: Option<&Options>,
        task: &Task,
    ) -> PyResult<()> {
        match py.detach(|| describe(&self.0, Some(&name), input.into(), options).map(JobBuilder::try_submit)) {
            Ok(job) => {
                let job = job.map_err(|error| pool_error(py, &error))?;
                task.start_stoppable(py, |stop| outcome_unless_cancelled(job, stop), outcome::to_python);
            }
            Err(LoadError::Interrupted(interrupted)) => return Err(outcome::interruption(py, &interrupted)),
            Err(error) => task.start(py, async { JobError::from(error).into() }, outcome::to_python),
        }
        Ok(())
    }

    /// Runs the top level of a script, after which `feed` does not block.
    fn start_prepare(&self, py: Python<'_>, task: &Task) {
        let plugin = self.0.clone();
        let prepared = async move { prepare_functions(&plugin).await };
        task.start(py, prepared, |py, prepared| value_or_outcome(py, prepared.clone().map(|()| true)));
    }

    fn feed(&self, py: Python<'_>, name: &str, options: Option<Py<Options>>, ordered: bool) -> PyResult<Py<PyAny>> {
        let function = py.detach(|| self.0.function(name));
        value_or_outcome(py, function.map(|function| Feed::new(&self.0, function, options, ordered)))
    }

    fn instance(&self, py: Python<'_>, rollback: bool) -> PyResult<Py<PyAny>> {
        value_or_outcome(py, py.detach(|| self.0.instance()).map(|it| Self(into_plugin(it.rollback(rollback)))))
    }

    fn start_instance(&self, py: Python<'_>, rollback: bool, task: &Task) {
        let plugin = self.0.clone();
        let started = async move { plugin.instance_async().await.map(|it| into_plugin(it.rollback(rollback))) };
        task.start(py, started, |py, started| value_or_outcome(py, started.clone().map(Self)));
    }

    /// If it was loaded from a saved state: whether that is of a session, whether of an interpreter, whether its values are
    /// rich, and whether it rolls back.
    fn saved_kind(&self) -> Option<(bool, bool, bool, bool)> {
        saved_kind(&self.0).map(|it| (it.is_session, it.interpreter.is_some(), it.has_rich_values, it.rolls_back))
    }

    /// This and the next three are for an instance.
    fn save(&self, py: Python<'_>, is_thin: bool) -> PyResult<Py<PyAny>> {
        let instance = as_instance(&self.0);
        state_to_python(py, &py.detach(|| if is_thin { instance.save_thin() } else { instance.save() }))
    }

    fn start_save(&self, py: Python<'_>, is_thin: bool, task: &Task) {
        match as_instance(&self.0) {
            instance if is_thin => task.start(py, py.detach(|| instance.save_thin_async()), state_to_python),
            instance => task.start(py, py.detach(|| instance.save_async()), state_to_python),
        }
    }

    fn fork(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        value_or_outcome(py, py.detach(|| as_instance(&self.0).fork()).map(|it| Self(into_plugin(it))))
    }

    fn start_fork(&self, py: Python<'_>, task: &Task) {
        let twin = as_instance(&self.0).fork_async();
        task.start(py, async { twin.await.map(into_plugin) }, |py, twin| value_or_outcome(py, twin.clone().map(Self)));
    }

    fn session(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        value_or_outcome(py, py.detach(|| self.0.session()).map(|it| Session(Arc::new(it))))
    }

    fn start_session(&self, py: Python<'_>, task: &Task) {
        let plugin = self.0.clone();
        let started = async move { plugin.session_async().await.map(Arc::new) };
        task.start(py, started, |py, session| value_or_outcome(py, session.clone().map(Session)));
    }

    fn team(&self, py: Python<'_>, workers: usize, groups: usize) -> PyResult<Py<PyAny>> {
        value_or_outcome(py, py.detach(|| self.0.team(workers).groups(groups).start()).map(|it| Team(Arc::new(it))))
    }

    fn start_team(&self, py: Python<'_>, workers: usize, groups: usize, task: &Task) {
        let builder = self.0.team(workers).groups(groups);
        let started = async move { builder.start_async().await.map(Arc::new) };
        task.start(py, started, |py, team| value_or_outcome(py, team.clone().map(Team)));
    }
}
