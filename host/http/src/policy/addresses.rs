//! Which of the addresses of a name may be dialled.

use super::Origin;
use ipnet::IpNet;
use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;
use wexec_wire::http::{Error, Kind};

/// All global unicast of IPv6. That leaves out loopback, local and multicast addresses, and IPv4 as mapped or by NAT64.
const GLOBAL_IPV6: &str = "2000::/3";

/// From IANA's registries of addresses for special purposes, and one that a cloud has taken for itself.
const NOT_PUBLIC: [&str; 19] = [
    "0.0.0.0/8",        // this network, which Linux takes for loopback
    "10.0.0.0/8",       // private
    "100.64.0.0/10",    // shared
    "127.0.0.0/8",      // loopback
    "168.63.129.16/32", // Azure's services for its machines
    "169.254.0.0/16",   // link-local, where most clouds have their metadata
    "172.16.0.0/12",    // private
    "192.0.0.0/24",     // protocols
    "192.0.2.0/24",     // documentation
    "192.88.99.0/24",   // relays of 6to4
    "192.168.0.0/16",   // private
    "198.18.0.0/15",    // benchmarks
    "198.51.100.0/24",  // documentation
    "203.0.113.0/24",   // documentation
    "224.0.0.0/3",      // multicast, reserved and broadcast
    "2001::/23",        // protocols, Teredo among them
    "2001:db8::/32",    // documentation
    "2002::/16",        // 6to4
    "3fff::/20",        // documentation
];

fn network(text: &str) -> IpNet {
    text.parse().expect("a test reads each of these")
}

pub(super) fn is_public(address: IpAddr) -> bool {
    static NETWORKS: LazyLock<(IpNet, [IpNet; NOT_PUBLIC.len()])> =
        LazyLock::new(|| (network(GLOBAL_IPV6), NOT_PUBLIC.map(network)));
    let (global, not_public) = &*NETWORKS;
    (address.is_ipv4() || global.contains(&address)) && !not_public.iter().any(|network| network.contains(&address))
}

/// Returns those of the addresses `found` for a granted origin that may be dialled.
///
/// Only the very same grant covers a literal address or `localhost`. So this needs no grants, and plugins can share the
/// connections.
pub(crate) fn to_dial(origin: &Origin, found: &[IpAddr]) -> Result<Vec<SocketAddr>, Error> {
    let is_allowed = |&address: &IpAddr| match origin.address() {
        Some(literal) => address == literal,
        None if origin.is_loopback() => address.is_loopback(),
        None => is_public(address),
    };
    let allowed: Vec<_> = found.iter().copied().filter(is_allowed).map(|it| SocketAddr::new(it, origin.port)).collect();
    if !allowed.is_empty() {
        return Ok(allowed);
    }
    // The address itself would tell the guest of the host's own network.
    Err(Kind::Denied.because(format!(
        "HTTP request to {origin} is not allowed: its address is not {}; to reach such an address, give the address itself \
         to `--allow-host`, and use it in the URL",
        if origin.is_loopback() { "on loopback" } else { "public" }
    )))
}
