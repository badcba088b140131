//! The steps to a stream that is ready for requests: dial, tunnel, TLS.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use rustix::io::Errno;
use rustls::{AlertDescription, CertificateError, PeerIncompatible};

use super::h1::Decoder;
use crate::message::{Batch, Reply};
use crate::metrics::Cause;
use crate::net::{
    Addresses, Dialer, Meter, Moment, Negotiated, Pages, Reactor, Received, Stream, TlsClient,
};
use crate::plan::{Plan, Target};

/// A connection that could not be opened.
#[derive(Debug, Clone)]
pub struct ConnectError {
    pub cause: Cause,
    /// The reason and the way out, in words.
    pub detail: String,
}

impl ConnectError {
    pub(super) fn no_http2() -> Self {
        Self {
            cause: Cause::NoHttp2,
            detail: "the server does not speak HTTP/2; drop --http2".into(),
        }
    }
}

/// A connection that was opened.
#[derive(Debug, Clone, Copy)]
pub struct Opened {
    /// What TLS settled on, and its time in nanoseconds.
    pub handshake: Option<(Negotiated, u64)>,
}

/// All that workers need to reach the server, prepared once per run.
#[derive(Clone)]
pub struct Route {
    pub addresses: Addresses,
    tls: Option<TlsClient>,
    /// The request that asks the proxy for a tunnel.
    tunnel: Option<String>,
    pages: Option<Arc<Pages>>,
    short_lived: bool,
    connections: usize,
}

impl Route {
    /// The way to the plan's own server. `sample` is like the requests that will go there.
    pub fn new(plan: &Plan, sample: Option<&Batch>) -> Result<Self, String> {
        let tls = TlsClient::for_plan(plan).map_err(|error| error.to_string())?;
        let addresses = Addresses::resolve(plan).map_err(|error| error.to_string())?;
        let tunnel = plan.route.proxy.as_ref().filter(|_| !plan.proxy_forwards()).map(|proxy| {
            let to = plan.route.connect_to.first().unwrap_or(plan.target.endpoint());
            let auth = proxy.basic_auth().map(|value| format!("Proxy-Authorization: {value}\r\n"));
            format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{}\r\n", auth.unwrap_or_default())
        });
        let sent_as_is = |batch: &&Batch| batch.fixed && plan.client.pipelines() && tls.is_none();
        let pages =
            sample.filter(sent_as_is).and_then(|batch| Pages::holding(batch.http1())).map(Arc::new);
        let (short_lived, connections) = (plan.request.closes(), plan.connections);
        Ok(Self { addresses, tls, tunnel, pages, short_lived, connections })
    }

    /// For requests that name no server that can be found. Each fails to connect.
    pub fn nowhere() -> Self {
        let (tls, tunnel, pages, short_lived, connections) = Default::default();
        Self { addresses: Addresses::none(), tls, tunnel, pages, short_lived, connections }
    }

    /// The way to another server. What replaces the address of the plan's own does not apply.
    pub fn to_other(plan: &Plan, origin: Target) -> Result<Self, String> {
        let mut plan = Plan { target: origin, ..plan.clone() };
        (plan.route.connect_to, plan.route.unix_socket) = (Vec::new(), None);
        Self::new(&plan, None)
    }
}

/// Opens one worker's connections.
pub struct Connector {
    pub dialer: Dialer,
    /// The fewest concurrent HTTP/2 streams that the server has allowed.
    pub stream_limit: Cell<usize>,
    pub(super) route: Route,
}

impl Connector {
    pub fn new(reactor: Reactor, mut route: Route, worker: usize, connections: usize) -> Self {
        route.tls = route.tls.map(|tls| tls.for_worker(connections));
        let dialer = Dialer::new(
            reactor,
            route.addresses.clone(),
            route.short_lived,
            route.connections,
            worker,
        );
        Self { dialer, stream_limit: Cell::new(usize::MAX), route }
    }

    pub(super) fn is_tls(&self) -> bool {
        self.route.tls.is_some()
    }

    /// The pages that hold the run's fixed batch.
    pub(super) fn pages(&self) -> Option<&Pages> {
        self.route.pages.as_deref()
    }

    pub(super) async fn open(&self, meter: &Rc<Meter>) -> Result<(Stream, Opened), ConnectError> {
        let mut stream = Stream::dial(&self.dialer, meter.number).await.map_err(dial_error)?;
        if let Some(request) = &self.route.tunnel {
            open_tunnel(&mut stream, request.as_bytes()).await?;
        }
        let mut handshake = None;
        if let Some(tls) = &self.route.tls {
            let began = Moment::now();
            let negotiated = stream.start_tls(tls).await.map_err(handshake_error)?;
            handshake = Some((negotiated, Moment::now().nanos_since(began)));
        }
        stream.count_in(meter.clone());
        Ok((stream, Opened { handshake }))
    }
}

async fn open_tunnel(stream: &mut Stream, request: &[u8]) -> Result<(), ConnectError> {
    let refused = |detail: String| ConnectError { cause: Cause::ProxyRefused, detail };
    let mut sent = 0;
    while sent < request.len() {
        sent += poll_fn(|cx| stream.poll_send(cx, request, None, sent..request.len())).await;
    }
    let (mut decoder, mut reply, mut received) = (Decoder::default(), Reply::default(), Vec::new());
    loop {
        received.clear();
        let outcome =
            poll_fn(|cx| stream.poll_receive(cx, 0, |bytes| received.extend_from_slice(bytes)))
                .await;
        let mut rest = received.as_slice();
        match (outcome, decoder.feed(&mut rest, true, &mut reply)) {
            (Ok(Received::Data), Ok(None)) => {}
            (_, Ok(Some(_))) if reply.status / 100 == 2 => {
                stream.put_back(rest);
                return Ok(());
            }
            (_, Ok(Some(_))) => {
                let status = reply.status;
                let fix =
                    "check the proxy's rules, its user:password@ and that it can reach the server";
                return Err(refused(format!("it answered CONNECT with status {status}; {fix}")));
            }
            _ => return Err(refused("it gave no HTTP answer to CONNECT; check --proxy".into())),
        }
    }
}

fn dial_error(error: io::Error) -> ConnectError {
    let (cause, fix) = match Errno::from_io_error(&error) {
        Some(Errno::CONNREFUSED | Errno::NOENT) => {
            (Cause::Refused, "start the server, or check the address")
        }
        Some(Errno::NETUNREACH | Errno::HOSTUNREACH) => {
            (Cause::Unreachable, "check the address and the network")
        }
        Some(Errno::ADDRNOTAVAIL | Errno::ADDRINUSE) => {
            (Cause::OutOfPorts, "this machine has no free port for it")
        }
        Some(Errno::MFILE | Errno::NFILE) => {
            (Cause::OutOfFiles, "raise this machine's limit on open files")
        }
        Some(Errno::NOMEM | Errno::NOBUFS | Errno::NOSPC) => (Cause::OutOfMemory, "lower -c"),
        _ => (Cause::ConnectFailed, "check the address and the server"),
    };
    ConnectError { cause, detail: format!("{error}; {fix}") }
}

fn handshake_error(error: io::Error) -> ConnectError {
    const WAYS_OUT: &str = "trust its issuer with --cacert FILE, or skip the check with --insecure";
    let detail = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::AlertReceived(AlertDescription::NoApplicationProtocol)) => {
            let detail = "the server does not speak this version of HTTP: drop --http2 if you gave it, or else add it for HTTP/2";
            return ConnectError { detail: detail.into(), ..ConnectError::no_http2() };
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            format!("the server's certificate is self-signed or from an unknown issuer; {WAYS_OUT}")
        }
        Some(rustls::Error::InvalidCertificate(reason)) => {
            format!("the server's certificate is not valid ({reason}); {WAYS_OUT}")
        }
        Some(rustls::Error::PeerIncompatible(PeerIncompatible::NoCipherSuitesInCommon)) => {
            "no cipher is shared with the server; enable TLS 1.3 there, or ECDHE with AES-GCM or ChaCha20, and check that it has a certificate for the URL's host".into()
        }
        Some(rustls::Error::InvalidMessage(_)) => {
            "the server does not speak TLS; use http://".into()
        }
        _ => format!(
            "the TLS handshake failed ({error}); check that the server speaks TLS 1.2 or 1.3, and whether it wants --cert"
        ),
    };
    ConnectError { cause: Cause::TlsHandshake, detail }
}
