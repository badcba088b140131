//! The servers under load, all on core 0.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::hosts::{SERVER_ADDRESS, TwoHosts};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Server {
    Minimal,
    Nginx,
}

/// A port of a server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Endpoint {
    pub server: Server,
    pub tls: bool,
    pub http2: bool,
}

impl Endpoint {
    /// The minimal server's come first.
    pub fn all() -> impl Iterator<Item = Self> {
        [Server::Minimal, Server::Nginx].into_iter().flat_map(|server| {
            [(false, false), (false, true), (true, false), (true, true)].map(|(tls, http2)| Self {
                server,
                tls,
                http2,
            })
        })
    }
}

pub struct Servers {
    addresses: Vec<(Endpoint, SocketAddr)>,
    children: Vec<Child>,
    folder: TempDir,
    pub hosts: Option<TwoHosts>,
}

/// A command on one core. Without a configuration, OpenSSL offers X25519 first, as rustls does.
pub fn on_core(core: &str, folder: &Path) -> Command {
    let mut command = Command::new("taskset");
    command.args(["-c", core]).env("OPENSSL_CONF", "/dev/null").current_dir(folder);
    command
}

impl Servers {
    /// With `hosts`, it leaves this thread on the generator's.
    pub fn start(hosts: Option<TwoHosts>) -> Result<Self> {
        hosts.iter().try_for_each(|hosts| hosts.enter("server"))?;
        let ip = if hosts.is_some() { SERVER_ADDRESS } else { Ipv4Addr::LOCALHOST };
        let listeners = Endpoint::all().map(|endpoint| Ok((endpoint, TcpListener::bind((ip, 0))?)));
        let addresses = (listeners.collect::<Result<Vec<_>>>()?.into_iter())
            .map(|(endpoint, listener)| Ok((endpoint, listener.local_addr()?)))
            .collect::<Result<_>>()?;
        let mut servers = Self { addresses, children: Vec::new(), folder: TempDir::new()?, hosts };
        servers.write_files()?;

        let (mut minimal, mut nginx) =
            (on_core("0", servers.folder()), on_core("0", servers.folder()));
        minimal.arg(std::env::current_exe()?).arg("--respond");
        minimal.args(servers.of(Server::Minimal).map(|(_, address)| address.to_string()));
        nginx.args(["nginx", "-e", "error.log", "-c", "nginx.conf", "-p"]).arg(servers.folder());
        for mut command in [minimal, nginx] {
            servers.children.push(command.spawn().context("taskset")?);
        }
        servers.hosts.iter().try_for_each(|hosts| hosts.enter("generator"))?;
        for (_, address) in &servers.addresses {
            let answers = |_| {
                std::thread::sleep(Duration::from_millis(20));
                TcpStream::connect(address).is_ok()
            };
            ensure!(
                (0..250).any(answers),
                "a server did not start; is nginx installed and on PATH?"
            );
        }
        Ok(servers)
    }

    fn of(&self, server: Server) -> impl Iterator<Item = &(Endpoint, SocketAddr)> {
        self.addresses.iter().filter(move |(endpoint, _)| endpoint.server == server)
    }

    fn write_files(&self) -> Result<()> {
        let write = |name: &str, content: &[u8]| std::fs::write(self.folder().join(name), content);
        for (name, kibibytes) in [("4k", 4), ("8k", 8), ("64k", 64), ("1m", 1024)] {
            write(name, &vec![b'x'; kibibytes * 1024])?;
        }
        let identity = rcgen::generate_simple_self_signed(["localhost".into()])?;
        write("cert.pem", identity.cert.pem().as_bytes())?;
        write("key.pem", identity.signing_key.serialize_pem().as_bytes())?;
        let headers: String = (0..15)
            .map(|n| format!("add_header X-Header-{n} 'a value of a usual length';"))
            .collect();
        let listen = self.of(Server::Nginx).map(|(Endpoint { tls, http2, .. }, address)| {
            let (tls, http2) = (if *tls { "ssl" } else { "" }, if *http2 { "http2" } else { "" });
            format!("listen {address} backlog=4096 {tls} {http2};")
        });
        let config = include_str!("nginx.conf")
            .replace("{listen}", &listen.collect::<String>())
            .replace("{headers}", &headers);
        Ok(write("nginx.conf", config.as_bytes())?)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn url(&self, endpoint: Endpoint, path: &str) -> String {
        let (_, address) = self.addresses.iter().find(|it| it.0 == endpoint).expect("all listen");
        format!("{}://{address}{path}", if endpoint.tls { "https" } else { "http" })
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        for child in &mut self.children {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
