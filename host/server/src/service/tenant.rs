//! What one tenant's requests may take of the server. Turns on the workers are the pool's business.

use super::refusal::{Cause, Refusal};
use std::sync::{Arc, LazyLock};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How many of its plugins load at once. The jobs of the others would only wait with them.
const MAX_LOADS: usize = 32;
/// The bytes of bodies that its requests may hold, and that those of all tenants may. Both count in units.
const BODIES: usize = (256 << 20) / UNIT;
const ALL_BODIES: usize = 4 * BODIES;
const UNIT: usize = 16;

static ALL: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Arc::new(Semaphore::new(ALL_BODIES)));

pub(crate) struct Tenant {
    /// There is none without keys.
    pub(crate) name: Option<String>,
    pub(super) max_queue: usize,
    pub(super) max_sessions: usize,
    places: Arc<Semaphore>,
    loads: Arc<Semaphore>,
    bodies: Arc<Semaphore>,
}

/// A request's place in its tenant's queue.
pub(crate) struct Place {
    _permit: OwnedSemaphorePermit,
    loads: Arc<Semaphore>,
}

/// Bytes of a body that count against the tenant until this is dropped.
pub(crate) struct Held(#[expect(dead_code, reason = "dropping them is their use")] [OwnedSemaphorePermit; 2]);

fn units(bytes: usize) -> u32 {
    bytes.div_ceil(UNIT).try_into().unwrap_or(u32::MAX)
}

impl Tenant {
    /// No body can be larger.
    pub(crate) const MAX_BODY: usize = BODIES * UNIT / 2;

    pub(crate) fn new(name: Option<String>, max_queue: usize, max_sessions: usize) -> Arc<Self> {
        let counting = |permits: usize| Arc::new(Semaphore::new(permits.min(Semaphore::MAX_PERMITS)));
        let [places, loads, bodies] = [max_queue, MAX_LOADS, BODIES].map(counting);
        Arc::new(Self { name, max_queue, max_sessions, places, loads, bodies })
    }

    pub(crate) fn take_place(&self) -> Result<Place, Refusal> {
        let full = |_| Cause::Busy.because(format!("the queue is full, with {} requests; try again", self.max_queue));
        Ok(Place { _permit: self.places.clone().try_acquire_owned().map_err(full)?, loads: self.loads.clone() })
    }

    pub(crate) async fn wait_for_place(&self) -> Place {
        let permit = self.places.clone().acquire_owned().await.expect("it is never closed");
        Place { _permit: permit, loads: self.loads.clone() }
    }

    pub(crate) fn hold(&self, bytes: usize) -> Result<Held, Refusal> {
        let take = |from: &Arc<Semaphore>| {
            let permit = from.clone().try_acquire_many_owned(units(bytes));
            permit.map_err(|_| Cause::Busy.because("the server holds too many bytes of requests; try again"))
        };
        Ok(Held([take(&self.bodies)?, take(&ALL)?]))
    }

    /// Like [`Tenant::hold`], but it waits. Whatever the caller holds already must be on its way to being let go.
    pub(crate) async fn wait_to_hold(&self, bytes: usize) -> Held {
        let own = self.bodies.clone().acquire_many_owned(units(bytes)).await.expect("it is never closed");
        Held([own, ALL.clone().acquire_many_owned(units(bytes)).await.expect("it is never closed")])
    }
}

impl Place {
    pub(super) async fn loading<T>(&self, load: impl Future<Output = T>) -> T {
        let _permit = self.loads.acquire().await;
        load.await
    }
}
