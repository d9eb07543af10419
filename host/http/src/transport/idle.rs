//! The connections that are kept for a later request.

use super::{Connection, Route};
use crate::policy::Origin;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::Instant;
use wexec_wire::lock;

/// How many a pool keeps over all tenants, and for how long.
const MAX_IDLE: usize = 128;
const LINGER: Duration = Duration::from_secs(30);

/// What requests must have in common to share a connection.
#[derive(Clone)]
pub(crate) struct Destination {
    pub(crate) tenant: Option<Arc<str>>,
    pub(crate) route: Arc<Route>,
    pub(crate) origin: Origin,
}

impl Destination {
    fn is(&self, other: &Self) -> bool {
        self.origin == other.origin && self.tenant == other.tenant && Arc::ptr_eq(&self.route, &other.route)
    }
}

#[derive(Default)]
pub(crate) struct Idle(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// Each with the time at which it is closed. The latest is at the back.
    connections: VecDeque<(Destination, Connection, Instant)>,
    has_sweeper: bool,
}

impl Idle {
    pub(crate) fn take(&self, destination: &Destination) -> Option<Connection> {
        let connections = &mut lock(&self.0).connections;
        let index =
            connections.iter().rposition(|(to, connection, _)| to.is(destination) && !connection.is_closed())?;
        connections.remove(index).map(|(_, connection, _)| connection)
    }

    pub(crate) fn keep(self: &Arc<Self>, destination: Destination, connection: Connection) {
        let mut kept = lock(&self.0);
        kept.connections.retain(|(_, connection, _)| !connection.is_closed());
        if kept.connections.len() == MAX_IDLE {
            kept.connections.pop_front();
        }
        kept.connections.push_back((destination, connection, Instant::now() + LINGER));
        if !std::mem::replace(&mut kept.has_sweeper, true) {
            tokio::spawn(self.clone().sweep());
        }
    }

    /// Ends when none is left, so that an idle pool sleeps for good.
    async fn sweep(self: Arc<Self>) {
        while let Some(next) = self.close_old() {
            tokio::time::sleep_until(next).await;
        }
    }

    fn close_old(&self) -> Option<Instant> {
        let (mut kept, now) = (lock(&self.0), Instant::now());
        kept.connections.retain(|&(_, _, until)| until > now);
        kept.has_sweeper = !kept.connections.is_empty();
        kept.connections.front().map(|&(_, _, until)| until)
    }
}
