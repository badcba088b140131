//! A secret reaches the server, and no output, file or resolver.

use crate::support::*;

const KEY: &str = "Zq7mK2xV9rT4wB8nL5cY1dH6";

#[test]
fn a_random_looking_value_is_masked_wherever_it_stands() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let path = format!("/bot42:{KEY}/getMe?appid={KEY}&page=2");
    let run = throng("-n 1 --format md -o").arg(folder.path("run.json"));
    let run = run.args(["-H", &format!("User-Agent: app/{KEY}"), "-H", &format!("{KEY}:1")]);
    let run = run.arg(format!("http://{}{path}", server.address())).run();
    run.exits(0).prints("/bot42:REDACTED/getMe?appid=REDACTED&page=2");
    assert!(
        ![&run.stdout, &run.stderr, &folder.read("run.json")].iter().any(|it| it.contains(KEY)),
        "{run}"
    );
    assert_eq!(server.seen().requests[0].path(), path);
}

#[test]
fn a_key_in_base64_does_not_name_its_target() {
    let server = Server::always(Response::ok());
    let targets = ["aHVudGVyMg==:", "aHVudGVyMjI=:", "named=aHVudGVyMg=="];
    let targets = targets.map(|user| format!("{user}@{}/b", server.address()));
    let outline = throng("sweep --dry-run").args(targets).json();
    outline.exits(0).is("targets.2.target", "named");
    assert!(!outline.stdout.contains("aHVudGVy"), "{outline}");
}

#[test]
fn a_secret_in_the_wrong_place_is_neither_repeated_nor_looked_up() {
    let server = Server::always(Response::ok());
    for (words, fix) in [
        ("-H X-Key: hunter2", "quotes"),
        ("sweep -H Authorization: Bearer hunter2", "quotes"),
        ("-s a.lua -H Authorization:Bearer hunter2", "quotes"),
        ("-c hunter2", "-c"),
        ("--body-file pass=hunter2", "--body-file"),
        ("-m Key:hunter2", "--method"),
        ("--connect-to ann:hunter2", "HOST:PORT"),
        ("--insecure=hunter2", "--insecure"),
        (&format!("sweep --insecure {KEY}"), "looks like a key"),
        (&format!("--proxy {KEY}"), "looks like a key"),
        (&format!("--watch {KEY}"), "--watch"),
    ] {
        let refused = throng(words).arg(server.url()).run();
        refused.refuses(fix);
        assert!(!refused.stderr.contains("hunter2") && !refused.stderr.contains(KEY), "{refused}");
    }
    assert_eq!(server.seen().connections, 0);
    throng("-n 1 -H Accept:").arg(server.address().to_string()).json().all_ok(1);
}

#[test]
fn a_plan_is_printed_and_saved_without_its_secrets() {
    let mut plan = throng::Plan::new("http://ann:hunter2@localhost/?token=hunter2").unwrap();
    let mut settings = throng::plan::Settings::default();
    for (key, value) in [
        ("header", "X-Key: hunter2"),
        ("body", "hunter2"),
        ("script_args", "hunter2"),
        ("proxy", "ann:hunter2@localhost:3128"),
    ] {
        settings.set(key, [value]).unwrap();
    }
    settings.apply(&mut plan).unwrap();
    assert_eq!(plan.request.headers[0].value(), "hunter2");
    let shown = format!("{plan:?}{settings:?}{}", serde_json::to_string(&plan).unwrap());
    assert!(shown.contains("X-Key: REDACTED") && !shown.contains("hunter2"), "{shown}");
}
