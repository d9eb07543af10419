//! One request of a guest's, with its redirects, from its approval to the response that the guest gets.

mod body;

use crate::account::{Account, Body};
use crate::policy::{Approved, Follower, Policy, Request, Scrubber};
use crate::transport::{Connection, Destination, Failed, Idle, Place, Route};
use body::{Change, Coding, Wanted};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use wexec_sys::clock::CpuClock;
use wexec_wire::http::{Error, Headers, Kind, RequestHead, ResponseHead, from_latin1, to_latin1};

/// As in the Fetch standard.
const MAX_REDIRECTS: usize = 20;
/// A redirect with a longer body costs its connection, which is cheaper than reading that.
const MAX_SKIPPED: u64 = 64 << 10;
/// A longer body is searched on another thread, so that it holds up no other request.
const MAX_SEARCHED_IN_PLACE: usize = 64 << 10;

/// All that the requests of one plugin need.
pub(crate) struct Requester {
    pub(crate) policy: Policy,
    pub(crate) tenant: Option<Arc<str>>,
    pub(crate) route: Arc<Route>,
    /// The tenant's places for open requests.
    pub(crate) places: Arc<Semaphore>,
    pub(crate) idle: Arc<Idle>,
}

struct Exchange<'a> {
    requester: &'a Requester,
    account: &'a Arc<Account>,
    head: &'a RequestHead,
    place: Place,
}

impl Requester {
    /// Adds to `cpu` what decoding and scrubbing take.
    pub(crate) async fn fetch(
        &self,
        head: &RequestHead,
        mut request: Request,
        account: &Arc<Account>,
        cpu: &mut Duration,
    ) -> Result<(ResponseHead, Body), Error> {
        let place = Arc::new(self.places.clone().acquire_owned().await.map_err(|it| Kind::Broken.because(it))?);
        let exchange = Exchange { requester: self, account, head, place };
        let follower = if head.follow { Follower::Host } else { Follower::Guest };
        request.leave_behind(account.take_redirect(&request.url));

        for redirects in 0..=MAX_REDIRECTS {
            let Approved { message, scrubber } = self.policy.approve(&request)?;
            account.count_request(request.body.len())?;
            let destination = self.destination(&request);
            let scrub = |error: Error| error.kind.because(scrubbed_text(scrubber.as_deref(), error.message.as_bytes()));
            let (connection, response) = exchange.send(&destination, message).await.map_err(scrub)?;
            let mut answer = read_head(&request, &response, &connection, scrubber.as_deref());
            answer.redirected = redirects > 0;

            let location = values(&answer.headers, "location").next().and_then(from_latin1);
            let location = location.as_deref().map(String::from_utf8_lossy);
            match (self.policy.redirect(&request, response.status(), location.as_deref(), follower), follower) {
                (Ok(Some(next)), Follower::Host) => {
                    if response.size_hint().exact().is_some_and(|len| len <= MAX_SKIPPED) {
                        let _ = exchange.read_body(response.into_body(), destination, connection).await;
                    }
                    request = next;
                    continue;
                }
                (Err(error), Follower::Host) => return Err(error),
                (Ok(Some(next)), Follower::Guest) => account.note_redirect(next.url, next.left_behind),
                (Ok(None) | Err(_), _) => {}
            }
            let sent = exchange.read_body(response.into_body(), destination, connection).await.map_err(scrub)?;
            return exchange.finish(&request, answer, sent, scrubber, cpu).await;
        }
        Err(Kind::Limit.because(format!("the request was redirected more than {MAX_REDIRECTS} times")))
    }

    fn destination(&self, request: &Request) -> Destination {
        Destination { tenant: self.tenant.clone(), route: self.route.clone(), origin: request.origin.clone() }
    }
}

impl Exchange<'_> {
    async fn send(
        &self,
        destination: &Destination,
        message: http::Request<Bytes>,
    ) -> Result<(Connection, http::Response<Incoming>), Error> {
        let origin = &destination.origin;
        if let Some(mut kept) = self.requester.idle.take(destination) {
            match self.reading(destination, kept.send(message.clone())).await? {
                Ok(response) => return Ok((kept, response)),
                // The server has closed the connection just now. Only what is safe to repeat is sent again.
                Err(Failed { was_sent, was_answered: false, .. }) if !was_sent || message.method().is_idempotent() => {}
                Err(failed) => return Err(broken(destination, &failed.error)),
            }
        }
        let opened = within(self.head.connect_timeout, Connection::open(&destination.route, origin, &self.place));
        let late = || Kind::ConnectTimeout.because(format!("connecting to {origin} timed out"));
        let mut connection = opened.await.ok_or_else(late)??;
        let response = self.reading(destination, connection.send(message)).await?;
        Ok((connection, response.map_err(|failed| broken(destination, &failed.error))?))
    }

    /// Keeps the connection once the body has ended.
    async fn read_body(
        &self,
        mut incoming: Incoming,
        from: Destination,
        connection: Connection,
    ) -> Result<Body, Error> {
        self.account.check_response(incoming.size_hint().lower())?;
        let mut body = Body::new(self.account);
        while let Some(frame) = self.reading(&from, incoming.frame()).await? {
            if let Some(bytes) = frame.map_err(|error| broken(&from, &error))?.data_ref() {
                self.account.count_received(bytes.len());
                body.push(bytes)?;
            }
        }
        self.requester.idle.keep(from, connection);
        Ok(body)
    }

    async fn reading<T>(&self, from: &Destination, read: impl Future<Output = T>) -> Result<T, Error> {
        let late = || Kind::ReadTimeout.because(format!("waiting for {} timed out", from.origin));
        within(self.head.read_timeout, read).await.ok_or_else(late)
    }

    /// Decodes and scrubs the body, and makes the headers say so.
    async fn finish(
        &self,
        request: &Request,
        mut answer: ResponseHead,
        sent: Body,
        scrubber: Option<Arc<Scrubber>>,
        cpu: &mut Duration,
    ) -> Result<(ResponseHead, Body), Error> {
        let coding = Coding::of(values(&answer.headers, "content-encoding"));
        let own_choice = if request.accepts(coding.name()) { Wanted::AsSent } else { Wanted::Either };
        let wanted = if self.head.decode { Wanted::Decoded } else { own_choice };
        let is_quick = coding == Coding::None && (scrubber.is_none() || sent.as_ref().len() <= MAX_SEARCHED_IN_PLACE);
        let prepare = move || body::prepare(sent, &coding, wanted, scrubber.as_deref());
        let (body, change) = if is_quick { prepare() } else { self.elsewhere(prepare, cpu).await? }?;

        // As in `fetch`, a guest that has asked for decoding still sees how the body was sent.
        if change == Change::Scrubbed || (change == Change::Decoded && wanted != Wanted::Decoded) {
            answer.headers.retain(|(name, _)| !name.eq_ignore_ascii_case("content-encoding"));
            let lengths = answer.headers.iter_mut().filter(|(name, _)| name.eq_ignore_ascii_case("content-length"));
            lengths.for_each(|(_, value)| *value = body.as_ref().len().to_string());
        }
        Ok((answer, body))
    }

    /// Runs `work` on another thread, which keeps the tenant's place until it is done.
    async fn elsewhere<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
        cpu: &mut Duration,
    ) -> Result<T, Error> {
        let place = self.place.clone();
        let timed = tokio::task::spawn_blocking(move || {
            let (_place, clock) = (place, CpuClock::of_this_thread());
            let start = clock.read();
            (work(), clock.read().saturating_sub(start))
        });
        let (result, used) = timed.await.map_err(|error| Kind::Broken.because(error))?;
        *cpu += used;
        Ok(result)
    }
}

/// Returns `None` if the time runs out. A time that is too long to count is none.
async fn within<T>(seconds: Option<f64>, future: impl Future<Output = T>) -> Option<T> {
    match seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok()) {
        Some(limit) => tokio::time::timeout(limit, future).await.ok(),
        None => Some(future.await),
    }
}

fn broken(from: &Destination, error: &hyper::Error) -> Error {
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let why = chain.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    Kind::Broken.because(format!("cannot read the response of {}: {why}", from.origin))
}

fn values<'a>(headers: &'a Headers, wanted: &'a str) -> impl Iterator<Item = &'a str> {
    headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| &**value)
}

fn scrubbed_text(scrubber: Option<&Scrubber>, bytes: &[u8]) -> String {
    String::from_utf8_lossy(&scrubber.map_or_else(|| bytes.to_vec(), |it| it.scrubbed(bytes))).into_owned()
}

fn read_head(
    request: &Request,
    response: &http::Response<Incoming>,
    connection: &Connection,
    scrubber: Option<&Scrubber>,
) -> ResponseHead {
    let text = |bytes: &[u8]| scrubber.map_or_else(|| to_latin1(bytes), |it| to_latin1(&it.scrubbed(bytes)));
    let (status, spellings) = (response.status(), connection.spellings());
    let reason = response.extensions().get::<hyper::ext::ReasonPhrase>().map(|reason| reason.as_bytes());
    let spelt = |name: &http::HeaderName| text(spellings.get(name).map_or(name.as_ref(), Vec::as_slice));
    ResponseHead {
        status: status.as_u16(),
        reason: text(reason.or(status.canonical_reason().map(str::as_bytes)).unwrap_or_default()),
        url: request.url.to_string(),
        redirected: false,
        headers: response.headers().iter().map(|(name, value)| (spelt(name), text(value.as_bytes()))).collect(),
    }
}
