//! What the routes share: who may ask, how a body is read, and how a refusal is written.

mod access;
mod body;

pub(crate) use access::{Access, Caller, IMPORT_ROUTE};
pub(crate) use body::{Frames, parse};

use crate::service::{Cause, Refusal, Service};
use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use std::sync::Arc;
use std::time::Duration;

/// The state of every route.
pub(crate) type App = Arc<Context>;

pub(crate) struct Context {
    pub(crate) service: Arc<Service>,
    pub(crate) access: Access,
    pub(crate) max_body: usize,
    pub(crate) client_timeout: Duration,
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.cause {
            Cause::InvalidRequest => StatusCode::BAD_REQUEST,
            Cause::Unauthorized => StatusCode::UNAUTHORIZED,
            Cause::Forbidden => StatusCode::FORBIDDEN,
            Cause::NotFound => StatusCode::NOT_FOUND,
            Cause::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
            Cause::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Cause::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Cause::NotJson => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Cause::Busy => StatusCode::TOO_MANY_REQUESTS,
            Cause::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        let advice = match self.cause {
            Cause::Busy => Some([(header::RETRY_AFTER, "1")]),
            Cause::Unauthorized => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            _ => None,
        };
        (status, advice, Json(self)).into_response()
    }
}

/// A response whose body has been written already.
pub(crate) fn with_type(content_type: &'static str, body: impl Into<axum::body::Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
