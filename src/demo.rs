//! Servers to try throng on.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{Semaphore, oneshot};

/// How long each request waits. It stands for a database query.
pub const SIMULATED_IO: Duration = Duration::from_millis(10);
const BACKLOG: u32 = 4096;

/// An HTTP server on loopback that answers every request after a short wait. Dropping it stops it.
pub struct Server {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// Starts an asynchronous one, in which any number of requests can wait at once. It has a
    /// thread of its own. Port 0 picks a free one.
    pub fn start(port: u16) -> io::Result<Self> {
        Self::start_pool(port, Semaphore::MAX_PERMITS)
    }

    /// Starts one with a fixed pool of workers, each of which is blocked while its request waits.
    /// Both kinds wait on the same timer, so the pool is their only difference.
    pub fn start_pool(port: u16, workers: usize) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        let address = socket.local_addr()?;
        let listener = runtime.block_on(async { socket.listen(BACKLOG) })?;
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("throng-demo".into()).spawn(move || {
            runtime.spawn(accept(listener, Arc::new(Semaphore::new(workers))));
            let _ = runtime.block_on(stopped);
        })?;
        Ok(Self { address, running: Some((stop, thread)) })
    }

    /// Where it listens.
    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn accept(listener: TcpListener, workers: Arc<Semaphore>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let _ = stream.set_nodelay(true);
                let workers = workers.clone();
                let service = service_fn(move |request| answer(request, workers.clone()));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
            // The process is most likely out of files, so some connection has to close first.
            Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
}

async fn answer(
    request: Request<Incoming>,
    workers: Arc<Semaphore>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let mut body = request.into_body();
    while let Some(Ok(_)) = body.frame().await {}
    let _worker = workers.acquire().await;
    tokio::time::sleep(SIMULATED_IO).await;
    Ok(Response::new(Full::from("Hello, World!")))
}
