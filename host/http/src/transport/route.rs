//! From an origin to a stream: resolving, the check of the address, dialling, the proxy and TLS.

use super::proxy::Proxies;
use super::trust::Trust;
use super::{Network, Place, Stream};
use crate::policy::{Origin, to_dial};
use crate::settings::Settings;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;
use wexec_wire::http::{Error, Kind};

/// How long an address gets if there is another to try.
const PATIENCE: Duration = Duration::from_secs(2);

/// What a connection depends on, besides its origin.
pub(crate) struct Route {
    network: Arc<dyn Network>,
    trust: Trust,
    /// With the setting that they come from.
    proxies: Option<(String, Proxies)>,
}

impl PartialEq for Route {
    fn eq(&self, other: &Self) -> bool {
        let [own_proxy, other_proxy] = [self, other].map(|route| route.proxies.as_ref().map(|(setting, _)| setting));
        self.trust.authorities.roots == other.trust.authorities.roots && own_proxy == other_proxy
    }
}

impl Route {
    pub(crate) fn new(network: Arc<dyn Network>, settings: &Settings) -> Result<Self, String> {
        let proxies = settings.proxy.as_ref().map(|setting| Proxies::new(setting).map(|it| (setting.clone(), it)));
        Ok(Self { network, trust: Trust::read(&settings.authorities)?, proxies: proxies.transpose()? })
    }

    pub(super) async fn open(&self, origin: &Origin, place: &Place) -> Result<Box<dyn Stream>, Error> {
        let addresses = to_dial(origin, &self.resolve(origin, place).await?)?;
        let stream = match self.proxies.as_ref().and_then(|(_, proxies)| proxies.for_origin(origin)) {
            None => first_of(&addresses, |address| self.network.dial(address)).await,
            Some(proxy) => {
                let found = self.resolve(&proxy.origin, place).await?;
                let own: Vec<_> = found.into_iter().map(|it| SocketAddr::new(it, proxy.origin.port)).collect();
                let (own, proxy) = (&own, &proxy);
                let tunnel =
                    |to| async move { proxy.tunnel(first_of(own, |it| self.network.dial(it)).await?, to).await };
                first_of(&addresses, tunnel).await
            }
        };
        let stream = stream.map_err(|error| Kind::Connect.because(format!("cannot connect to {origin}: {error}")))?;
        if origin.is_secure { self.trust.secure(stream, origin).await } else { Ok(stream) }
    }

    async fn resolve(&self, origin: &Origin, place: &Place) -> Result<Vec<IpAddr>, Error> {
        if let Some(address) = origin.address() {
            return Ok(vec![address]);
        }
        // A look-up cannot be stopped, so it keeps its tenant's place even if its job ends.
        let (network, name, place) = (self.network.clone(), origin.host.to_string(), place.clone());
        let found = tokio::task::spawn_blocking(move || (network.resolve(&name), drop(place)).0).await;
        let found = found.unwrap_or_else(|error| Err(error.into()));
        found.map_err(|error| Kind::Resolve.because(format!("cannot find the address of {origin}: {error}")))
    }
}

/// Tries the addresses in turn, and gives the last error if all fail.
async fn first_of<F>(addresses: &[SocketAddr], open: impl Fn(SocketAddr) -> F) -> io::Result<Box<dyn Stream>>
where
    F: Future<Output = io::Result<Box<dyn Stream>>>,
{
    let (last, earlier) = addresses.split_last().ok_or(io::ErrorKind::AddrNotAvailable)?;
    for &address in earlier {
        if let Ok(Ok(stream)) = tokio::time::timeout(PATIENCE, open(address)).await {
            return Ok(stream);
        }
    }
    open(*last).await
}
