//! Takes connections, within bounds, until the service drains.

use crate::http::{Access, App, Context};
use crate::protocols::routes;
use crate::service::{Service, TICK, Tenant};
use crate::settings::{Error, HttpSettings, Settings, runtime};
use axum::Router;
use axum::http::{HeaderValue, Request, header};
use axum::response::IntoResponse;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutWriter;
use wexec_front::NOTICE;
use wexec_front::health::Health;
use wexec_sys::signals::Reloads;

/// More than this many wait in the system's queue, which holds as many again.
const MAX_CONNECTIONS: u32 = 4096;
/// What a connection buffers, which bounds the headers of a request.
const MAX_HEAD: usize = 64 << 10;

/// A server that is listening, and ready to serve.
pub struct HttpServer {
    runtime: Runtime,
    listener: TcpListener,
    address: SocketAddr,
    app: App,
    routes: Router,
    health: Arc<Health>,
    reloads: Option<Reloads>,
}

impl HttpServer {
    /// Reads the keys, starts the servers of any tools, and listens.
    ///
    /// # Errors
    ///
    /// Fails if any of that does, or if there are no keys and the address is not on loopback.
    pub fn bind(settings: Settings, http: HttpSettings) -> Result<Self, Error> {
        let HttpSettings { address, keys, max_body, client_timeout, monitoring, health } = http;
        if keys.is_none() && !address.ip().is_loopback() {
            let why =
                format!("anyone who can reach {address} could run code; give `--keys FILE`, or listen on loopback");
            return Err(Error::Usage(why));
        }
        if !(1 << 10..=Tenant::MAX_BODY).contains(&max_body) {
            return Err(Error::Usage(format!("`--max-body` can be from 1KiB to {}MiB", Tenant::MAX_BODY >> 20)));
        }
        let (reloads, runtime) = (keys.is_some().then(Reloads::catch), runtime()?);
        let access = Access::new(keys, &settings)?;
        let listener = runtime.block_on(async { listen(address) });
        let (address, listener) =
            listener.map_err(|error| Error::Usage(format!("cannot serve `--http` on {address}: {error}")))?;
        let service = runtime.block_on(Service::start(settings))?;
        let app = Arc::new(Context { service, access, max_body, client_timeout });
        Ok(Self { routes: routes(app.clone(), monitoring), runtime, listener, address, app, health, reloads })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until it is stopped, and then until the requests in hand are answered.
    pub fn serve(self) {
        let Self { runtime, listener, app, routes, health, reloads, .. } = self;
        // The workers need descriptors too.
        let most = MAX_CONNECTIONS.min((wexec_sys::process::max_handles() / 2).try_into().unwrap_or(u32::MAX));
        let places = Arc::new(Semaphore::new(most as usize));
        let reload = async {
            loop {
                tokio::time::sleep(TICK).await;
                if reloads.as_ref().is_some_and(Reloads::take) {
                    app.access.reload(&app.service.settings);
                }
            }
        };
        runtime.block_on(async {
            let accepting = tokio::spawn(accept(listener, app.clone(), routes, places.clone()));
            tokio::select! {
                () = app.service.draining.cancelled() => accepting.abort(),
                () = reload => {}
            }
            health.set_taking_jobs(false);
            tracing::info!(target: NOTICE, "answering the requests in hand; another signal stops at once");
            drop(places.acquire_many(most).await);
            app.service.close().await;
        });
    }
}

fn listen(address: SocketAddr) -> io::Result<(SocketAddr, TcpListener)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok((socket.local_addr()?, socket.listen(MAX_CONNECTIONS)?))
}

async fn accept(listener: TcpListener, app: App, routes: Router, places: Arc<Semaphore>) {
    while let Ok(place) = places.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                let connection = attend(stream, app.clone(), routes.clone(), places.clone());
                tokio::spawn(async { (connection.await, place) });
            }
            Err(error) => {
                tracing::warn!("cannot take a connection: {error}");
                tokio::time::sleep(TICK).await;
            }
        }
    }
}

/// hyper drops the future of a request whose client has gone, and that cancels its job.
async fn attend(stream: TcpStream, app: App, routes: Router, places: Arc<Semaphore>) {
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(app.client_timeout));
    let routes = TowerToHyperService::new(routes);
    let answer = service_fn(|request: Request<Incoming>| {
        let (answer, places) = (app.access.check_origin(request.headers()).map(|()| routes.call(request)), &places);
        async move {
            let mut response = match answer {
                Ok(answer) => answer.await?,
                Err(refusal) => refusal.into_response(),
            };
            // Others are waiting for a connection, so this client goes to the back of their queue.
            if places.available_permits() == 0 {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(app.client_timeout).max_buf_size(MAX_HEAD);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(Box::pin(stream)), answer));
    // Whatever ends a connection is its client's business.
    if app.service.draining.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
