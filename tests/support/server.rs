//! An HTTP/1.1 server on real sockets, a thread per connection. It shares no code with throng.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use socket2::{Domain, SockAddr, Socket, Type};

use super::response::Step;
use super::{Response, ms, wait_until};

/// A request as it was received.
#[derive(Debug, Clone)]
pub struct Request {
    /// Among all that the server has received, from 0.
    pub number: usize,
    /// Its connection's number, from 0.
    pub connection: usize,
    /// Among those of its connection, from 0.
    pub turn: usize,
    /// When it arrived, since the first one did.
    pub at: Duration,
    pub peer: Option<IpAddr>,
    /// Byte for byte, with the empty line.
    pub head: String,
    pub body: Vec<u8>,
}

impl Request {
    pub fn method(&self) -> &str {
        self.head.split(' ').next().unwrap()
    }

    /// With the query.
    pub fn path(&self) -> &str {
        self.head.split(' ').nth(1).unwrap()
    }

    pub fn headers(&self, name: &str) -> Vec<&str> {
        let fields = self.head.lines().skip(1).filter_map(|line| line.split_once(':'));
        fields.filter(|field| field.0.eq_ignore_ascii_case(name)).map(|f| f.1.trim()).collect()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers(name).first().copied()
    }
}

/// The server's own counts. Bytes are those inside TLS.
#[derive(Debug, Clone, Default)]
pub struct Seen {
    pub connections: u64,
    pub requests: Vec<Arc<Request>>,
    pub bytes_in: u64,
    pub bytes_out: u64,
    /// TLS connections that carried a request on a resumed session.
    pub resumed: u64,
}

impl Seen {
    /// What a run without lost bytes must report, for [`Outcome::has`](super::Outcome::has).
    pub fn bytes(&self) -> [(&'static str, u64); 2] {
        [("bytes.read", self.bytes_out), ("bytes.written", self.bytes_in)]
    }
}

/// A loopback port that refuses connections, and that no other test can be given.
pub struct Port(Socket);

impl Port {
    pub fn reserve() -> Self {
        Self::on(Ipv4Addr::LOCALHOST.into())
    }

    fn on(ip: IpAddr) -> Self {
        Self(bound(&SocketAddr::new(ip, 0).into()))
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap().as_socket().unwrap()
    }
}

fn bound(address: &SockAddr) -> Socket {
    let socket = Socket::new(address.domain(), Type::STREAM, None).unwrap();
    if !address.is_unix() {
        socket.set_reuse_address(true).unwrap();
        socket.set_reuse_port(true).unwrap();
    }
    socket.bind(address).unwrap();
    socket
}

/// `ServerOptions { backlog: Some(4), ..Default::default() }.start(handler)`
#[derive(Default)]
pub struct ServerOptions {
    /// The default is 127.0.0.1.
    pub ip: Option<IpAddr>,
    pub unix_socket: Option<String>,
    pub tls: Option<Arc<rustls::ServerConfig>>,
    pub backlog: Option<i32>,
    /// Closes a connection that has been silent for this long.
    pub idle_timeout: Option<Duration>,
    /// A pause after each 64 KiB of a body.
    pub read_pause: Duration,
    /// Answers after the head, and reads the body then.
    pub answers_early: bool,
}

impl ServerOptions {
    pub fn start(self, handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Server {
        rlimit::increase_nofile_limit(8192).unwrap();
        let port = Port::on(self.ip.unwrap_or(Ipv4Addr::LOCALHOST.into()));
        let address = match &self.unix_socket {
            Some(path) => SockAddr::unix(path).unwrap(),
            None => port.address().into(),
        };
        let (state, stopped) = Default::default();
        let shared = Arc::new(Shared { options: self, handler: Box::new(handler), state, stopped });
        let mut server = Server { shared, port, address, acceptor: None };
        server.listen();
        server
    }
}

struct Shared {
    options: ServerOptions,
    handler: Box<dyn Fn(&Request) -> Response + Send + Sync>,
    state: Mutex<State>,
    stopped: AtomicBool,
}

#[derive(Default)]
struct State {
    seen: Seen,
    first_request: Option<Instant>,
    open: HashMap<usize, Arc<Socket>>,
}

pub struct Server {
    shared: Arc<Shared>,
    port: Port,
    address: SockAddr,
    acceptor: Option<JoinHandle<()>>,
}

impl Server {
    pub fn start(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        ServerOptions::default().start(handler)
    }

    pub fn always(response: Response) -> Self {
        Self::start(move |_| response.clone())
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// It ends in a slash.
    pub fn url(&self) -> String {
        let scheme = if self.shared.options.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}/", self.address())
    }

    /// The final counts, once the clients have left.
    pub fn seen(&self) -> Seen {
        // Twice, since a connection may still be waiting in the backlog.
        for pause in [ms(20), ms(0)] {
            wait_until("the clients have left", || self.shared.state().open.is_empty());
            thread::sleep(pause);
        }
        self.shared.state().seen.clone()
    }

    pub fn await_requests(&self, count: usize) {
        wait_until("requests arrive", || self.shared.state().seen.requests.len() >= count);
    }

    /// Ends every connection and refuses new ones, until [`listen`](Self::listen).
    pub fn stop(&mut self) {
        let Some(acceptor) = self.acceptor.take() else { return };
        self.shared.stopped.store(true, SeqCst);
        // Only a connection wakes a thread in accept on every system.
        let waker = Socket::new(self.address.domain(), Type::STREAM, None).unwrap();
        let _ = waker.connect_timeout(&self.address, ms(1000));
        acceptor.join().unwrap();
        for socket in self.shared.state().open.values() {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    pub fn listen(&mut self) {
        let (listener, shared) = (bound(&self.address), self.shared.clone());
        listener.listen(shared.options.backlog.unwrap_or(1024)).unwrap();
        shared.stopped.store(false, SeqCst);
        self.acceptor = Some(thread::spawn(move || {
            loop {
                match listener.accept() {
                    _ if shared.stopped.load(SeqCst) => return,
                    Ok((socket, peer)) => shared.admit(socket, peer),
                    Err(_) => thread::sleep(ms(1)),
                }
            }
        }));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Shared {
    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn admit(self: &Arc<Self>, socket: Socket, peer: SockAddr) {
        let (shared, socket) = (self.clone(), Arc::new(socket));
        if peer.domain() != Domain::UNIX {
            let _ = socket.set_tcp_nodelay(true);
        }
        let _ = socket.set_read_timeout(self.options.idle_timeout);
        let mut state = self.state();
        let number = state.seen.connections as usize;
        state.seen.connections += 1;
        state.open.insert(number, socket.clone());
        drop(state);
        thread::spawn(move || {
            let tls = shared.options.tls.clone();
            let tls = tls.map(|config| rustls::ServerConnection::new(config).unwrap());
            let wire = BufReader::new(Wire { socket: &socket, tls, shared: &shared });
            // A client may leave at any moment, so an error only ends the connection.
            let _ = shared.serve(wire, number, peer.as_socket().map(|peer| peer.ip()));
            shared.state().open.remove(&number);
        });
    }

    fn serve(
        &self,
        mut wire: BufReader<Wire<'_>>,
        connection: usize,
        peer: Option<IpAddr>,
    ) -> io::Result<()> {
        for turn in 0.. {
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") && !head.ends_with("\n\n") {
                if wire.read_line(&mut head)? == 0 {
                    return Ok(());
                }
            }
            let (number, at, body) = Default::default();
            let mut request = Request { number, connection, turn, at, peer, head, body };
            let length = request.header("content-length").map_or(0, |text| text.parse().unwrap());
            let early = if self.options.answers_early { length } else { 0 };
            request.body = self.read_body(&mut wire, length - early)?;

            let kind = wire.get_ref().tls.as_ref().and_then(|tls| tls.handshake_kind());
            let request = self.record(request, kind == Some(rustls::HandshakeKind::Resumed));
            let mut response = (self.handler)(&request);
            if request.header("connection") == Some("close") {
                response = response.then_close();
            }
            for step in response.0 {
                if !wire.get_mut().perform(step)? {
                    return Ok(());
                }
            }
            self.read_body(&mut wire, early)?;
        }
        Ok(())
    }

    fn record(&self, mut request: Request, resumed: bool) -> Arc<Request> {
        let mut state = self.state();
        request.number = state.seen.requests.len();
        request.at = state.first_request.get_or_insert_with(Instant::now).elapsed();
        state.seen.resumed += u64::from(resumed && request.turn == 0);
        let request = Arc::new(request);
        state.seen.requests.push(request.clone());
        request
    }

    fn read_body(&self, wire: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
        let mut body = vec![0; length];
        for piece in body.chunks_mut(64 << 10) {
            wire.read_exact(piece)?;
            thread::sleep(self.options.read_pause);
        }
        Ok(body)
    }
}

struct Wire<'a> {
    socket: &'a Socket,
    tls: Option<rustls::ServerConnection>,
    shared: &'a Shared,
}

impl Wire<'_> {
    /// Says whether the connection goes on.
    fn perform(&mut self, step: Step) -> io::Result<bool> {
        let goes_on = matches!(step, Step::Send(_) | Step::Wait(_));
        match step {
            Step::Send(bytes) => self.send(&bytes)?,
            Step::Wait(delay) => thread::sleep(delay),
            Step::Repeat(bytes, pause) => loop {
                self.send(&bytes)?;
                thread::sleep(pause);
            },
            Step::Hang => drop(io::copy(self, &mut io::sink())?),
            Step::Close => {
                if let Some(tls) = &mut self.tls {
                    tls.send_close_notify();
                    self.send(&[])?;
                }
                self.socket.shutdown(Shutdown::Write)?;
                io::copy(self, &mut io::sink())?;
            }
            Step::Reset => self.socket.set_linger(Some(Duration::ZERO))?,
        }
        Ok(goes_on)
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.tls {
            Some(tls) => {
                let mut stream = rustls::Stream::new(tls, &mut self.socket);
                stream.write_all(bytes)?;
                stream.flush()?;
            }
            None => self.socket.write_all(bytes)?,
        }
        self.shared.state().seen.bytes_out += bytes.len() as u64;
        Ok(())
    }
}

impl Read for Wire<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = match &mut self.tls {
            Some(tls) => rustls::Stream::new(tls, &mut self.socket).read(buffer)?,
            None => self.socket.read(buffer)?,
        };
        self.shared.state().seen.bytes_in += length as u64;
        Ok(length)
    }
}
