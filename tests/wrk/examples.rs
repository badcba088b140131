//! The scripts in `examples/scripts`.

use std::collections::HashSet;

use crate::support::*;
use crate::{hello, paths};

fn example(name: &str, flags: &str, server: &Server) -> Command {
    let script = format!("{}/examples/scripts/{name}.lua", env!("CARGO_MANIFEST_DIR"));
    throng(flags).args(["-s", &script, &server.url()])
}

#[test]
fn paths_cycles_through_a_file() {
    let (server, folder) = (hello(), Folder::new());
    let command = example("paths", "-n4 -c1", &server);
    command.clone().run().refuses("give a file of paths");
    command.arg(folder.write("paths", "/a\r\n\n/b\n/c")).json().all_ok(4);
    assert_eq!(paths(&server.seen()), ["/b", "/c", "/a", "/b"]);
}

#[test]
fn unique_json_never_repeats_an_id() {
    let server = hello();
    example("unique-json", "-n200 -t3", &server).json().all_ok(200);
    let id = |body: &[u8]| serde_json::from_slice::<serde_json::Value>(body).unwrap()["id"].take();
    let ids: HashSet<_> = server.seen().requests.iter().map(|request| id(&request.body)).collect();
    assert_eq!(ids.len(), 200);
}

#[test]
fn count_header_adds_up_every_thread() {
    let server = Server::start(|request| match request.number % 4 {
        0 => Response::ok(),
        1 => Response::new(200, &["x-cache: MISS"], ""),
        _ => Response::new(200, &["X-Cache: HIT"], ""),
    });
    let run = example("count-header", "-n100", &server).arg("X-Cache").run();
    run.exits(0).prints("        25  (none)\n        50  HIT\n        25  MISS\n");
}

#[test]
fn login_renews_its_token() {
    let server = Server::start(|request| match (request.path(), request.number) {
        ("/in", number) => Response::new(200, &[], format!(r#"{{"token": "t{number}"}}"#)),
        (_, 2) => Response::status(401),
        _ => Response::ok(),
    });
    example("login", "-n5 -c1", &server).arg("/in").env("LOGIN", "{}").run().exits(0);
    let seen = server.seen();
    assert_eq!(paths(&seen), ["/in", "/", "/", "/in", "/"]);
    assert_eq!(seen.requests[0].body, b"{}");
    assert_eq!(seen.requests[4].header("Authorization"), Some("Bearer t3"));
}
