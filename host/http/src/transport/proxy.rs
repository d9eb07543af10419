//! Tunnels through a proxy. The tunnel goes to the address that the policy has checked, and not to a name.

use super::Stream;
use crate::policy::Origin;
use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Request, Uri};
use http_body_util::Empty;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use std::io;
use std::net::SocketAddr;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

/// The setting that stands for `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`.
const FROM_ENVIRONMENT: &str = "env";

pub(super) struct Proxies(Matcher);

pub(super) struct Proxy {
    pub(super) origin: Origin,
    authorization: Option<HeaderValue>,
}

impl Proxies {
    /// No error has the setting, which may have a password.
    pub(super) fn new(setting: &str) -> Result<Self, String> {
        let is_own = setting != FROM_ENVIRONMENT;
        let matcher = if is_own { Matcher::builder().all(setting.to_owned()).build() } else { Matcher::from_env() };
        let is_usable = |probe| match matcher.intercept(&Uri::from_static(probe)) {
            Some(proxy) => proxy.uri().scheme_str() == Some("http"),
            None => !is_own,
        };
        if ["http://host.invalid", "https://host.invalid"].into_iter().all(is_usable) {
            Ok(Self(matcher))
        } else {
            Err("a proxy must have a URL such as `http://proxy.example.com:3128`".to_owned())
        }
    }

    /// There is none for loopback, since that would be the proxy's own.
    pub(super) fn for_origin(&self, origin: &Origin) -> Option<Proxy> {
        let found = self.0.intercept(&origin.to_string().parse().ok()?).filter(|_| !origin.is_loopback())?;
        let origin = Origin::of(&Url::parse(&found.uri().to_string()).ok()?)?;
        Some(Proxy { origin, authorization: found.basic_auth().cloned() })
    }
}

impl Proxy {
    pub(super) async fn tunnel(&self, stream: Box<dyn Stream>, to: SocketAddr) -> io::Result<Box<dyn Stream>> {
        let mut request = Request::connect(to.to_string()).header(HOST, to.to_string());
        if let Some(authorization) = &self.authorization {
            request = request.header(PROXY_AUTHORIZATION, authorization);
        }
        let request = request.body(Empty::<Bytes>::new()).map_err(io::Error::other)?;
        let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream));
        let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
        let _connection = AbortOnDropHandle::new(tokio::spawn(connection.with_upgrades()));
        let response = sender.send_request(request).await.map_err(io::Error::other)?;
        if !response.status().is_success() {
            return Err(io::Error::other(format!("the proxy answered {}", response.status())));
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(io::Error::other)?)))
    }
}
