//! What is known of a connection, for other threads to watch.

use crate::NOTICE;
use async_nats::{Event, ServerError};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use tokio::sync::watch;

/// Part of the subjects that only clean up. What they would remove also expires.
const CLEAN_UP: &str = ".DELETE.";

/// The state of a connection, and of the machine that serves on it.
#[derive(Default)]
pub struct Health {
    is_connected: AtomicBool,
    has_been_lost: AtomicBool,
    reconnections: AtomicU64,
    pub(crate) is_taking_jobs: AtomicBool,
    /// The server's words, once it has refused a subject that is needed.
    denial: watch::Sender<Option<String>>,
    has_warned: AtomicBool,
}

impl Health {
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
        self.is_connected() && self.is_taking_jobs.load(Relaxed)
    }

    /// `name` is what messages call the server.
    pub(crate) fn on(&self, event: Event, name: &str) {
        match event {
            Event::Connected => {
                self.is_connected.store(true, Relaxed);
                if self.has_been_lost.swap(false, Relaxed) {
                    self.reconnections.fetch_add(1, Relaxed);
                    tracing::info!(target: NOTICE, "the connection to {name} has recovered");
                }
            }
            Event::Disconnected => {
                self.is_connected.store(false, Relaxed);
                if !self.has_been_lost.swap(true, Relaxed) {
                    tracing::warn!("lost the connection to {name}, and will keep trying");
                }
            }
            Event::ServerError(ServerError::Other(text)) if text.to_lowercase().contains("permissions violation") => {
                let why = format!(
                    "{name} refused a subject that wexec needs: {text}; the manual's page on clusters lists them all"
                );
                if !text.contains(CLEAN_UP) {
                    self.denial.send_replace(Some(why));
                } else if !self.has_warned.swap(true, Relaxed) {
                    tracing::warn!("{why}");
                }
            }
            _ => {}
        }
    }

    /// Runs `work` until the server refuses a subject. It drops what it refuses, so a request would only time out.
    pub(crate) async fn unless_denied<T>(
        &self,
        work: impl Future<Output = Result<T, crate::Error>>,
    ) -> Result<T, crate::Error> {
        let mut denial = self.denial.subscribe();
        let denied = async { denial.wait_for(Option::is_some).await.ok().and_then(|why| why.clone()) };
        tokio::select! {
            biased;
            why = denied => Err(crate::Error::Failed(why.unwrap_or_default())),
            result = work => result,
        }
    }
}
