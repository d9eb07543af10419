//! Servers with `handshake_first`, which say nothing until the client has started TLS.

use crate::fixture::nats::*;
use crate::fixture::*;
use async_nats::rustls::pki_types::pem::PemObject;
use async_nats::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use async_nats::rustls::{ServerConfig, ServerConnection, StreamOwned};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use tempfile::TempDir;

/// Puts TLS in front of a plain server, since `nats-server` 2.9 has no `handshake_first`. Returns its URL.
#[expect(deprecated, reason = "it takes ring, the only cryptography that the NATS client is built with")]
fn tls_first_proxy(server: &Server, certificates: &TempDir) -> String {
    let certificate = CertificateDer::from_pem_file(within(certificates, "cert.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(within(certificates, "key.pem")).unwrap();
    let config = ServerConfig::builder().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![certificate], key).unwrap());
    let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.port);
    let url = format!("tls://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let tls = ServerConnection::new(config.clone()).unwrap();
            std::thread::spawn(move || relay(StreamOwned::new(tls, client), port));
        }
    });
    url
}

/// Ends with an error when either side has gone.
fn relay(mut client: StreamOwned<ServerConnection, TcpStream>, port: u16) -> io::Result<()> {
    // A real server hangs up after as long.
    client.sock.set_read_timeout(Some(ms(2000)))?;
    client.conn.complete_io(&mut client.sock)?;
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    // One thread has to serve both directions of a TLS stream.
    [&client.sock, &server].iter().try_for_each(|socket| socket.set_read_timeout(Some(ms(2))))?;
    loop {
        pass_on(&mut client, &mut server)?;
        pass_on(&mut server, &mut client)?;
    }
}

fn pass_on(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut buffer = [0; 64 << 10];
    match from.read(&mut buffer) {
        Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
        Ok(count) => to.write_all(&buffer[..count]),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(()),
        Err(error) => Err(error),
    }
}

#[test]
#[cfg_attr(any(no_nats, no_openssl), ignore = "needs nats-server, openssl")]
fn a_server_that_waits_for_tls_is_reached_with_the_flag_and_without() {
    let (folder, mut server) = (certificates(), Server::start(&["-js"]));
    let (url, ca) = (tls_first_proxy(&server, &folder), within(&folder, "ca.pem"));
    let mut machine = wexec(&["serve", "--nats", &url, "--nats-ca", &ca]).start();
    assert_mentions(await_stderr(&mut machine, "waits for TLS"), &["--nats-tls-first"]);
    await_stderr(&mut machine, "serving with");
    // It connects again in the way that worked.
    server.stop();
    server.start_again();
    await_stderr(&mut machine, "has recovered");

    let map = |url: &str| wexec(&["map", &guest("probe"), "-f", "value", "--values", "-q", "--nats", url]);
    let finished = map(&url).args(["--nats-ca", &ca, "--nats-tls-first"]).feed("7").exits(0);
    assert!(finished.stdout == "7\n" && !finished.stderr.contains("waits for TLS"), "{finished:?}");
    assert_mentions(map(&url).env("NATS_TLS_FIRST", "1").feed("7").exits(125).stderr, &["--nats-ca"]);
    assert_mentions(map(&url.replace("tls:", "nats:")).feed("7").exits(125).stderr, &["handshake_first", "tls://"]);
    let plain = map(&server.url()).args(["--nats-ca", &ca, "--nats-tls-first"]).feed("7");
    assert_mentions(plain.exits(125).stderr, &["handshake_first"]);
}
