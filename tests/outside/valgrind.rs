//! Memory errors and leaks. Only the portable driver: valgrind does not see what io_uring writes.

use crate::support::*;

#[test]
#[ignore = "needs valgrind"]
fn resets_timeouts_and_large_bodies_cause_no_memory_error() {
    let folder = Folder::new();
    let file = folder.write("body", noise(300_000));
    let valgrind = [
        "valgrind",
        "-q",
        "--error-exitcode=99",
        "--leak-check=full",
        "--errors-for-leak-kinds=definite",
    ];
    for client in ["auto", "hyper"] {
        let server = Server::start(|request| match request.number % 10 {
            0 => Response::nothing().then_reset(),
            1 => Response::nothing().then_hang(),
            2 => Response::new(200, &[], &request.body),
            3 => Response::chunked(&request.body, 70_000),
            _ => Response::ok(),
        });
        let command = Path { client, io: "portable" }.throng("-n 20 -c 4 -T 3s --body-file");
        let run = command.args([&file, &server.url()]).under(&valgrind).json();
        run.exits(0).has(&[("requests.ok", 16), ("errors.read", 2), ("errors.timeout", 2)]);
    }
}

#[test]
#[ignore = "needs valgrind and nginx"]
fn a_fixed_request_allocates_nothing() {
    for (listen, flags) in [("", "-c 8"), ("http2", "--http2 -c 1 --streams 8 --body abc")] {
        let nginx = Nginx::start(listen, "keepalive_requests 100000; return 200 hello;");
        let [few, many] = [100, 5100].map(|count| {
            let command = throng(&format!("--io portable -t 1 -n {count} {flags}"));
            let run = command.arg(nginx.url()).under(&["valgrind"]).json();
            let usage = run.all_ok(count).stderr.split_once("total heap usage: ").unwrap().1;
            usage.split(' ').next().unwrap().replace(',', "").parse::<u64>().unwrap()
        });
        // Each second of a run allocates a little.
        assert!(many < few + 2500, "{flags}: {few} allocations, then {many}");
    }
}
