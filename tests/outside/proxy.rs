//! A real proxy, with counts checked against its log.

use std::net::{SocketAddr, TcpListener, TcpStream};

use crate::nginx::secure;
use crate::support::*;

/// It wants the user `ann` with the password `hunter2`.
struct Tinyproxy {
    address: SocketAddr,
    _process: Running,
    folder: Folder,
}

impl Tinyproxy {
    fn start() -> Self {
        // It cannot share a reserved port, so this takes one that was free a moment ago.
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let folder = Folder::new();
        let config = format!(
            "Listen 127.0.0.1\nPort {}\nTimeout 30\nMaxClients 100\nBasicAuth ann hunter2\n\
             LogLevel Connect\nLogFile \"{}\"\n",
            address.port(),
            folder.path("log")
        );
        let config = folder.write("config", config);
        let mut process = program("tinyproxy").args(["-d", "-c", &config]).spawn();
        process.await_ready(|| TcpStream::connect(address).is_ok());
        Self { address, _process: process, folder }
    }

    fn flag(&self, password: &str) -> String {
        format!("--proxy=http://ann:{password}@{}", self.address)
    }

    fn logged(&self, request: &str) -> usize {
        self.folder.read("log").matches(&format!("): {request} HTTP/1.1")).count()
    }
}

#[test]
#[ignore = "needs nginx and tinyproxy"]
fn plain_requests_are_forwarded() {
    on_every_path(|path| {
        let (nginx, proxy) = (Nginx::hello(), Tinyproxy::start());
        // tinyproxy closes after each reply without saying so.
        let command = path.throng("-n 40 -c 4 --no-keepalive").arg(nginx.url());
        command.clone().arg(proxy.flag("hunter2")).json().all_ok(40);
        assert_eq!(proxy.logged(&format!("GET {}", nginx.url())), 40);

        command.arg(proxy.flag("wrong")).json().exits(3).has(&[("requests.ok", 0)]);
        assert_eq!(nginx.finish().len(), 40);
    });
}

#[test]
#[ignore = "needs nginx and tinyproxy"]
fn tls_and_http2_go_through_a_tunnel() {
    let authority = Authority::new();
    on_every_path(|path| {
        for protocol in ["", "--http2 --streams 4"] {
            let ((nginx, url), proxy) = (secure(&authority, "http2", ""), Tinyproxy::start());
            let command =
                path.throng(protocol).args(["-n60", "-c3", "--cacert", &authority.root.cert, &url]);
            command.clone().arg(proxy.flag("hunter2")).json().all_ok(60);
            assert_eq!(proxy.logged(&format!("CONNECT {}", nginx.address())), 3);

            command.arg(proxy.flag("wrong")).run().refuses("CONNECT with status 40");
            assert_eq!(nginx.finish().len(), 60);
        }
    });
}
