//! Bad input is one line that names the cause, exit 1 and no load.

use crate::support::*;

#[test]
fn bad_flags_send_no_load() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let (missing, garbage) = (folder.path("missing/a.json"), folder.write("a.pem", "garbage"));
    let cases: &[(&[&str], &str)] = &[
        (&["-c", "0"], "-c"),
        (&["-c", "-5"], "-c"),
        (&["-c", "many"], "-c"),
        (&["-c", "99999999999"], "-c"),
        (&["-t", "0"], "-t"),
        (&["-t", "100000"], "-t"),
        (&["-n", "0"], "-n"),
        (&["-n", "99999999999999999999999"], "-n"),
        (&["--pipeline", "0"], "--pipeline"),
        (&["-d", "0"], "-d"),
        (&["-d", "soon"], "-d"),
        (&["-d", "-1s"], "-d"),
        (&["-d", "99999999h"], "-d"),
        (&["-T", "0s"], "-T"),
        (&["-R", "0"], "--rate"),
        (&["-R", "nan"], "--rate"),
        (&["-R", "1..x"], "--rate"),
        (&["--dist", "exp"], "-R"),
        (&["-H", "no colon"], "Name: value"),
        (&["-H", "a b: c"], "Name: value"),
        (&["-H", "A: b\r\nC: d"], "line break"),
        (&["-H", "A: b\nc"], "line break"),
        (&["-m", "GET /"], "--method"),
        (&["-m", ""], "--method"),
        (&["--body-file", &missing], &missing),
        (&["--body", "a", "--body-file", &garbage], "--body"),
        (&["-o", &missing], &missing),
        (&["-o", &folder.path("run.exe")], "json"),
        (&["--require", "p99<<50ms"], "--require"),
        (&["--require", "speed>5"], "--require"),
        (&["--require", "p101<5ms"], "--require"),
        (&["--client", "hyper", "--pipeline", "2"], "--pipeline"),
        (&["--streams", "2"], "--http2"),
        (&["--io", "fast"], "--io"),
        (&["--key", &garbage], "--cert"),
        (&["--connect-to", "127.0.0.1"], "HOST:PORT"),
        (&["--conections", "5"], "--connections"),
    ];
    for (flags, named) in cases {
        throng("-n 1").args(*flags).arg(server.url()).run().refuses(named);
    }
    let https = format!("https://{}/", server.address());
    for file in [&missing, &garbage] {
        for flag in ["--cacert", "--cert"] {
            throng("-n 1").args([flag, file, &https]).run().refuses(file);
        }
    }
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn bad_urls_send_no_load() {
    let server = Server::always(Response::ok());
    let address = server.address();
    let urls = [
        format!("ftp://{address}/"),
        format!("http://{address}/a b"),
        format!("http://{address}/a\r\nb"),
        format!("http://{address}0000/"),
        "http://".into(),
    ];
    for url in urls {
        throng("-n 1").arg(url).run().refuses("URL");
    }
    throng("-n 1").run().refuses("URL");
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn a_name_that_does_not_resolve_is_named() {
    // A label this long fails in the resolver, so no query leaves the machine.
    let name = format!("{}.invalid", "a".repeat(64));
    throng("-n 1").arg(format!("http://{name}/")).run().refuses("resolve").says(&name);
}

#[test]
fn a_damaged_or_newer_file_is_refused() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let run = throng("-n 5").arg(server.url()).json();
    let changed = |pointer, value: serde_json::Value| {
        let mut json = run.json.clone();
        *json.pointer_mut(pointer).unwrap() = value;
        json.to_string()
    };
    for (content, named) in [
        (run.stdout[..run.stdout.len() / 2].to_owned(), "cut short"),
        (String::new(), "empty"),
        ("<html>".into(), "not a throng result"),
        (changed("/schema_version", 999.into()), "upgrade"),
        (changed("/histograms/latency_ns/hdr", "AAAA".into()), "damaged"),
    ] {
        let file = folder.write("run.json", content);
        throng("report").arg(&file).run().refuses(named).says(&file);
    }
    throng("report").arg(folder.path("missing.json")).run().refuses("missing.json");
}
