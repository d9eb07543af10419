//! The settings of a plugin that let it make HTTP requests. They need the feature `http`.

use super::PluginBuilder;
use std::path::Path;

impl PluginBuilder {
    /// Lets the guest make HTTP requests to `host`, such as `api.example.com`, `*.example.org` or `127.0.0.1:8080`.
    ///
    /// Without a port, that is on ports 80 and 443. A name must lead to a public address, unless it is `localhost`. This
    /// process makes the requests, within [`max_requests`](crate::Limits::max_requests) and
    /// [`max_response`](crate::Limits::max_response). Loading fails if `host` is written wrongly.
    ///
    /// ```no_run
    /// # let pool = wexec::Pool::new()?;
    /// let step = pool
    ///     .plugin("step.js")
    ///     .allow_host("api.example.com")
    ///     .secret("TOKEN", std::env::var("TOKEN")?, ["api.example.com"])
    ///     .load()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.0.settings.network.hosts.push(host.into());
        self
    }

    /// Lets the guest use `value` in requests to `hosts`, and never see it.
    ///
    /// The guest's variable `name`, and its setting of that name, hold a placeholder. The host puts the value in its place
    /// in headers and the query, over HTTPS or on loopback, and takes it out of responses. Each of the `hosts` is written
    /// as for [`PluginBuilder::allow_host`], and needs that grant too.
    pub fn secret(
        mut self,
        name: impl Into<String>,
        value: impl Into<String>,
        hosts: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        let secret = (value.into(), hosts.into_iter().map(Into::into).collect());
        self.0.settings.network.secrets.insert(name.into(), secret);
        self
    }

    /// Trusts the authorities in the PEM file at `path` for the guest's requests, besides those of the system.
    pub fn http_ca(mut self, path: impl AsRef<Path>) -> Self {
        self.0.settings.network.authorities.push(path.as_ref().to_owned());
        self
    }

    /// Sends the guest's requests through the proxy at `url`, or with `env` through those that this process's variables name.
    ///
    /// This process still resolves each name, and asks the proxy for a tunnel to the address that it has checked.
    pub fn http_proxy(mut self, url: impl Into<String>) -> Self {
        self.0.settings.network.proxy = Some(url.into());
        self
    }
}
