//! What the tasks of a serving machine share.

use super::load::Load;
use crate::nats::store::Store;
use bytes::Bytes;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use tokio::sync::watch;
use wexec_front::bindings::lock;
use wexec_front::health::Health;
use wexec_front::registry::{Recent, Registry};
use wexec_front::serving::Observer;

/// How often the server hears that a chunk is in progress. The shortest ack deadline is a second.
pub(crate) const HEARTBEAT: Duration = Duration::from_millis(300);
/// How many bytes of modules are kept.
const MODULE_BUDGET: usize = 256 << 20;

/// The settings of a serving machine.
pub struct Serving {
    /// Its limits are the most that a client may ask for.
    pub registry: Arc<Registry>,
    /// A machine that is silent for this long loses its jobs to another.
    pub ack_wait: Duration,
    /// Once this is true, it takes no more chunks.
    pub is_stopped: fn() -> bool,
    /// It is kept up to date from the start.
    pub health: Arc<Health>,
    /// It sees the outcome of each job.
    pub observe: Observer,
}

pub(crate) struct Service {
    pub(crate) store: Store,
    pub(crate) settings: Serving,
    pub(crate) load: watch::Sender<Load>,
    /// Large outcomes are stored one at a time, or the pieces of several could fill a store that has room for each.
    pub(crate) upload_turn: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

pub(crate) struct State {
    pub(crate) modules: Recent<[u8; 32], Bytes>,
    /// The chunks that it holds, by their runs and the ids of their messages.
    pub(crate) held: HashMap<(String, String), Option<HoldUp>>,
    pub(crate) cannot_pull: Option<String>,
}

/// Why a chunk is not getting on.
#[derive(Clone)]
pub(crate) struct HoldUp {
    pub(crate) why: String,
    pub(crate) needs_room: bool,
}

impl Service {
    pub(crate) fn new(store: Store, settings: Serving) -> Self {
        Self {
            store,
            settings,
            load: watch::Sender::default(),
            upload_turn: tokio::sync::Mutex::default(),
            state: Mutex::new(State { modules: Recent::new(MODULE_BUDGET), held: HashMap::new(), cannot_pull: None }),
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}
