//! Follows the events of a connection.

use super::nats_messages::{is_about_cleaning_up, is_denial};
use crate::error::Error;
use async_nats::{Event, ServerError};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tokio::sync::watch;
use wexec_front::NOTICE;
use wexec_front::health::Health;

pub(crate) struct Monitor {
    pub(crate) health: Arc<Health>,
    /// The server's words, once it has refused a subject that is needed.
    denial: watch::Sender<Option<String>>,
    has_warned: AtomicBool,
}

impl Monitor {
    pub(crate) fn new(health: Arc<Health>) -> Arc<Self> {
        Arc::new(Self { health, denial: watch::Sender::default(), has_warned: AtomicBool::new(false) })
    }

    /// `name` is what messages call the server.
    pub(crate) fn on(&self, event: Event, name: &str) {
        match event {
            Event::Connected => {
                let has_recovered = self.health.note_connected();
                if has_recovered {
                    tracing::info!(target: NOTICE, "the connection to {name} has recovered");
                }
            }
            Event::Disconnected => {
                let is_news = self.health.note_disconnected();
                if is_news {
                    tracing::warn!("lost the connection to {name}, and will keep trying");
                }
            }
            Event::ServerError(ServerError::Other(text)) if is_denial(&text) => {
                let why = format!(
                    "{name} refused a subject that wexec needs: {text}; the manual's page on clusters lists them all"
                );
                if !is_about_cleaning_up(&text) {
                    self.denial.send_replace(Some(why));
                } else if !self.has_warned.swap(true, Relaxed) {
                    tracing::warn!("{why}");
                }
            }
            _ => {}
        }
    }

    /// Runs `work` until the server refuses a subject. It drops what it refuses, so a request would only time out.
    pub(crate) async fn unless_denied<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let mut denial = self.denial.subscribe();
        let denied = async { denial.wait_for(Option::is_some).await.ok().and_then(|why| why.clone()) };
        tokio::select! {
            biased;
            why = denied => Err(Error::Failed(why.unwrap_or_default())),
            result = work => result,
        }
    }
}
