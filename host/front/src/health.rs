//! What is known of a machine that serves jobs, for other threads to watch.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// The state of a connection, and of the machine that serves on it.
#[derive(Default)]
pub struct Health {
    needs_no_connection: bool,
    is_connected: AtomicBool,
    has_been_lost: AtomicBool,
    reconnections: AtomicU64,
    is_taking_jobs: AtomicBool,
}

impl Health {
    /// That of a machine which only serves HTTP.
    pub fn without_nats() -> Self {
        Self { needs_no_connection: true, is_taking_jobs: true.into(), ..Self::default() }
    }

    /// Whether a server is connected now.
    pub fn is_connected(&self) -> bool {
        self.is_connected.load(Relaxed)
    }

    /// How often the connection has come back.
    pub fn reconnections(&self) -> u64 {
        self.reconnections.load(Relaxed)
    }

    /// Whether the machine is connected, can get jobs, and is not draining.
    pub fn is_ready(&self) -> bool {
        (self.needs_no_connection || self.is_connected()) && self.is_taking_jobs.load(Relaxed)
    }

    /// Notes that a server is connected. Returns whether the connection had been lost.
    pub fn note_connected(&self) -> bool {
        self.is_connected.store(true, Relaxed);
        let has_recovered = self.has_been_lost.swap(false, Relaxed);
        self.reconnections.fetch_add(has_recovered.into(), Relaxed);
        has_recovered
    }

    /// Notes that the connection is lost. Returns whether that is news.
    pub fn note_disconnected(&self) -> bool {
        self.is_connected.store(false, Relaxed);
        !self.has_been_lost.swap(true, Relaxed)
    }

    /// Notes whether the machine can get jobs, and wants them.
    pub fn set_taking_jobs(&self, is_taking_jobs: bool) {
        self.is_taking_jobs.store(is_taking_jobs, Relaxed);
    }
}
