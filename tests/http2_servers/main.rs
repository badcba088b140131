//! Both HTTP/2 clients against real servers, whose logs must hold exactly the requests that were
//! counted. `.ci/steps/http2` installs the servers and runs this.
//!
//! Each server answers `/missing` with 404, `/large` with 300,000 bytes and the rest with `hello`,
//! and sends the header `X-Echo` back.
#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpStream};

use rustix::process::Signal;
use serde_json::Value;
use support::*;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/http2_servers");
const JSON_QUERY: &str = r#"/?f={"a":1}"#;
const UPLOAD_BYTES: u64 = 200_000;

/// Headers that differ each time turn over the tables of both sides.
const VARYING: &str = r#"
local sent, awaited = 0, {}
function request()
    sent = sent + 1
    local echo = sent .. string.rep("e", sent % 90)
    awaited[echo] = true
    return wrk.format("GET", "/varying", { ["X-Echo"] = echo })
end
function response(status, headers, body)
    assert(body == "hello" and awaited[headers["x-echo"]])
    awaited[headers["x-echo"]] = nil
end
"#;

/// How many of each request line there were, with each status.
type Tally = BTreeMap<(String, u64), u64>;

struct Setup {
    folder: Folder,
    authority: Authority,
    identity: Identity,
    ports: [Port; 2],
}

impl Setup {
    fn new() -> Self {
        let authority = Authority::new();
        let (identity, ports) = (authority.issue("127.0.0.1"), [Port::reserve(), Port::reserve()]);
        Self { folder: Folder::new(), authority, identity, ports }
    }

    /// The plain one and the one with TLS.
    fn addresses(&self) -> [SocketAddr; 2] {
        self.ports.each_ref().map(Port::address)
    }

    /// Sends every load from every client, and gives what throng counted.
    fn load(&self, [plain, secure]: [SocketAddr; 2]) -> Tally {
        let upload = self.folder.write("upload", vec![b'u'; UPLOAD_BYTES as usize]);
        let script = self.folder.write("varying.lua", VARYING);
        let tally = std::sync::Mutex::new(Tally::new());
        on_every_path(|path| {
            for origin in [format!("http://{plain}"), format!("https://{secure}")] {
                for (line, status, count, more) in [
                    (format!("GET {JSON_QUERY}"), 200, 600, [].as_slice()),
                    ("GET /missing".into(), 404, 50, &[]),
                    ("GET /large".into(), 200, 20, &[]),
                    ("HEAD /large".into(), 200, 20, &["-m", "HEAD"]),
                    ("PUT /upload".into(), 200, 20, &["-m", "PUT", "--body-file", &upload]),
                    ("GET /varying".into(), 200, 300, &["-s", &script]),
                ] {
                    let url = format!("{origin}{}", line.split_once(' ').unwrap().1);
                    let command = path.throng(&format!("--http2 -t 1 -c 2 --streams 8 -n {count}"));
                    let trust = ["--cacert", &self.authority.root.cert, &url];
                    let run = command.args(more).args(trust).json();
                    run.has(&[("requests.started", count), (&format!("status.{status}"), count)]);
                    if line == "GET /large" {
                        run.within("bytes.read", 6e6..6.1e6);
                    }
                    let line = if path.client == "hyper" { line.replace('"', "%22") } else { line };
                    let key = (format!("{line} HTTP/2.0"), status);
                    *tally.lock().unwrap().entry(key).or_default() += count;
                }
            }
        });
        tally.into_inner().unwrap()
    }

    /// Starts a server that writes `log` in the folder, loads it and holds it to that log.
    fn check(&self, command: Command) {
        let mut server = command.spawn();
        server.await_ready(|| self.addresses().iter().all(|to| TcpStream::connect(to).is_ok()));
        let counted = self.load(self.addresses());
        server.signal(Signal::TERM);
        server.wait();
        let log = self.folder.read("log");
        let log: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(logged(&log), counted);
        let uploaded: u64 = log.iter().map(|line| line["bytes_read"].as_u64().unwrap()).sum();
        assert_eq!(uploaded, counted[&("PUT /upload HTTP/2.0".into(), 200)] * UPLOAD_BYTES);
    }

    fn check_own_server(&self, command: Command) {
        let command = command.args(self.addresses().map(|address| address.to_string()));
        self.check(command.args([
            &self.identity.cert,
            &self.identity.key,
            &self.folder.path("log"),
        ]));
    }
}

fn logged(log: &[Value]) -> Tally {
    let mut tally = Tally::new();
    for line in log {
        // Caddy logs the request line in parts.
        let parts = ["method", "uri", "proto"].map(|part| line["request"][part].as_str());
        let in_parts = || parts.map(Option::unwrap).join(" ");
        let request = line["request"].as_str().map_or_else(in_parts, String::from);
        *tally.entry((request, line["status"].as_u64().unwrap())).or_default() += 1;
    }
    tally
}

#[test]
#[ignore = "needs nginx"]
fn counts_equal_the_log_of_nginx() {
    let setup = Setup::new();
    setup.folder.write("large", vec![b'x'; 300_000]);
    let (secure, root) = (setup.addresses()[1], setup.folder.path(""));
    let Identity { cert, key, .. } = &setup.identity;
    // It sends a GOAWAY after every 70 requests.
    let nginx = Nginx::start(
        "http2",
        &format!(
            "listen {secure} ssl http2; ssl_certificate {cert}; ssl_certificate_key {key};
            keepalive_requests 70; add_header X-Echo $http_x_echo;
            location / {{ return 200 hello; }}
            location /missing {{ return 404; }}
            location /large {{ root {root}; }}"
        ),
    );
    let counted = setup.load([nginx.address(), secure]);
    assert_eq!(logged(&nginx.finish()), counted);
}

#[test]
#[ignore = "needs Go 1.24 or later"]
fn counts_equal_the_log_of_go() {
    let setup = Setup::new();
    let server = setup.folder.path("server");
    // A first build can take longer than `program` waits.
    let mut build = std::process::Command::new("go");
    build.args(["build", "-o", &server, &format!("{HERE}/server.go")]).env("CGO_ENABLED", "0");
    assert!(build.status().unwrap().success());
    setup.check_own_server(program(&server));
}

#[test]
#[ignore = "needs Node.js"]
fn counts_equal_the_log_of_node() {
    Setup::new().check_own_server(program("node").arg(format!("{HERE}/server.cjs")));
}

#[test]
#[ignore = "needs Caddy 2.7 or later"]
fn counts_equal_the_log_of_caddy() {
    let setup = Setup::new();
    setup.folder.write("large", vec![b'x'; 300_000]);
    let ([plain, secure], root) = (setup.addresses(), setup.folder.path(""));
    let Identity { cert, key, .. } = &setup.identity;
    let config = format!(
        "{{
            admin off
            auto_https off
            ocsp_stapling off
            default_bind 127.0.0.1
            default_sni 127.0.0.1
            servers {{
                protocols h1 h2 h2c
            }}
        }}
        (site) {{
            log {{
                output file {root}log
            }}
            header X-Echo {{header.X-Echo}}
            route {{
                respond /missing 404
                respond /upload {{http.request.body}}
                file_server /large {{
                    root {root}
                }}
                respond hello
            }}
        }}
        http://{plain} {{
            import site
        }}
        https://{secure} {{
            tls {cert} {key}
            import site
        }}"
    );
    let config = setup.folder.write("Caddyfile", config);
    let caddy = program("caddy").env("XDG_DATA_HOME", &root).env("XDG_CONFIG_HOME", &root);
    setup.check(caddy.args(["run", "--adapter", "caddyfile", "--config", &config]));
}
