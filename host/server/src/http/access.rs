//! Says whose a request is. With keys, its key decides. Without, it has to come from a program on this machine.

use super::App;
use crate::service::{Cause, Keys, Refusal, Tenant};
use crate::settings::{Error, Settings};
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use wexec_front::NOTICE;
use wexec_front::bindings::lock;

/// A web page cannot send these to another origin without asking first, and the server never agrees.
const JSON_TYPES: [&str; 3] = ["application/json", "application/jsonl", "application/x-ndjson"];
/// Nor can it send this, which only the one route takes.
const STATE_TYPE: &str = "application/octet-stream";
pub(crate) const IMPORT_ROUTE: &str = "/v1/sessions/import";

pub(crate) enum Access {
    Local(Arc<Tenant>),
    ByKey(PathBuf, Mutex<Arc<Keys>>),
}

/// The tenant of a request that may use the server.
pub(crate) struct Caller(pub(crate) Arc<Tenant>);

impl FromRequestParts<App> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self, Refusal> {
        match &app.access {
            Access::Local(tenant) => {
                let types = if request.uri.path() == IMPORT_ROUTE { &[STATE_TYPE][..] } else { &JSON_TYPES };
                if request.method != Method::POST || has_type(&request.headers, types) {
                    Ok(tenant.clone())
                } else {
                    Err(Cause::NotJson.because(format!("send the header `Content-Type: {}`", types[0])))
                }
            }
            Access::ByKey(_, keys) => {
                let missing = || Cause::Unauthorized.because("send the header `Authorization: Bearer KEY`");
                let (key, keys) = (key_in(&request.headers).ok_or_else(missing)?, lock(keys).clone());
                keys.tenant_of(&key).ok_or_else(|| Cause::Unauthorized.because("the key is not known"))
            }
        }
        .map(Self)
    }
}

impl Access {
    pub(crate) fn new(keys: Option<PathBuf>, settings: &Settings) -> Result<Self, Error> {
        Ok(match keys {
            None => Self::Local(Tenant::new(None, settings.max_queue, settings.max_sessions)),
            Some(path) => {
                let keys = Keys::read(&path, settings, &Keys::default())?;
                Self::ByKey(path, Mutex::new(Arc::new(keys)))
            }
        })
    }

    pub(crate) fn reload(&self, settings: &Settings) {
        let Self::ByKey(path, keys) = self else { return };
        let earlier = lock(keys).clone();
        match Keys::read(path, settings, &earlier) {
            Ok(read) => {
                *lock(keys) = Arc::new(read);
                tracing::info!(target: NOTICE, "read the keys again");
            }
            Err(error) => tracing::warn!("the keys stay as they were: {error}"),
        }
    }

    /// Without keys, this keeps web pages out of every route. A page can make a name of its own lead to loopback.
    pub(crate) fn check_origin(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let is_loopback = |name: &str| {
            let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
            name.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
        };
        match self {
            Self::Local(_) if headers.contains_key(header::ORIGIN) => {
                Err(Cause::Forbidden.because("without `--keys`, no request may have an `Origin`"))
            }
            Self::Local(_) if !host.is_some_and(|host| is_loopback(host.host())) => {
                Err(Cause::Forbidden
                    .because("without `--keys`, the `Host` has to be `localhost` or a loopback address"))
            }
            _ => Ok(()),
        }
    }
}

fn has_type(headers: &HeaderMap, types: &[&str]) -> bool {
    let found = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    found.is_some_and(|found| types.iter().any(|it| found.trim().eq_ignore_ascii_case(it)))
}

/// Dify sends `X-Api-Key`. A client that only takes a URL can have the key in that, as the password.
fn key_in(headers: &HeaderMap) -> Option<Vec<u8>> {
    if let Some(key) = headers.get("x-api-key") {
        return Some(key.as_bytes().to_owned());
    }
    let (scheme, rest) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    match &*scheme.to_ascii_lowercase() {
        "bearer" => Some(rest.trim().into()),
        "basic" => Some(BASE64_STANDARD.decode(rest.trim()).ok()?.splitn(2, |&byte| byte == b':').nth(1)?.to_owned()),
        _ => None,
    }
}
