//! `--scenario` and `--urls`, with the real binary against servers that keep their own counts.

#[path = "../support/mod.rs"]
mod support;

mod access_log;
mod api;
mod browser;
mod checks;
mod commands;
mod data;
mod flow;
mod memory;
mod mistakes;
mod multipart;
mod servers;
mod sessions;
mod templates;
mod urls;
mod users;

use support::*;

/// A scenario's file, with other files beside it.
struct Script {
    folder: Folder,
}

impl Script {
    fn new(text: &str) -> Self {
        Self { folder: Folder::new() }.with("s.toml", text)
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.folder.write(name, content);
        self
    }

    fn played_by(&self, command: Command) -> Command {
        command.args(["--scenario", &self.folder.path("s.toml")])
    }

    fn on(&self, server: &Server, flags: &str) -> Command {
        self.played_by(throng(flags)).arg(server.url())
    }

    /// What a server that always says 200 receives.
    fn sends(&self, flags: &str) -> Seen {
        let server = Server::always(Response::ok());
        self.on(&server, flags).json().exits(0);
        server.seen()
    }
}

fn paths(seen: &Seen) -> Vec<&str> {
    seen.requests.iter().map(|request| request.path()).collect()
}

fn sorted_paths(seen: &Seen) -> Vec<&str> {
    let mut paths = paths(seen);
    paths.sort();
    paths
}

fn count_of(seen: &Seen, path: &str) -> u64 {
    paths(seen).into_iter().filter(|seen| *seen == path).count() as u64
}
