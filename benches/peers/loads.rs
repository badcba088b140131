//! The loads that are measured. Each is one row of the table.

use crate::servers::{Endpoint, Server};
use crate::tools::Tool::{self, *};

#[derive(Clone)]
pub struct Load {
    pub name: String,
    /// How it differs from 64 connections that get 13-byte replies.
    pub about: String,
    pub endpoint: Endpoint,
    /// The server is on another host, in place of loopback.
    pub is_remote: bool,
    pub path: &'static str,
    pub connections: u32,
    /// HTTP/2 streams on each connection.
    pub streams: u32,
    pub shape: Shape,
    /// Flags for throng alone.
    pub flags: &'static str,
    pub peers: &'static [Tool],
    /// Its runs are this many times as long as usual, because they take long to start.
    pub stretch: u32,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Plain,
    Pipelined,
    NoKeepalive,
    /// The name of a file of the server's.
    Upload(&'static str),
    Rate(u32),
    Script(&'static str),
    Scenario,
    /// throng runs the same script as k6.
    K6Script,
}

impl Load {
    fn row(&self, name: &str, about: &str, change: impl FnOnce(&mut Self)) -> Self {
        let mut load = Self { name: name.into(), about: about.into(), ..self.clone() };
        change(&mut load);
        load
    }

    fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        self.row("", "", change)
    }

    fn set_streams(&mut self, connections: u32, streams: u32) {
        (self.endpoint.http2, self.connections, self.streams) = (true, connections, streams);
    }
}

/// The loads across two hosts come last.
pub fn all() -> Vec<Load> {
    use Shape::*;
    let nginx = Load {
        name: String::new(),
        about: String::new(),
        endpoint: Endpoint { server: Server::Nginx, tls: false, http2: false },
        is_remote: false,
        path: "/",
        connections: 64,
        streams: 1,
        shape: Plain,
        flags: "",
        peers: &[Wrk, Oha, H2load, Shb],
        stretch: 1,
    };
    let minimal = nginx.with(|it| it.endpoint.server = Server::Minimal);
    let tls = nginx.with(|it| it.endpoint.tls = true);
    let closing = nginx.with(|it| (it.shape, it.peers) = (NoKeepalive, &[Wrk, Oha, Shb]));
    let upload = nginx.with(|it| it.path = "/upload");
    let against_wrk = minimal.with(|it| it.peers = &[Wrk]);
    let against_oha = minimal.with(|it| it.peers = &[Oha]);
    let scenario = nginx.with(|it| (it.shape, it.connections) = (Scenario, 500));
    let k6_script = nginx.with(|it| (it.shape, it.peers, it.stretch) = (K6Script, &[K6], 3));
    let http2 = nginx.with(|it| it.peers = &[Oha, H2load, Shb]).with(|it| it.set_streams(4, 16));
    let remote = nginx.with(|it| (it.is_remote, it.connections) = (true, 200));

    let mut loads = vec![
        minimal.row("small", "small replies", |_| {}),
        nginx.row("small-nginx", "small replies", |_| {}),
        nginx.row("c1", "1 connection", |it| it.connections = 1),
        nginx.row("c8", "8 connections", |it| it.connections = 8),
        minimal.row("c1000", "1,000 connections", |it| it.connections = 1000),
        minimal.row("c10000", "10,000 connections", |it| {
            (it.connections, it.stretch, it.peers) = (10_000, 3, &[Wrk, Shb]);
        }),
        minimal.row("pipeline", "16 pipelined", |it| {
            (it.shape, it.peers) = (Pipelined, &[Wrk, H2load]);
        }),
        nginx.row("reply-8k", "8 KB replies", |it| it.path = "/8k"),
        nginx.row("reply-64k", "64 KB replies", |it| it.path = "/64k"),
        nginx.row("reply-1m", "1 MB replies", |it| it.path = "/1m"),
        closing.row("no-keepalive", "a connection per request", |_| {}),
        nginx.row("chunked", "chunked replies", |it| it.path = "/chunked"),
        nginx.row("headers", "20 response headers", |it| it.path = "/headers"),
        upload.row("upload-4k", "4 KB uploads", |it| it.shape = Upload("4k")),
        upload.row("upload-64k", "64 KB uploads", |it| it.shape = Upload("64k")),
        upload.row("upload-1m", "1 MB uploads", |it| it.shape = Upload("1m")),
        against_wrk.row("portable", "`--io portable`", |it| it.flags = "--io portable"),
        against_oha.row("hyper", "`--client hyper`", |it| it.flags = "--client hyper"),
        tls.row("tls", "TLS 1.3", |_| {}),
        tls.row("tls-1m", "TLS, 1 MB replies", |it| it.path = "/1m"),
        closing.row("tls-handshake", "TLS, a full handshake per request", |it| {
            (it.endpoint.tls, it.stretch) = (true, 2);
        }),
        against_oha.row("rate-1000", "`-R 1000`, 10 connections", |it| {
            (it.shape, it.connections) = (Rate(1000), 10);
        }),
        against_oha.row("rate-20000", "`-R 20000`", |it| it.shape = Rate(20_000)),
        against_wrk.row("lua-request", "Lua `request()`", |it| it.shape = Script("request.lua")),
        against_wrk.row("lua-response", "Lua `response()`", |it| it.shape = Script("response.lua")),
        against_wrk
            .row("lua-pipeline", "Lua, 16 pipelined", |it| it.shape = Script("pipeline.lua")),
        scenario.row("scenario", "scenario of 500 users", |it| (it.peers, it.stretch) = (&[K6], 3)),
        k6_script.row("k6-script-50", "k6 script of 50 users", |it| it.connections = 50),
        k6_script.row("k6-script-500", "k6 script of 500 users", |it| it.connections = 500),
        scenario.row("h2-scenario", "the same as 20 x 25 HTTP/2 streams", |it| {
            it.set_streams(20, 25);
            it.peers = &[ThrongHttp1];
        }),
    ];
    for (server, of_server) in [(Server::Minimal, ""), (Server::Nginx, "-nginx")] {
        for (tls, of_tls, over) in [(false, "", ""), (true, "-tls", " over TLS")] {
            for (connections, streams) in [(4, 16), (16, 100), (64, 16)] {
                let name = format!("h2-{connections}x{streams}{of_tls}{of_server}");
                let about = format!("HTTP/2{over}, {connections} x {streams} streams");
                loads.push(http2.row(&name, &about, |it| {
                    it.endpoint = Endpoint { server, tls, http2: true };
                    it.set_streams(connections, streams);
                }));
            }
        }
    }
    loads.extend([
        http2.row("h2-headers", "HTTP/2, 20 response headers", |it| it.path = "/headers"),
        http2.row("h2-reply-64k", "HTTP/2, 64 KB replies", |it| it.path = "/64k"),
        http2.row("h2-upload-4k", "HTTP/2, 4 KB uploads", |it| {
            (it.path, it.shape) = ("/upload", Upload("4k"));
        }),
        remote.row("two-hosts", "two hosts, 200 connections", |it| {
            it.endpoint.server = Server::Minimal;
        }),
        remote.row("two-hosts-nginx", "two hosts, 200 connections", |_| {}),
    ]);
    loads
}
