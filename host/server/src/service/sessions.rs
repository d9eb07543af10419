//! The sessions of all tenants. To any other tenant, a session is not there.

use super::Service;
use super::refusal::{Cause, Refusal};
use super::tenant::{Place, Tenant};
use std::collections::HashMap;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use wexec_core::{JobError, Language, Limits, Plugin, Session, Snippet, Status, Step};
use wexec_front::bindings::lock;

/// What a session runs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    pub(crate) language: Language,
    pub(crate) engine: Option<String>,
}

#[derive(Default)]
pub(super) struct Sessions {
    by_id: Mutex<HashMap<String, Arc<Entry>>>,
    /// Those that have loaded, by tenant. Sessions start from them.
    interpreters: Mutex<HashMap<(Option<String>, Kind), Plugin>>,
}

pub(crate) struct Entry {
    pub(crate) id: String,
    pub(crate) language: Language,
    tenant: Option<String>,
    /// It is empty while the session starts, so that it already counts.
    session: OnceCell<Session>,
    last_used: Mutex<Instant>,
    steps: AtomicU64,
    /// The files that MCP has last shown, oldest first, each with the hash of its contents.
    pub(crate) shown: Mutex<Vec<(String, blake3::Hash)>>,
    /// Nobody has asked for it. It may end to make room, and is among the first until it has a second step.
    is_implicit: bool,
    ended: CancellationToken,
}

/// A session that a request is using, and that is thus not idle.
pub(crate) struct OpenSession(Arc<Entry>);

impl Deref for OpenSession {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.0
    }
}

impl Drop for OpenSession {
    fn drop(&mut self) {
        *lock(&self.last_used) = Instant::now();
    }
}

impl Entry {
    pub(crate) fn session(&self) -> &Session {
        self.session.get().expect("its id is only given out once it has started")
    }
}

fn is_in_use(entry: &Arc<Entry>) -> bool {
    Arc::strong_count(entry) > 1
}

impl Sessions {
    pub(super) fn end_idle(&self, idle: Duration) {
        let is_idle = |_: &String, entry: &mut Arc<Entry>| {
            // One that is not in use and has not started has lost its request.
            !is_in_use(entry) && (lock(&entry.last_used).elapsed() >= idle || !entry.session.initialized())
        };
        let ended: Vec<_> = lock(&self.by_id).extract_if(is_idle).collect();
        drop(ended);
    }

    fn add(&self, tenant: &Tenant, entry: Entry) -> Result<OpenSession, Refusal> {
        let (mut by_id, entry) = (lock(&self.by_id), Arc::new(entry));
        let own = || by_id.values().filter(|entry| entry.tenant == tenant.name);
        let mut ended = None;
        if own().count() >= tenant.max_sessions {
            let may_end = own().filter(|entry| entry.is_implicit && !is_in_use(entry));
            let first = may_end.min_by_key(|entry| (entry.steps.load(Relaxed) > 1, *lock(&entry.last_used)));
            let Some(oldest) = first.map(|entry| entry.id.clone()) else {
                let most = tenant.max_sessions;
                return Err(Cause::Busy.because(format!("there can be at most {most} sessions; end one, or try again")));
            };
            ended = by_id.remove(&oldest);
        }
        by_id.insert(entry.id.clone(), entry.clone());
        drop((by_id, ended));
        Ok(OpenSession(entry))
    }
}

impl Service {
    /// Returns a session that is not listed, and does not count.
    pub(crate) async fn unlisted_session(&self, tenant: &Tenant, kind: Kind) -> Result<Session, Refusal> {
        let (registry, key) = (&self.settings.registry, (tenant.name.clone(), kind));
        let known = lock(&self.sessions.interpreters).get(&key).cloned();
        let interpreter = match known {
            Some(interpreter) => interpreter,
            None => {
                let mut builder = registry.grant(registry.pool().interpreter(key.1.language));
                builder = key.0.iter().fold(builder, |builder, name| builder.tenant(name));
                builder = key.1.engine.iter().fold(builder, |builder, name| builder.engine(name));
                let loaded = builder.load_async().await.map_err(JobError::Load)?;
                lock(&self.sessions.interpreters).entry(key).or_insert(loaded).clone()
            }
        };
        let session = interpreter.session_async().await?;
        self.tools.add_to(&session);
        Ok(session)
    }

    pub(crate) async fn start_session(
        &self,
        tenant: &Tenant,
        kind: Kind,
        is_implicit: bool,
    ) -> Result<OpenSession, Refusal> {
        let entry = Entry {
            id: uuid::Uuid::new_v4().simple().to_string(),
            language: kind.language,
            tenant: tenant.name.clone(),
            session: OnceCell::new(),
            last_used: Mutex::new(Instant::now()),
            steps: AtomicU64::new(0),
            shown: Mutex::default(),
            is_implicit,
            ended: CancellationToken::new(),
        };
        let open = self.sessions.add(tenant, entry)?;
        if let Err(refusal) = open.session.get_or_try_init(|| self.unlisted_session(tenant, kind)).await {
            self.end_session(&open);
            return Err(refusal);
        }
        Ok(open)
    }

    pub(crate) fn open_session(&self, tenant: &Tenant, id: &str) -> Result<OpenSession, Refusal> {
        let found = lock(&self.sessions.by_id).get(id).filter(|entry| entry.tenant == tenant.name).cloned();
        let idle = self.settings.session_idle;
        let missing = || {
            Cause::NotFound.because(format!(
                "there is no such session; it may have been idle for {idle:?}, lost its worker or made room"
            ))
        };
        found.map(OpenSession).ok_or_else(missing)
    }

    /// That cancels its steps.
    pub(crate) fn end_session(&self, open: &OpenSession) {
        lock(&self.sessions.by_id).remove(&open.id);
        open.ended.cancel();
    }

    /// Dropping the future cancels the step, and undoes it.
    pub(crate) async fn run_step(&self, _: &Place, open: &OpenSession, snippet: &Snippet, limits: Limits) -> Step {
        open.steps.fetch_add(1, Relaxed);
        let outcome = open.ended.run_until_cancelled(open.session().job(snippet).limits(limits).submit()).await;
        let step = Step::from(outcome.unwrap_or_else(|| JobError::Cancelled.into()));
        if matches!(step.outcome().status(), Status::Crashed | Status::StateLost) {
            self.end_session(open);
        }
        (self.settings.observe)(&step.outcome().clone().decode());
        step
    }
}
