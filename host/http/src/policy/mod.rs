//! Decides what a guest may send, and where to. It is pure: it opens no file and no connection, and resolves no name.

mod addresses;
mod hosts;
mod request;
mod scrub;
mod secrets;
#[cfg(test)]
mod tests;

pub(crate) use addresses::to_dial;
pub use hosts::HostPattern;
pub(crate) use hosts::Origin;
pub(crate) use request::{Follower, Request};
pub(crate) use scrub::Scrubber;

use crate::settings::Settings;
use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode, header};
use secrets::{Secret, basic_token};
use std::sync::Arc;
use wexec_wire::http::{Error, Kind};
use wexec_wire::text::escape_line;

/// The grants and secrets of one plugin.
pub(crate) struct Policy {
    hosts: Vec<HostPattern>,
    secrets: Vec<Secret>,
    scrubber: Option<Arc<Scrubber>>,
}

/// A request that may be sent. It has the values of secrets.
pub(crate) struct Approved {
    pub(crate) message: http::Request<Bytes>,
    /// All that comes back has to pass through this.
    pub(crate) scrubber: Option<Arc<Scrubber>>,
}

fn patterns(hosts: &[String]) -> Result<Vec<HostPattern>, String> {
    let parse = |text: &String| text.parse().map_err(|why| format!("invalid host `{}`: {why}", escape_line(text)));
    hosts.iter().map(parse).collect()
}

/// The error for an origin that no grant covers.
pub(crate) fn refusal(origin: &Origin, has_other_hosts: bool) -> Error {
    let why = if has_other_hosts { "that host is not granted" } else { "the guest has no network" };
    let remedy = format!("`--allow-host {}` would allow it", origin.grant());
    Kind::Denied.because(format!("HTTP request to {origin}/ is not allowed: {why}; {remedy}"))
}

impl Policy {
    pub(crate) fn new(settings: &Settings) -> Result<Self, String> {
        let secrets = settings.secrets.iter().map(|(name, (value, hosts))| Secret::new(name, value, hosts));
        let secrets = secrets.collect::<Result<Vec<_>, _>>()?;
        Ok(Self { hosts: patterns(&settings.hosts)?, scrubber: Scrubber::of(&secrets)?.map(Arc::new), secrets })
    }

    pub(crate) fn has_hosts(&self) -> bool {
        !self.hosts.is_empty()
    }

    /// Says what a guest may reach, in sentences for a model.
    pub(crate) fn describe(&self) -> String {
        let list = |hosts: &[HostPattern]| hosts.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let secrets = self.secrets.iter().map(|secret| {
            let (name, hosts) = (secret.name(), list(&secret.hosts));
            format!(" The environment variable {name} has a secret for {hosts}, to use in a header or the query.")
        });
        let hosts = format!("It can make HTTP requests, but only to {}.", list(&self.hosts));
        [hosts].into_iter().chain(secrets).collect()
    }

    pub(crate) fn check_origin(&self, origin: &Origin) -> Result<(), Error> {
        if self.hosts.iter().any(|host| host.covers(origin)) { Ok(()) } else { Err(refusal(origin, self.has_hosts())) }
    }

    /// The address that the origin leads to has yet to pass [`to_dial`].
    pub(crate) fn approve(&self, request: &Request) -> Result<Approved, Error> {
        self.check_origin(&request.origin)?;
        self.secrets.iter().try_for_each(|secret| secret.check(request))?;

        let mut target = request.url.path().as_bytes().to_vec();
        if let Some(query) = request.url.query() {
            let fill = |query: Vec<u8>, secret: &Secret| secret.fill(&query, &secret.in_query());
            target.push(b'?');
            target.extend(self.secrets.iter().try_fold(query.into(), fill)?);
        }
        let mut message = http::Request::builder().method(&request.method).uri(target);
        message = message.header(header::HOST, request.authority());
        // In a response, the guest gets its own Basic credentials back.
        let mut tokens = Vec::new();
        for (name, value) in &request.headers {
            let filled =
                self.secrets.iter().try_fold(value.as_bytes().to_vec(), |it, secret| secret.fill_header(&it))?;
            let is_encoded = self.secrets.iter().any(|secret| secret.is_in_credentials(value.as_bytes()));
            let both = basic_token(&filled).zip(basic_token(value.as_bytes())).filter(|_| is_encoded);
            tokens.extend(both.map(|(sent, own)| (sent.to_vec(), own.to_vec())));
            message = message.header(name, filled);
        }
        if !request.body.is_empty() || [Method::POST, Method::PUT, Method::PATCH].contains(&request.method) {
            message = message.header(header::CONTENT_LENGTH, request.body.len());
        }
        let invalid = |why: String| Kind::Invalid.because(format!("invalid HTTP request: {why}"));
        let message = message.body(request.body.clone()).map_err(|why| invalid(why.to_string()))?;
        let scrubber = match &self.scrubber {
            Some(scrubber) if !tokens.is_empty() => Some(Arc::new(scrubber.with(tokens).map_err(invalid)?)),
            scrubber => scrubber.clone(),
        };
        Ok(Approved { message, scrubber })
    }

    /// Returns the request that a response asks for, if that is a redirect. It has to be approved like any other.
    pub(crate) fn redirect(
        &self,
        request: &Request,
        status: StatusCode,
        location: Option<&str>,
        follower: Follower,
    ) -> Result<Option<Request>, Error> {
        let has_placeholder = |value: &HeaderValue| self.secrets.iter().any(|secret| secret.is_in_header(value));
        let location = location.filter(|_| matches!(status.as_u16(), 301..=303 | 307 | 308));
        location.map(|location| request.redirected(status, location, follower, has_placeholder)).transpose()
    }
}
