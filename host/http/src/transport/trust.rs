//! The authorities that a plugin trusts, and TLS with them.

use super::Stream;
use crate::policy::Origin;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{self, CertificateError, ClientConfig, RootCertStore};
use wexec_wire::http::{Error, Kind};
use wexec_wire::text::escape_path;

pub(super) struct Trust {
    /// Those beside the system's.
    pub(super) authorities: RootCertStore,
    /// Made on first use, since reading the system's takes longer than most jobs.
    connector: OnceCell<TlsConnector>,
}

impl Trust {
    pub(super) fn read(files: &[PathBuf]) -> Result<Self, String> {
        let mut authorities = RootCertStore::empty();
        for file in files {
            add_file(&mut authorities, file)
                .map_err(|why| format!("cannot read an authority from `{}`: {why}", escape_path(file)))?;
        }
        Ok(Self { authorities, connector: OnceCell::new() })
    }

    pub(super) async fn secure(&self, stream: Box<dyn Stream>, origin: &Origin) -> Result<Box<dyn Stream>, Error> {
        let connect = async {
            let make = async || {
                let authorities = self.authorities.clone();
                tokio::task::spawn_blocking(|| connector(authorities)).await?
            };
            let name = match origin.address() {
                Some(address) => address.into(),
                None => ServerName::try_from(origin.host.to_string()).map_err(io::Error::other)?,
            };
            self.connector.get_or_try_init(make).await?.connect(name, stream).await
        };
        match connect.await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) => Err(Kind::Tls.because(format!("TLS with {origin} failed: {error}{}", advice(&error)))),
        }
    }
}

fn add_file(authorities: &mut RootCertStore, file: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let (bytes, before) = (std::fs::read(file)?, authorities.len());
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    for certificate in CertificateDer::pem_slice_iter(text.as_bytes()) {
        authorities.add(certificate?)?;
    }
    if authorities.len() > before { Ok(()) } else { Err("it has no `-----BEGIN CERTIFICATE-----`, as PEM has".into()) }
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but the NATS client needs it, and it builds anywhere"
)]
fn connector(mut authorities: RootCertStore) -> io::Result<TlsConnector> {
    authorities.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    // The embedder may have chosen another provider for the process, or none.
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
    let mut config = builder.with_root_certificates(authorities).with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

fn advice(error: &io::Error) -> &'static str {
    match error.get_ref().and_then(|error| error.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature)) => {
            "; the host checks certificates whatever the guest asks for, and `--http-ca` adds an authority"
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::Other(_))) => {
            "; a server's certificate must be signed by an authority, such as one of `--http-ca`, and not be one itself"
        }
        _ => "",
    }
}
