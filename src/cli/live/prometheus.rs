//! `--prometheus`: serves `/metrics` until the program ends.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use http::header::CONTENT_TYPE;
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::feed::Output;
use crate::metrics::Snapshot;
use crate::render::jsonl::RunTag;
use crate::render::prometheus::Metrics;

/// Scrapers must not take the open files that the load needs.
const MOST_SCRAPES: usize = 8;
/// This is Prometheus's own default.
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(10);

pub fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    (port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse()).ok())
        .filter(|address: &SocketAddr| address.port() > 0)
        .ok_or("give a port such as 9464, or for other machines an address such as 0.0.0.0:9464")
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Metrics>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Metrics> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, request: &Request<Incoming>) -> http::Result<Response<String>> {
        let (status, body) = match request.uri().path() {
            "/metrics" => (StatusCode::OK, self.lock().to_string()),
            _ => (StatusCode::NOT_FOUND, "throng's figures are at /metrics\n".into()),
        };
        let format = "text/plain; version=0.0.4; charset=utf-8";
        Response::builder().status(status).header(CONTENT_TYPE, format).body(body)
    }
}

impl Output for Shared {
    fn second(&mut self, tag: &RunTag, second: &Snapshot) {
        self.lock().add(tag, second);
    }
}

pub fn start(address: SocketAddr) -> Result<Box<dyn Output>> {
    let metrics = Shared::default();
    let listen = |metrics| -> io::Result<_> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind(address))?;
        let thread = std::thread::Builder::new().name("throng-metrics".into());
        thread.spawn(move || runtime.block_on(serve(listener, metrics)))
    };
    listen(metrics.clone()).map_err(|error| {
        anyhow!(
            "cannot listen on --prometheus {address}: {}; choose another port or address",
            error.kind()
        )
    })?;
    Ok(Box::new(metrics))
}

async fn serve(listener: TcpListener, metrics: Shared) {
    let mut scrapes = JoinSet::new();
    loop {
        if scrapes.len() == MOST_SCRAPES {
            scrapes.join_next().await;
        }
        let Ok((stream, _)) = listener.accept().await else {
            // The load has every file that may be open, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let metrics = metrics.clone();
        let service = service_fn(move |request| std::future::ready(metrics.answer(&request)));
        let scrape =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        scrapes.spawn(tokio::time::timeout(SCRAPE_TIMEOUT, scrape));
    }
}
