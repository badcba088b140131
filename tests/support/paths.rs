//! Runs one test over the HTTP/1.1 clients and the I/O drivers.

use super::{Command, throng};

/// A client and a driver. `auto` is io_uring where the kernel allows it.
#[derive(Debug, Clone, Copy)]
pub struct Path {
    pub client: &'static str,
    pub io: &'static str,
}

impl Path {
    pub fn throng(self, flags: &str) -> Command {
        let mut command = throng(flags);
        command.options.extend(["--client", self.client, "--io", self.io]);
        command
    }
}

pub fn on_every_path(test: impl Fn(Path) + Sync) {
    on_clients(&["auto", "hyper"], test);
}

/// For what hyper's client cannot do, or has no part in.
pub fn on_both_drivers(test: impl Fn(Path) + Sync) {
    on_clients(&["auto"], test);
}

/// Side by side, since most tests wait. A panic names its thread, and so its path.
fn on_clients(clients: &[&'static str], test: impl Fn(Path) + Sync) {
    let test = &test;
    std::thread::scope(|scope| {
        for &client in clients {
            for io in ["auto", "portable"] {
                let thread =
                    std::thread::Builder::new().name(format!("--client {client} --io {io}"));
                thread.spawn_scoped(scope, move || test(Path { client, io })).unwrap();
            }
        }
    });
}
