//! A real nginx in a folder of its own. Tests that use it are `#[ignore = "needs nginx"]`.

use std::net::{SocketAddr, TcpStream};

use rustix::process::Signal;

use super::{Folder, Port, Running, program};

pub struct Nginx {
    process: Running,
    port: Port,
    folder: Folder,
}

impl Nginx {
    /// Answers every request with 200 and `Hello, world!`.
    pub fn hello() -> Self {
        Self::start("", "location / { return 200 'Hello, world!'; }")
    }

    /// `listen` holds flags such as `ssl http2`, and `directives` the inside of the server block.
    pub fn start(listen: &str, directives: &str) -> Self {
        let (folder, port) = (Folder::new(), Port::reserve());
        let (root, address) = (folder.path(""), port.address());
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|name| format!("{name}_temp_path {root}{name};"))
            .concat();
        // One process, so that killing it leaves nothing behind.
        let config = format!(
            "daemon off; master_process off; pid {root}pid; error_log stderr;
            events {{ worker_connections 1000; }}
            http {{
                {temporary}
                log_format fields escape=json '{{\"status\":$status,\"connection\":$connection,'
                    '\"bytes_in\":$request_length,\"bytes_out\":$bytes_sent,'
                    '\"request\":\"$request\",\"tls\":\"$ssl_protocol\",'
                    '\"resumed\":\"$ssl_session_reused\",\"client\":\"$ssl_client_verify\"}}';
                access_log {root}access.log fields;
                server {{ listen {address} reuseport {listen}; {directives} }}
            }}"
        );
        let config = folder.write("nginx.conf", config);
        let mut process = program("nginx").args(["-p", &root, "-c", &config]).spawn();
        process.await_ready(|| TcpStream::connect(address).is_ok());
        Self { process, port, folder }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.address())
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    /// Stops it, and gives its access log: one object per request.
    pub fn finish(self) -> Vec<serde_json::Value> {
        self.process.signal(Signal::QUIT);
        self.process.wait().exits(0);
        let log = self.folder.read("access.log");
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
