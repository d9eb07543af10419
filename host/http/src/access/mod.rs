//! The client of a pool, and the access to it that each plugin has.

use crate::account::Account;
use crate::exchange::Requester;
use crate::policy::{Policy, Request, refusal};
use crate::settings::Settings;
use crate::transport::{Idle, Network, Route, SystemNetwork};
use bytes::Bytes;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use wexec_sys::process::Origin;
use wexec_wire::http::{Error, Kind, MAX_HEAD, RequestHead, read_head, write_head};
use wexec_wire::lock;

/// How many requests a tenant may have open. A further one waits, on its job's clock.
pub(crate) const MAX_OPEN: usize = 256;
/// How many routes are remembered, so that a later plugin finds their connections and the system's authorities.
const KEPT_ROUTES: usize = 8;

/// The head and the body of a response, or the text of an error. The CPU time is for the job to pay.
pub type Reply = (Result<Vec<Bytes>, String>, Duration);

/// Makes the requests of all plugins of a pool. It has no thread until the first is allowed.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    network: Arc<dyn Network>,
    runtime: OnceLock<(Runtime, Origin)>,
    idle: Arc<Idle>,
    /// The latest is at the front.
    routes: Mutex<VecDeque<Arc<Route>>>,
    places: Mutex<HashMap<Option<Arc<str>>, Weak<Semaphore>>>,
}

/// What one plugin may reach. By default that is nothing.
#[derive(Clone, Default)]
pub struct Access(Option<(Client, Arc<Requester>)>);

impl Default for Client {
    fn default() -> Self {
        Self::on(Arc::new(SystemNetwork))
    }
}

impl Client {
    pub(crate) fn on(network: Arc<dyn Network>) -> Self {
        let (runtime, idle, routes, places) = Default::default();
        Self(Arc::new(Shared { network, runtime, idle, routes, places }))
    }

    /// Checks `settings`, and reads the files that they name. The error is for the embedder.
    pub fn grant(&self, tenant: Option<Arc<str>>, settings: &Settings) -> Result<Access, String> {
        let (policy, route) = (Policy::new(settings)?, Route::new(self.0.network.clone(), settings)?);
        if !policy.has_hosts() {
            return Ok(Access::default());
        }
        let (route, places, idle) = (self.0.share(route), self.0.places_of(&tenant), self.0.idle.clone());
        Ok(Access(Some((self.clone(), Arc::new(Requester { policy, tenant, route, places, idle })))))
    }
}

impl Shared {
    fn share(&self, route: Route) -> Arc<Route> {
        let mut routes = lock(&self.routes);
        let known = routes.iter().position(|known| **known == route).and_then(|index| routes.remove(index));
        routes.truncate(KEPT_ROUTES - 1);
        routes.push_front_mut(known.unwrap_or_else(|| Arc::new(route))).clone()
    }

    fn places_of(&self, tenant: &Option<Arc<str>>) -> Arc<Semaphore> {
        let mut all = lock(&self.places);
        if all.len() == all.capacity() {
            all.retain(|_, places| places.strong_count() > 0);
        }
        let known = all.entry(tenant.clone()).or_default();
        let places = known.upgrade().unwrap_or_else(|| Arc::new(Semaphore::new(MAX_OPEN)));
        *known = Arc::downgrade(&places);
        places
    }

    fn runtime(&self) -> Result<&Runtime, Error> {
        if self.runtime.get().is_none() {
            let mut builder = Builder::new_multi_thread();
            // The places of the tenants bound the threads that resolve and decode.
            builder.worker_threads(1).max_blocking_threads(1 << 16).thread_name("wexec-http").enable_all();
            let failed = |error| Kind::Connect.because(format!("the host cannot start its HTTP client: {error}"));
            if let Err((second, _)) = self.runtime.set((builder.build().map_err(failed)?, Origin::this_process())) {
                second.shutdown_background();
            }
        }
        Ok(&self.runtime.wait().0)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        match self.runtime.take() {
            // Its threads do not exist in this process, and its connections are the parent's.
            Some((runtime, origin)) if origin.is_inherited() => std::mem::forget((runtime, self.idle.clone())),
            // This may run on one of its own threads, or in the embedder's async code.
            Some((runtime, _)) => runtime.shutdown_background(),
            None => {}
        }
    }
}

impl Access {
    /// Whether any host is granted.
    pub fn has_hosts(&self) -> bool {
        self.0.is_some()
    }

    /// Says what a guest may reach, in sentences for a model. It is empty without a grant.
    pub fn describe(&self) -> String {
        self.0.as_ref().map(|(_, requester)| requester.policy.describe()).unwrap_or_default()
    }

    /// Starts the request in `message`, and gives `reply` the result on another thread, or at once if it is refused.
    ///
    /// The request is dropped, with its connection, as soon as `unwanted` is ready.
    pub fn start(
        &self,
        message: Bytes,
        account: Arc<Account>,
        unwanted: impl Future<Output = ()> + Send + 'static,
        reply: impl FnOnce(Reply) + Send + 'static,
    ) {
        let (runtime, requester, head, request) = match self.admit(message) {
            Ok(admitted) => admitted,
            Err(error) => return reply((Err(error.to_string()), Duration::ZERO)),
        };
        runtime.spawn(async move {
            let mut cpu = Duration::ZERO;
            let result = tokio::select! {
                biased;
                () = unwanted => Err(Kind::Broken.because("the request was abandoned")),
                result = requester.fetch(&head, request, &account, &mut cpu) => result,
            };
            let parts = result.map(|(head, body)| vec![write_head(&head).into(), Bytes::from_owner(body)]);
            reply((parts.map_err(|error| error.to_string()), cpu));
        });
    }

    fn admit(&self, message: Bytes) -> Result<(&Runtime, Arc<Requester>, RequestHead, Request), Error> {
        let (head, body) = read_head(&message, MAX_HEAD)?;
        let request = Request::new(&head, message.slice(body..))?;
        let Some((client, requester)) = &self.0 else { return Err(refusal(&request.origin, false)) };
        requester.policy.check_origin(&request.origin)?;
        Ok((client.0.runtime()?, requester.clone(), head, request))
    }
}

#[cfg(test)]
mod tests;
