//! Reaching a server. Secrets are taken out of the URL at once, so that no message can show them.

use super::monitor::Monitor;
use super::nats_messages::{is_about_a_certificate, is_hang_up};
use crate::error::Error;
use async_nats::{ConnectError, ConnectErrorKind, ConnectOptions, ServerAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// How to reach a server.
#[derive(Clone)]
pub struct Access {
    /// One or more servers, with commas between. It may hold a login.
    pub url: String,
    /// A credentials file.
    pub credentials: Option<PathBuf>,
    /// A user, whose password is in `NATS_PASSWORD`.
    pub user: Option<String>,
    /// The certificate of the authority that signed the server's.
    pub authority: Option<PathBuf>,
    /// A client certificate, and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// Whether the server is known to wait for TLS before it says anything.
    pub is_tls_first: bool,
}

/// What a URL says.
#[derive(Debug, PartialEq)]
struct Address {
    /// Without secrets.
    servers: Vec<String>,
    login: Option<Login>,
}

/// A user, or without a password a token.
type Login = (String, Option<String>);

fn address(url: &str) -> Address {
    let decode = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut address = Address { servers: Vec::new(), login: None };
    let mut rest = url;
    while !rest.is_empty() {
        // A password may hold a comma, so one only ends a server if no login follows without a scheme of its own.
        let ends_server =
            |&(at, _): &(usize, &str)| rest[at..].split_once('@').is_none_or(|(before, _)| before.contains("://"));
        let end = rest.match_indices(',').find(ends_server).map_or(rest.len(), |(at, _)| at);
        let is_scheme = |(scheme, _): &(&str, &str)| scheme.chars().all(|c| c.is_ascii_alphabetic());
        let (scheme, mut host) =
            rest[..end].trim().split_once("://").filter(is_scheme).unwrap_or(("nats", rest[..end].trim()));
        if let Some((login, after)) = host.rsplit_once('@') {
            let (user, password) =
                login.split_once(':').map_or((login, None), |(user, password)| (user, Some(password)));
            (address.login, host) = (Some((decode(user), password.map(decode))), after);
        }
        address.servers.push(format!("{scheme}://{host}"));
        rest = rest.get(end + 1..).unwrap_or_default();
    }
    address
}

impl Access {
    /// Returns the connection, and what messages call the server.
    pub(crate) async fn connect(&self, monitor: Arc<Monitor>) -> Result<(async_nats::Client, String), Error> {
        let Address { servers, login } = address(&self.url);
        let addresses = servers.iter().map(|server| server.parse()).collect::<Result<Vec<ServerAddr>, _>>();
        // What does not parse may be a password in the wrong place, so it is not repeated.
        let addresses = addresses.ok().filter(|addresses| !addresses.is_empty());
        let addresses = addresses
            .ok_or_else(|| Error::usage("`--nats` is not a URL; write one such as `nats://127.0.0.1:4222`"))?;

        let name = format!("the NATS server at {}", servers.join(","));
        let attempt = async |is_tls_first| {
            let (monitor, shown) = (monitor.clone(), name.clone());
            let watch = move |event| {
                monitor.on(event, &shown);
                std::future::ready(())
            };
            let options = self.options(login.clone()).await?.event_callback(watch);
            let options = if is_tls_first { options.tls_first() } else { options };
            Ok::<_, Error>(options.connect(addresses.clone()).await)
        };
        let mut connected = attempt(self.is_tls_first).await?;
        let wants_tls =
            self.authority.is_some() || self.identity.is_some() || addresses.iter().any(ServerAddr::tls_required);
        if connected.as_ref().is_err_and(is_silence) && wants_tls && !self.is_tls_first {
            connected = attempt(true).await?;
            if connected.is_ok() {
                tracing::warn!(
                    "{name} waits for TLS before it answers; `--nats-tls-first` connects without this delay"
                );
            }
        }
        match connected {
            Ok(client) => Ok((client, name)),
            Err(error) => {
                Err(Error::failed(format_args!("cannot connect to {name}: {error}; {}", self.advice(&error))))
            }
        }
    }

    async fn options(&self, login: Option<Login>) -> Result<ConnectOptions, Error> {
        let mut options = ConnectOptions::new()
            .name("wexec")
            .reconnect_delay_callback(|tries| Duration::from_millis(100) * tries.min(10) as u32);
        options = match login.or_else(|| Some((self.user.clone()?, std::env::var("NATS_PASSWORD").ok()))) {
            Some((user, Some(password))) => options.user_and_password(user, password),
            Some((token, None)) => options.token(token),
            None => options,
        };
        if let Some(path) = &self.credentials {
            let unreadable = |error: std::io::Error| {
                Error::usage(format_args!("cannot use `{}` as credentials: {}", path.display(), error.kind()))
            };
            options = options.credentials_file(path).await.map_err(unreadable)?;
        }
        if let Some(path) = &self.authority {
            options = options.add_root_certificates(path.clone()).require_tls(true);
        }
        if let Some((certificate, key)) = self.identity.clone() {
            options = options.add_client_certificate(certificate, key).require_tls(true);
        }
        Ok(options)
    }

    fn advice(&self, error: &ConnectError) -> &'static str {
        match error.kind() {
            ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                "give a token in the URL, a user and password there or in NATS_USER and NATS_PASSWORD, or use \
                 `--nats-creds`"
            }
            kind if kind == ConnectErrorKind::Tls || is_about_a_certificate(&error.to_string()) => {
                "check `--nats-ca`, and `--nats-cert` if the server asks for a certificate"
            }
            _ if self.is_tls_first => "check the address; `--nats-tls-first` needs a server with `handshake_first`",
            _ if is_silence(error) => "check the address; a server with `handshake_first` needs a `tls://` URL",
            _ => "check the address, or start one with `nats-server -js`",
        }
    }
}

/// A server with `handshake_first` says nothing until the client starts TLS, and hangs up if that takes too long.
fn is_silence(error: &ConnectError) -> bool {
    error.kind() == ConnectErrorKind::TimedOut || is_hang_up(&error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_taken_out_of_every_form_of_url() {
        let login = |user: &str, password: Option<&str>| Some((user.to_owned(), password.map(str::to_owned)));
        for (url, servers, login) in [
            ("host:1", "nats://host:1", None),
            ("tls://token@a,b", "tls://a nats://b", login("token", None)),
            ("ann:p%40,s@s/@a", "nats://a", login("ann", Some("p@,s@s/"))),
            ("nats://ann:x@a:1,nats://ann:x@b:2", "nats://a:1 nats://b:2", login("ann", Some("x"))),
        ] {
            assert_eq!(address(url), Address { servers: servers.split(' ').map(str::to_owned).collect(), login });
        }
    }
}
