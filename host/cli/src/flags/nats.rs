//! The flags that say how to reach a NATS server.

use std::path::PathBuf;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "NATS")]
pub(crate) struct NatsFlags {
    /// A server with JetStream: nats://[USER:PASSWORD@]HOST[:PORT] or tls://..., or several with commas between
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
    /// A credentials file
    #[arg(long, value_name = "FILE", env = "NATS_CREDS")]
    nats_creds: Option<PathBuf>,
    /// A user, whose password is in NATS_PASSWORD
    #[arg(long, value_name = "USER", env = "NATS_USER", hide_env_values = true)]
    nats_user: Option<String>,
    /// The certificate of the authority that signed the server's; this requires TLS
    #[arg(long, value_name = "FILE", env = "NATS_CA")]
    nats_ca: Option<PathBuf>,
    /// A client certificate
    #[arg(long, value_name = "FILE", env = "NATS_CERT", requires = "nats_key")]
    nats_cert: Option<PathBuf>,
    /// The key of the client certificate
    #[arg(long, value_name = "FILE", env = "NATS_KEY", requires = "nats_cert")]
    nats_key: Option<PathBuf>,
    /// Start TLS at once, for a server with `handshake_first`
    #[arg(long, env = "NATS_TLS_FIRST", value_parser = clap::builder::FalseyValueParser::new())]
    nats_tls_first: bool,
}

impl NatsFlags {
    /// `None` without `--nats`.
    pub(crate) fn access(&self) -> Option<wexec_cluster::Access> {
        Some(wexec_cluster::Access {
            url: self.nats.clone()?,
            credentials: self.nats_creds.clone(),
            user: self.nats_user.clone(),
            authority: self.nats_ca.clone(),
            identity: self.nats_cert.clone().zip(self.nats_key.clone()),
            is_tls_first: self.nats_tls_first,
        })
    }
}
