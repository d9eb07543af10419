//! Sessions that come from a saved state, and idle ones that go into the [`Shelf`].

use super::Service;
use super::refusal::{Cause, Refusal};
use super::sessions::{Entry, OpenSession, Running};
use super::shelf::Shelf;
use super::tenant::Tenant;
use std::io;
use std::sync::Arc;
use std::time::Duration;
use wexec_core::{Bytes, HostCall, HostError, JobError, Limit, Limits, LoadError, PluginBuilder, Status};
use wexec_front::bindings::{allow_state, saved_kind};

/// Stands in for a tool that a state was saved with. Those that the server has take its place.
fn with_missing_tool(builder: PluginBuilder, name: String) -> PluginBuilder {
    let why = format!("the server no longer has the tool `{name}`");
    builder
        .host_fn_async(name, move |_: HostCall, _: Bytes| std::future::ready(Err::<(), _>(HostError::new(why.clone()))))
}

impl Service {
    /// Runs `work` on a thread that may block. It gives `NotFound` if there is no shelf.
    async fn on_shelf<T: Send + 'static>(
        &self,
        (tenant, id): (&Option<String>, &str),
        work: impl FnOnce(&Shelf, Option<&str>, &str) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (shelf, tenant, id) = (self.shelf.clone().ok_or(io::ErrorKind::NotFound)?, tenant.clone(), id.to_owned());
        tokio::task::spawn_blocking(move || work(&shelf, tenant.as_deref(), &id)).await?
    }

    pub(super) fn is_on_shelf(&self, tenant: &Tenant, id: &str) -> bool {
        self.shelf.as_ref().is_some_and(|shelf| shelf.has(tenant.name.as_deref(), id))
    }

    pub(super) fn remove_from_shelf(&self, tenant: &Option<String>, id: &str) -> bool {
        self.shelf.as_ref().is_some_and(|shelf| shelf.remove(tenant.as_deref(), id).is_ok())
    }

    async fn restore(&self, tenant: &Tenant, state: Bytes) -> Result<Running, Refusal> {
        let registry = &self.settings.registry;
        let mut builder =
            tenant.name.iter().fold(registry.grant(registry.pool().restore(state)), |it, name| it.tenant(name));
        // Its steps may have raised any limit that has no ceiling.
        allow_state(
            &mut builder,
            self.ceilings().or(Limits::default().memory(Limit::Unlimited).max_disk(Limit::Unlimited)),
        );
        let loaded = match builder.clone().load_async().await {
            Err(LoadError::MissingHostFunctions { names, .. }) => {
                names.into_iter().fold(builder, with_missing_tool).load_async().await
            }
            loaded => loaded,
        };
        let plugin = loaded.map_err(JobError::Load).map_err(blame_state)?;
        let language = saved_kind(&plugin).filter(|kind| kind.is_session).and_then(|kind| kind.interpreter);
        let language = language.ok_or_else(|| Cause::InvalidRequest.because("the state is not that of a session"))?;
        let session = plugin.session_async().await.map_err(blame_state)?;
        self.tools.add_to(&session);
        Ok(Running { session, language })
    }

    /// The file stays if this fails. Otherwise it goes, so that no later request finds an older state than its last.
    pub(super) async fn take_from_shelf(&self, tenant: &Tenant, id: &str) -> Result<Running, Refusal> {
        let unreadable = |error| Cause::Unavailable.because(format!("the saved session cannot be read: {error}"));
        let state = self.on_shelf((&tenant.name, id), Shelf::read).await.map_err(unreadable)?;
        let running = self.restore(tenant, state.into()).await?;
        // Nothing may be awaited from here on, or a client that went away would take the session with it.
        self.remove_from_shelf(&tenant.name, id);
        Ok(running)
    }

    pub(crate) async fn import_session(&self, tenant: &Tenant, state: Bytes) -> Result<OpenSession, Refusal> {
        self.add_session(tenant, false, self.restore(tenant, state)).await
    }

    pub(crate) async fn fork_session(&self, tenant: &Tenant, open: &OpenSession) -> Result<OpenSession, Refusal> {
        let twin = async { Ok(Running { session: open.session().fork_async().await?, language: open.language() }) };
        self.add_session(tenant, false, twin).await
    }

    /// Saves the sessions that have not been used for `idle`, or ends them if there is no shelf.
    pub(super) async fn put_away_idle(&self, idle: Duration) {
        for entry in self.sessions.take_idle(idle, self.shelf.is_some()) {
            self.put_away(entry).await;
        }
    }

    /// The session stays listed meanwhile, and goes on if a request comes. It also does if it cannot be saved.
    async fn put_away(&self, (entry, uses): (Arc<Entry>, u64)) {
        let saved = match entry.session().save_async().await {
            Ok(state) => self.shelve(&entry, uses, state).await.map_err(|error| error.to_string()),
            Err(error) if matches!(error.status(), Status::Crashed | Status::StateLost) => {
                return self.sessions.remove(&entry);
            }
            Err(error) => Err(error.to_string()),
        };
        if let Err(why) = saved {
            tracing::warn!("an idle session cannot be saved to `--session-dir`: {why}");
            entry.try_again_later();
        }
    }

    /// The state only becomes the session's file if no request has come since it had `uses`.
    async fn shelve(&self, entry: &Entry, uses: u64, state: Bytes) -> io::Result<()> {
        let session = (&entry.tenant, &*entry.id);
        let draft = self.on_shelf(session, move |shelf, tenant, id| shelf.draft(tenant, id, &state)).await?;
        self.sessions.remove_unless_used(entry, uses, || draft.publish())?;
        self.on_shelf(session, |shelf, tenant, _| shelf.make_room(tenant)).await
    }
}

/// A state that does not load is the request's fault, unless the server has failed.
fn blame_state(error: JobError) -> Refusal {
    match error.status() {
        Status::MemoryLimit | Status::DiskLimit => Cause::TooLarge.because(error),
        Status::Crashed | Status::InternalError | Status::Cancelled => error.into(),
        _ => Cause::InvalidRequest.because(error),
    }
}
