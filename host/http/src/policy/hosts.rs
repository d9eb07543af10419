//! Where a request goes, and the grants that may cover that.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;
use url::{Host, Url};

/// The ports of a grant that names none.
const USUAL_PORTS: [u16; 2] = [80, 443];

/// The scheme, host and port of a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) is_secure: bool,
    pub(crate) host: Host,
    pub(crate) port: u16,
}

/// A name with a final dot is the same name.
fn normalized(host: Host) -> Host {
    match host {
        Host::Domain(name) => Host::Domain(name.strip_suffix('.').unwrap_or(&name).to_owned()),
        address => address,
    }
}

impl Origin {
    /// Returns `None` unless the scheme is `http` or `https`.
    pub(crate) fn of(url: &Url) -> Option<Self> {
        let is_secure = ["http", "https"].iter().position(|&scheme| scheme == url.scheme())? == 1;
        Some(Self { is_secure, host: normalized(url.host()?.to_owned()), port: url.port_or_known_default()? })
    }

    /// The host, if that is a literal address.
    pub(crate) fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
        }
    }

    /// Whether a request to it can only stay on this machine.
    pub(crate) fn is_loopback(&self) -> bool {
        self.address().map_or(self.host == Host::Domain("localhost"), |address| address.is_loopback())
    }

    /// The narrowest grant that covers it.
    pub(crate) fn grant(&self) -> HostPattern {
        let port = Some(self.port).filter(|port| !USUAL_PORTS.contains(port));
        HostPattern { host: self.host.clone(), is_suffix: false, port }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, usual_port) = if self.is_secure { ("https", 443) } else { ("http", 80) };
        write!(f, "{scheme}://{:.255}", self.host.to_string())?;
        if self.port == usual_port { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}

/// A host or `*.suffix`, with a port unless that is 80 or 443.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPattern {
    host: Host,
    /// It covers the names below `host`, at any depth, and not `host` itself.
    is_suffix: bool,
    port: Option<u16>,
}

impl HostPattern {
    pub(crate) fn covers(&self, origin: &Origin) -> bool {
        let has_host = match (&self.host, &origin.host) {
            (Host::Domain(suffix), Host::Domain(name)) if self.is_suffix => {
                name.strip_suffix(suffix).is_some_and(|start| start.len() > 1 && start.ends_with('.'))
            }
            (own, other) => own == other,
        };
        has_host && self.port.map_or(USUAL_PORTS.contains(&origin.port), |port| port == origin.port)
    }
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const ADVICE: &str = "write a host such as `api.example.com`, `*.example.org` or `127.0.0.1:8080`";
        if text.contains('/') {
            return Err("write only the host and its port, such as `api.example.com`, with no scheme or path");
        }
        let text = text.trim();
        let (is_suffix, rest) = text.strip_prefix("*.").map_or((false, text), |rest| (true, rest));
        let (host, port) = match (rest.parse::<Ipv6Addr>(), rest.rsplit_once(':')) {
            (Ok(address), _) => (Ok(Host::Ipv6(address)), None),
            (_, Some((host, port))) if !rest.ends_with(']') => {
                (Host::parse(host), Some(port.parse().ok().filter(|&port| port > 0).ok_or(ADVICE)?))
            }
            _ => (Host::parse(rest), None),
        };
        let host = normalized(host.map_err(|_| ADVICE)?);
        let is_letter = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
        let is_valid = match &host {
            Host::Domain(name) => name.split('.').all(|label| !label.is_empty() && label.chars().all(is_letter)),
            Host::Ipv4(_) | Host::Ipv6(_) => !is_suffix,
        };
        is_valid.then_some(Self { host, is_suffix, port }).ok_or(ADVICE)
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:.255}", if self.is_suffix { "*." } else { "" }, self.host.to_string())?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}
