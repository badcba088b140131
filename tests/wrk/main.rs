//! throng in the place of wrk and wrk2: their command lines, scripts and output.
//!
//! The tests in `real` need wrk itself and other programs. `.ci/steps/wrk` installs and runs them.

#[path = "../support/mod.rs"]
mod support;

mod combinations;
mod command_lines;
mod errors;
mod examples;
mod interface;
mod output;
mod real;

use support::{Command, Folder, Response, Seen, Server};

/// Lua code in a file named `script.lua`.
struct Script(Folder);

impl Script {
    fn new(code: &str) -> Self {
        let folder = Folder::new();
        folder.write("script.lua", code);
        Self(folder)
    }

    fn path(&self) -> String {
        self.0.path("script.lua")
    }

    /// Adds the script and the server's URL to a command.
    fn on(&self, server: &Server, command: Command) -> Command {
        command.args(["-s", &self.path(), &server.url()])
    }
}

fn hello() -> Server {
    Server::always(Response::ok())
}

fn paths(seen: &Seen) -> Vec<&str> {
    seen.requests.iter().map(|request| request.path()).collect()
}

/// Through `cat`, so that C's buffering is that of a pipe. The exit code is lost.
fn piped(command: Command) -> Command {
    command.under(&["sh", "-c", "\"$@\" | cat", "sh"])
}
