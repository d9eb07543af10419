//! The flags that let a guest make HTTP requests.

use std::path::PathBuf;
use wexec::PluginBuilder;
use wexec_http::HostPattern;

#[derive(Clone, clap::Args)]
pub(crate) struct NetworkFlags {
    /// Let the guest make HTTP requests to a host or to `*.suffix`; add a port unless that is 80 or 443
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',', value_parser = host)]
    pub(super) allow_host: Vec<String>,
    /// Let the guest use the value of your variable NAME in requests to these hosts, and never see it
    #[arg(long, value_name = "NAME=HOST,..", value_parser = secret)]
    secret: Vec<Secret>,
    /// Trust the authorities in this PEM file too, for the guest's requests
    #[arg(long, value_name = "FILE")]
    http_ca: Vec<PathBuf>,
    /// Send the guest's requests through this proxy, or with `env` through that of HTTPS_PROXY and HTTP_PROXY
    #[arg(long, value_name = "URL")]
    http_proxy: Option<String>,
}

#[derive(Clone)]
struct Secret {
    name: String,
    value: String,
    hosts: Vec<String>,
}

fn host(text: &str) -> Result<String, &'static str> {
    text.parse::<HostPattern>().map(|_| text.to_owned())
}

fn secret(text: &str) -> Result<Secret, String> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    let (name, hosts) = pair.ok_or("write the name of a variable and its hosts, such as `TOKEN=api.example.com`")?;
    // The error of a value that is no text would show it.
    let value = std::env::var_os(name)
        .ok_or_else(|| format!("its value comes from the variable `{name}`, which is not set"))?;
    let value = value.into_string().map_err(|_| format!("the variable `{name}` is not UTF-8"))?;
    Ok(Secret { name: name.to_owned(), value, hosts: hosts.split(',').map(host).collect::<Result<_, _>>()? })
}

impl NetworkFlags {
    pub(crate) fn is_empty(&self) -> bool {
        self.allow_host.is_empty() && self.secret.is_empty() && self.http_ca.is_empty() && self.http_proxy.is_none()
    }

    pub(super) fn apply(&self, plugin: PluginBuilder) -> PluginBuilder {
        let plugin = self.allow_host.iter().fold(plugin, PluginBuilder::allow_host);
        let plugin = self.http_ca.iter().fold(plugin, PluginBuilder::http_ca);
        let plugin = self.http_proxy.iter().fold(plugin, PluginBuilder::http_proxy);
        self.secret.iter().fold(plugin, |plugin, Secret { name, value, .. }| {
            // A secret that is given twice has the hosts of both.
            plugin.secret(name, value, self.secret.iter().filter(|it| it.name == *name).flat_map(|it| &it.hosts))
        })
    }
}
