//! The servers under load, all on core 0.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

#[derive(Clone, Copy)]
pub enum Server {
    Minimal,
    Nginx,
    NginxTls,
    NginxH2c,
}

pub struct Servers {
    /// By [`Server`].
    ports: Vec<u16>,
    children: Vec<Child>,
    folder: TempDir,
}

impl Servers {
    pub fn start() -> Result<Self> {
        let listeners =
            (0..4).map(|_| TcpListener::bind("127.0.0.1:0")).collect::<Result<Vec<_>, _>>()?;
        let ports = listeners
            .into_iter()
            .map(|listener| Ok(listener.local_addr()?.port()))
            .collect::<Result<_>>()?;
        let mut servers = Self { ports, children: Vec::new(), folder: TempDir::new()? };
        servers.write_files()?;

        let pinned = || {
            let mut command = Command::new("taskset");
            command.args(["-c", "0"]);
            command
        };
        let minimal_port = servers.port(Server::Minimal).to_string();
        servers.children.push(
            pinned()
                .arg(std::env::current_exe()?)
                .args(["--respond", &minimal_port])
                .spawn()
                .context("taskset")?,
        );
        let nginx = pinned()
            .args(["nginx", "-e", "error.log", "-c", "nginx.conf", "-p"])
            .arg(servers.folder())
            .spawn()?;
        servers.children.push(nginx);
        for port in &servers.ports {
            let answers = |_| {
                std::thread::sleep(Duration::from_millis(20));
                TcpStream::connect(("127.0.0.1", *port)).is_ok()
            };
            ensure!(
                (0..250).any(answers),
                "a server did not start; is nginx installed and on PATH?"
            );
        }
        Ok(servers)
    }

    fn write_files(&self) -> Result<()> {
        let write = |name: &str, content: &[u8]| std::fs::write(self.folder().join(name), content);
        for (name, kibibytes) in [("4k", 4), ("8k", 8), ("24k", 24), ("64k", 64), ("1m", 1024)] {
            write(name, &vec![b'x'; kibibytes * 1024])?;
        }
        let identity = rcgen::generate_simple_self_signed(["localhost".into()])?;
        write("cert.pem", identity.cert.pem().as_bytes())?;
        write("key.pem", identity.signing_key.serialize_pem().as_bytes())?;
        let headers: String = (0..15)
            .map(|n| format!("add_header X-Header-{n} 'a value of a usual length';"))
            .collect();
        let config = include_str!("nginx.conf")
            .replace("{plain}", &self.port(Server::Nginx).to_string())
            .replace("{tls}", &self.port(Server::NginxTls).to_string())
            .replace("{h2c}", &self.port(Server::NginxH2c).to_string())
            .replace("{headers}", &headers);
        Ok(write("nginx.conf", config.as_bytes())?)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn port(&self, server: Server) -> u16 {
        self.ports[server as usize]
    }

    pub fn url(&self, server: Server, path: &str) -> String {
        let scheme = if matches!(server, Server::NginxTls) { "https" } else { "http" };
        format!("{scheme}://127.0.0.1:{}{path}", self.port(server))
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        for child in &mut self.children {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
