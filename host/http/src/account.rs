//! What one job may spend on requests, and what it has spent.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use url::Url;
use wexec_wire::http::{Error, Kind};
use wexec_wire::lock;
use wexec_wire::text::size;

/// A job has no more requests open than this, and so no more redirects that it is about to follow.
const MAX_REDIRECTS_AHEAD: usize = 64;

/// The limits of a job.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    /// How many requests it may make.
    pub requests: u64,
    /// The bytes of one body.
    pub response: u64,
    /// The bytes of all bodies that the host holds for it at one time.
    pub memory: u64,
}

/// What a job has sent and received.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Each redirect is one more.
    pub requests: u64,
    /// Bytes of bodies.
    pub sent: u64,
    /// Bytes of bodies, before they are decoded.
    pub received: u64,
}

pub(crate) type Credentials = Vec<(http::HeaderName, http::HeaderValue)>;

/// The requests of one attempt of a job.
pub struct Account {
    allowance: Allowance,
    traffic: Mutex<Traffic>,
    held: AtomicU64,
    /// The redirects that the guest was given to follow, each with the credentials that must stay behind.
    redirects: Mutex<VecDeque<(Url, Credentials)>>,
}

impl Account {
    /// Starts with nothing spent.
    pub fn new(allowance: Allowance) -> Arc<Self> {
        Arc::new(Self { allowance, traffic: Mutex::default(), held: AtomicU64::new(0), redirects: Mutex::default() })
    }

    /// What it has used so far.
    pub fn traffic(&self) -> Traffic {
        *lock(&self.traffic)
    }

    pub(crate) fn count_request(&self, body: usize) -> Result<(), Error> {
        let (mut traffic, most) = (lock(&self.traffic), self.allowance.requests);
        if traffic.requests >= most {
            let why = format!("the job has made the {most} HTTP requests that `--max-requests` allows");
            return Err(Kind::Limit.because(why));
        }
        traffic.requests += 1;
        traffic.sent += body as u64;
        Ok(())
    }

    pub(crate) fn count_received(&self, bytes: usize) {
        lock(&self.traffic).received += bytes as u64;
    }

    pub(crate) fn check_response(&self, len: u64) -> Result<(), Error> {
        let most = self.allowance.response;
        let why = || format!("the response is larger than the {} that `--max-response` allows", size(most));
        if len <= most { Ok(()) } else { Err(Kind::Limit.because(why())) }
    }

    pub(crate) fn note_redirect(&self, to: Url, left_behind: Credentials) {
        let mut redirects = lock(&self.redirects);
        redirects.truncate(MAX_REDIRECTS_AHEAD - 1);
        redirects.push_front((to, left_behind));
    }

    /// Returns the credentials that a request must not have, since it follows a redirect.
    pub(crate) fn take_redirect(&self, to: &Url) -> Credentials {
        let mut redirects = lock(&self.redirects);
        let found = redirects.iter().position(|(url, _)| url == to).and_then(|index| redirects.remove(index));
        found.map(|(_, left_behind)| left_behind).unwrap_or_default()
    }
}

/// The body of a response, which counts against its job's limits until it is dropped.
pub(crate) struct Body {
    bytes: Vec<u8>,
    account: Arc<Account>,
}

impl Body {
    pub(crate) fn new(account: &Arc<Account>) -> Self {
        Self { bytes: Vec::new(), account: account.clone() }
    }

    /// Makes an empty one on the same account.
    pub(crate) fn another(&self) -> Self {
        Self::new(&self.account)
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let (account, len) = (&self.account, bytes.len() as u64);
        account.check_response(self.bytes.len() as u64 + len)?;
        // One response alone always has room: as it came, decoded, and scrubbed.
        let most = account.allowance.memory.max(account.allowance.response.saturating_mul(3));
        if account.held.fetch_update(Relaxed, Relaxed, |held| Some(held + len).filter(|&held| held <= most)).is_err() {
            let why = format!("the job's open responses are larger than {} together; raise `--memory`", size(most));
            return Err(Kind::Limit.because(why));
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }
}

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        self.account.held.fetch_sub(self.bytes.len() as u64, Relaxed);
    }
}
