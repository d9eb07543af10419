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

/// How long a session that could not be saved is left alone.
const BETWEEN_TRIES: Duration = Duration::from_secs(60);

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
    pub(super) tenant: Option<String>,
    /// It is empty while the session starts, so that it already counts.
    running: OnceCell<Running>,
    last_used: Mutex<Instant>,
    /// How many requests have opened it.
    uses: AtomicU64,
    /// It is not saved again before this.
    next_try: Mutex<Instant>,
    steps: AtomicU64,
    /// The files that MCP has last shown, oldest first, each with the hash of its contents.
    pub(crate) shown: Mutex<Vec<(String, blake3::Hash)>>,
    /// Nobody has asked for it. It may end to make room, and is among the first until it has a second step.
    is_implicit: bool,
    ended: CancellationToken,
}

pub(super) struct Running {
    pub(super) session: Session,
    pub(super) language: Language,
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
    fn new(tenant: &Tenant, id: String, is_implicit: bool) -> Arc<Self> {
        Arc::new(Self {
            id,
            tenant: tenant.name.clone(),
            running: OnceCell::new(),
            last_used: Mutex::new(Instant::now()),
            uses: AtomicU64::new(0),
            next_try: Mutex::new(Instant::now()),
            steps: AtomicU64::new(0),
            shown: Mutex::default(),
            is_implicit,
            ended: CancellationToken::new(),
        })
    }

    fn running(&self) -> &Running {
        self.running.get().expect("a session is only given out once it has started")
    }

    pub(crate) fn session(&self) -> &Session {
        &self.running().session
    }

    pub(crate) fn language(&self) -> Language {
        self.running().language
    }

    pub(super) fn try_again_later(&self) {
        *lock(&self.next_try) = Instant::now() + BETWEEN_TRIES;
    }
}

fn is_in_use(entry: &Arc<Entry>) -> bool {
    Arc::strong_count(entry) > 1
}

impl Sessions {
    /// Ends those that have not been used for `idle`. If they `are_saved`, it returns them instead, oldest first, each with its
    /// count of uses.
    pub(super) fn take_idle(&self, idle: Duration, are_saved: bool) -> Vec<(Arc<Entry>, u64)> {
        let is_idle = |entry: &Arc<Entry>| !is_in_use(entry) && lock(&entry.last_used).elapsed() >= idle;
        // One that is not in use and has not started has lost its request.
        let is_over =
            |entry: &Arc<Entry>| !is_in_use(entry) && !entry.running.initialized() || !are_saved && is_idle(entry);
        let is_due =
            |entry: &&Arc<Entry>| is_idle(entry) && (idle.is_zero() || *lock(&entry.next_try) <= Instant::now());
        let mut by_id = lock(&self.by_id);
        let ended: Vec<_> = by_id.extract_if(|_, entry| is_over(entry)).collect();
        let due = by_id.values().filter(is_due).filter(|entry| are_saved && entry.running.initialized());
        let mut due: Vec<_> = due.map(|entry| (entry.clone(), entry.uses.load(Relaxed))).collect();
        drop((by_id, ended));
        due.sort_by_cached_key(|(entry, _)| *lock(&entry.last_used));
        due
    }

    pub(super) fn remove(&self, entry: &Entry) {
        let mut by_id = lock(&self.by_id);
        // A restored session may have taken over its id.
        if by_id.get(&entry.id).is_some_and(|listed| std::ptr::eq(&**listed, entry)) {
            by_id.remove(&entry.id);
        }
    }

    /// For one that has failed to start. Any other request that waits for it tries for itself.
    fn remove_unless_awaited(&self, OpenSession(entry): &OpenSession) {
        let mut by_id = lock(&self.by_id);
        if by_id.get(&entry.id).is_some_and(|listed| Arc::ptr_eq(listed, entry)) && Arc::strong_count(entry) == 2 {
            by_id.remove(&entry.id);
        }
    }

    /// Unless a request has opened it since it had `uses`, this calls `keep`, and removes it if that succeeds. No request can
    /// come in between.
    pub(super) fn remove_unless_used<E>(
        &self,
        entry: &Entry,
        uses: u64,
        keep: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        let mut by_id = lock(&self.by_id);
        if entry.uses.load(Relaxed) == uses {
            keep()?;
            by_id.remove(&entry.id);
        }
        Ok(())
    }

    /// Returns the session `id` of `tenant`. If that is not listed, it is added if `is_new` says so.
    fn find(
        &self,
        tenant: &Tenant,
        id: &str,
        is_implicit: bool,
        is_new: impl FnOnce() -> bool,
    ) -> Result<Option<OpenSession>, Refusal> {
        let mut by_id = lock(&self.by_id);
        if let Some(entry) = by_id.get(id) {
            return Ok((entry.tenant == tenant.name).then(|| {
                entry.uses.fetch_add(1, Relaxed);
                OpenSession(entry.clone())
            }));
        }
        if !is_new() {
            return Ok(None);
        }
        let entry = Entry::new(tenant, id.to_owned(), is_implicit);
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
        Ok(Some(OpenSession(entry)))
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
        let language = kind.language;
        let start = async { Ok(Running { session: self.unlisted_session(tenant, kind).await?, language }) };
        self.add_session(tenant, is_implicit, start).await
    }

    /// Gives a new id to the session that `start` makes.
    pub(super) async fn add_session(
        &self,
        tenant: &Tenant,
        is_implicit: bool,
        start: impl Future<Output = Result<Running, Refusal>>,
    ) -> Result<OpenSession, Refusal> {
        let open = self.sessions.find(tenant, &uuid::Uuid::new_v4().simple().to_string(), is_implicit, || true)?;
        self.once_started(open, start).await
    }

    /// One that has been saved is restored first.
    pub(crate) async fn open_session(&self, tenant: &Tenant, id: &str) -> Result<OpenSession, Refusal> {
        let open = self.sessions.find(tenant, id, false, || self.is_on_shelf(tenant, id))?;
        self.once_started(open, self.take_from_shelf(tenant, id)).await
    }

    async fn once_started(
        &self,
        open: Option<OpenSession>,
        start: impl Future<Output = Result<Running, Refusal>>,
    ) -> Result<OpenSession, Refusal> {
        let open = open.ok_or_else(|| self.no_such_session())?;
        if let Err(refusal) = open.running.get_or_try_init(|| start).await {
            self.sessions.remove_unless_awaited(&open);
            return Err(refusal);
        }
        Ok(open)
    }

    fn no_such_session(&self) -> Refusal {
        let idle = match self.shelf {
            None => format!("been idle for {:?}, ", self.settings.session_idle),
            Some(_) => String::new(),
        };
        Cause::NotFound.because(format!("there is no such session; it may have {idle}lost its worker or made room"))
    }

    /// That cancels its steps. A session that has been saved is not restored for this.
    pub(crate) fn end_session(&self, tenant: &Tenant, id: &str) -> Result<(), Refusal> {
        let open = self.sessions.find(tenant, id, false, || false)?;
        open.iter().for_each(|open| self.end_open(open));
        if self.remove_from_shelf(&tenant.name, id) || open.is_some() { Ok(()) } else { Err(self.no_such_session()) }
    }

    fn end_open(&self, open: &OpenSession) {
        self.sessions.remove(open);
        open.ended.cancel();
    }

    /// Dropping the future cancels the step, and undoes it.
    pub(crate) async fn run_step(&self, _: &Place, open: &OpenSession, snippet: &Snippet, limits: Limits) -> Step {
        open.steps.fetch_add(1, Relaxed);
        let outcome = open.ended.run_until_cancelled(open.session().job(snippet).limits(limits).submit()).await;
        let step = Step::from(outcome.unwrap_or_else(|| JobError::Cancelled.into()));
        if matches!(step.outcome().status(), Status::Crashed | Status::StateLost) {
            self.end_open(open);
        }
        (self.settings.observe)(&step.outcome().clone().decode());
        step
    }
}
