//! The scripts that come with wrk, and the C modules that its users install.

use super::installed;
use crate::support::*;
use crate::{Script, hello};

/// What the server and the user see of a run on one connection.
#[derive(Debug, PartialEq)]
struct Observed {
    /// The first ones. wrk's headers come in no set order, so the lines of each head are sorted.
    requests: Vec<(Vec<String>, Vec<u8>)>,
    /// Only what the script printed, without its figures.
    printed: Vec<String>,
}

fn observe(command: Command, script: &std::path::Path) -> (Observed, usize) {
    let server = Server::always(Response::new(200, &["X-Token: abc"], "hello").after(ms(1)));
    let run = command.args(["-t1", "-c1", "-HA: b", "-s"]).arg(script).arg(server.url()).run();
    let (seen, address) = (server.seen(), server.address().to_string());
    let requests = seen.requests[..12].iter().map(|request| {
        let head = request.head.replace(&address, "server");
        let mut lines: Vec<_> = head.split("\r\n").map(String::from).collect();
        lines.sort();
        (lines, request.body.clone())
    });
    let report = ["Running", "  ", "Requests/sec", "Transfer/sec"];
    let printed = (run.exits(0).stdout.lines())
        .filter(|line| !report.iter().any(|start| line.starts_with(start)))
        .map(|line| line.replace(|c: char| c.is_ascii_digit(), ""));
    (Observed { requests: requests.collect(), printed: printed.collect() }, seen.requests.len())
}

#[test]
#[ignore = "needs wrk"]
fn wrks_own_scripts_send_the_same_requests() {
    let folder = std::fs::read_dir(installed("wrk/usr/share/doc/wrk/examples/scripts")).unwrap();
    let scripts: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    assert_eq!(scripts.len(), 9);
    std::thread::scope(|scope| {
        for script in &scripts {
            scope.spawn(move || {
                let (expected, _) = observe(program("wrk").arg("-d4"), script);
                on_both_drivers(|path| {
                    let (observed, count) = observe(path.throng("-n110"), script);
                    assert_eq!(observed, expected, "{script:?}");
                    assert_eq!(count, if script.ends_with("stop.lua") { 100 } else { 110 });
                });
            });
        }
    });
}

#[test]
#[ignore = "needs lua-cjson and lua-socket"]
fn debians_modules_load_into_a_copy_of_the_binary() {
    let script = Script::new(
        "local cjson = require 'cjson'
        require 'socket'
        assert(math.abs(socket.gettime() - os.time()) < 30 and not pcall(cjson.decode, '{'))
        function request()
          local path = '/' .. require('socket.url').escape('a b')
          return wrk.format('POST', path, nil, cjson.encode { list = { 1, 2 } })
        end",
    );
    let (server, binary) = (hello(), script.0.path("wrk"));
    program("install").args(["-s", env!("CARGO_BIN_EXE_throng"), &binary]).run().exits(0);
    script.on(&server, program(&binary).arg("-n4")).json().all_ok(4);
    let request = &server.seen().requests[3];
    assert_eq!((request.path(), &*request.body), ("/a%20b", &br#"{"list":[1,2]}"#[..]));
}
