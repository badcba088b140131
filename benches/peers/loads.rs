//! The shapes of load that are measured.

use crate::servers::Server::{self, *};
use crate::tools::Tool::{self, *};

#[derive(Clone, Copy)]
pub struct Load {
    pub name: &'static str,
    pub server: Server,
    pub path: &'static str,
    pub connections: u32,
    pub shape: Shape,
    /// Flags for throng alone.
    pub flags: &'static [&'static str],
    pub peers: &'static [Tool],
}

#[derive(Clone, Copy)]
pub enum Shape {
    Plain,
    Pipelined,
    NoKeepalive,
    /// The name of a file of the server's.
    Upload(&'static str),
    Streams(u32),
    Rate(u32),
    Script(&'static str),
    Scenario,
}

pub fn all() -> Vec<Load> {
    let nginx = Load {
        name: "",
        server: Nginx,
        path: "/",
        connections: 64,
        shape: Shape::Plain,
        flags: &[],
        peers: &[Wrk, Oha, H2load],
    };
    let minimal = Load { server: Minimal, ..nginx };
    let tls = Load { server: NginxTls, peers: &[Wrk], ..nginx };
    let script = |name, file| Load { name, shape: Shape::Script(file), peers: &[Wrk], ..minimal };
    let closing = Load { shape: Shape::NoKeepalive, peers: &[Wrk, Oha], ..nginx };
    vec![
        Load { name: "small", ..minimal },
        Load { name: "small-nginx", ..nginx },
        Load { name: "c1", connections: 1, ..nginx },
        Load { name: "c8", connections: 8, ..nginx },
        Load { name: "c1000", connections: 1000, ..minimal },
        Load { name: "c10000", connections: 10_000, ..minimal },
        Load { name: "pipeline", shape: Shape::Pipelined, peers: &[Wrk, H2load], ..minimal },
        Load { name: "reply-8k", path: "/8k", ..nginx },
        Load { name: "reply-24k", path: "/24k", ..nginx },
        Load { name: "reply-64k", path: "/64k", ..nginx },
        Load { name: "reply-1m", path: "/1m", ..nginx },
        Load { name: "no-keepalive", ..closing },
        Load { name: "chunked", path: "/chunked", ..nginx },
        Load { name: "headers", path: "/headers", ..nginx },
        Load { name: "upload-4k", path: "/upload", shape: Shape::Upload("4k"), ..nginx },
        Load { name: "upload-64k", path: "/upload", shape: Shape::Upload("64k"), ..nginx },
        Load { name: "upload-1m", path: "/upload", shape: Shape::Upload("1m"), ..nginx },
        Load { name: "portable", flags: &["--io", "portable"], ..minimal },
        Load { name: "hyper", flags: &["--client", "hyper"], peers: &[Oha], ..minimal },
        Load { name: "tls", ..tls },
        Load { name: "tls-1m", path: "/1m", ..tls },
        Load { name: "tls-handshake", shape: Shape::NoKeepalive, ..tls },
        Load {
            name: "http2",
            server: NginxH2c,
            connections: 4,
            shape: Shape::Streams(16),
            peers: &[Oha, H2load],
            ..nginx
        },
        Load {
            name: "rate-1000",
            connections: 10,
            shape: Shape::Rate(1000),
            peers: &[Oha],
            ..minimal
        },
        Load { name: "rate-20000", shape: Shape::Rate(20_000), peers: &[Oha], ..minimal },
        script("lua-request", "request.lua"),
        script("lua-response", "response.lua"),
        script("lua-pipeline", "pipeline.lua"),
        Load { name: "scenario", connections: 500, shape: Shape::Scenario, peers: &[K6], ..nginx },
    ]
}
