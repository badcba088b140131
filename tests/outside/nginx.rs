//! A real server, with counts checked against its access log.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::*;

const HELLO: &str = "location / { return 200 'Hello, world!'; }";

/// nginx on TLS for 127.0.0.1, and its URL.
pub fn secure(authority: &Authority, listen: &str, directives: &str) -> (Nginx, String) {
    let Identity { cert, key, .. } = &authority.issue("127.0.0.1");
    let tls = format!("ssl_certificate {cert}; ssl_certificate_key {key}; {directives} {HELLO}");
    let nginx = Nginx::start(&format!("ssl {listen}"), &tls);
    let url = format!("https://{}/", nginx.address());
    (nginx, url)
}

#[track_caller]
fn assert_logged(run: &Outcome, log: &[Value]) {
    let numbers = |name| log.iter().map(move |line: &Value| line[name].as_u64().unwrap());
    run.all_ok(log.len() as u64).has(&[
        ("bytes.read", numbers("bytes_out").sum()),
        ("bytes.written", numbers("bytes_in").sum()),
        ("connections.opened", numbers("connection").collect::<BTreeSet<_>>().len() as u64),
    ]);
}

fn count(log: &[Value], field: &str, value: &str) -> u64 {
    log.iter().filter(|line| line[field] == value).count() as u64
}

#[test]
#[ignore = "needs nginx"]
fn counts_match_the_log_across_its_closes_every_1000_requests() {
    on_every_path(|path| {
        for (flags, requests) in [("-c 2 -n 4500", 4500), ("-n 300 --no-keepalive", 300)] {
            let nginx = Nginx::hello();
            let run = path.throng(flags).arg(nginx.url()).json();
            assert_logged(
                run.all_ok(requests).within("connections.opened", 5.0..),
                &nginx.finish(),
            );
        }
    });
}

#[test]
#[ignore = "needs nginx"]
fn pipelined_requests_are_each_logged_once() {
    on_both_drivers(|path| {
        let nginx = Nginx::hello();
        let run = path.throng("-c 2 -n 5000 --pipeline 16").arg(nginx.url()).json();
        run.all_ok(5000).within("requests.resent", 1.0..);
        assert_eq!(nginx.finish().len(), 5000);
    });
}

#[test]
#[ignore = "needs nginx"]
fn large_files_have_the_logged_size() {
    let folder = Folder::new();
    folder.write("large", noise(3_000_000));
    on_every_path(|path| {
        let nginx = Nginx::start("", &format!("sendfile on; root {};", folder.path("")));
        let run = path.throng("-c 3 -n 30").arg(nginx.url() + "large").json();
        assert_logged(run.all_ok(30), &nginx.finish());
    });
}

#[test]
#[ignore = "needs nginx"]
fn a_rate_is_what_the_log_shows() {
    on_every_path(|path| {
        let nginx = Nginx::hello();
        let run = path.throng("-R 200 -d 5s -c 50").arg(nginx.url()).json();
        run.exits(0).has(&[
            ("requests.failed", 0),
            ("requests.unsent", 1000 - run.count("requests.started")),
        ]);
        run.has(&[("requests.started", nginx.finish().len() as u64)]);
    });
}

#[test]
#[ignore = "needs nginx"]
fn tls_versions_resumption_and_client_certificates_are_logged() {
    let authority = Authority::new();
    let (root, client) = (&authority.root.cert, authority.issue("client.test"));
    on_every_path(|path| {
        for version in ["TLSv1.2", "TLSv1.3"] {
            let directives = format!(
                "ssl_protocols {version}; keepalive_requests 10;
                ssl_verify_client on; ssl_client_certificate {root};"
            );
            let (nginx, url) = secure(&authority, "", &directives);
            let command = path.throng("-c 1 -n 50").args(["--cacert", root, &url]);
            let run = command.args(["--cert", &client.cert, "--key", &client.key]).json();
            let log = nginx.finish();
            assert_logged(run.is("tls.version", version), &log);
            assert_eq!((count(&log, "tls", version), count(&log, "client", "SUCCESS")), (50, 50));
            run.has(&[("tls.resumed", 4)]);
            assert_eq!(count(&log, "resumed", "r"), 40);
        }
    });
}

#[test]
#[ignore = "needs nginx"]
fn http2_goes_on_across_its_goaway_every_1000_requests() {
    let authority = Authority::new();
    on_every_path(|path| {
        let plain = Nginx::start("http2", HELLO);
        let plain_url = plain.url();
        for (nginx, url) in [secure(&authority, "http2", ""), (plain, plain_url)] {
            let command = path.throng("--http2 --streams 16 -c 2 -n 6500 --cacert");
            let run = command.args([&authority.root.cert, &url]).json();
            run.all_ok(6500).within("connections.opened", 7.0..=8.0);
            assert_eq!(count(&nginx.finish(), "request", "GET / HTTP/2.0"), 6500);
        }
    });
}

#[test]
#[ignore = "needs nginx"]
fn http2_is_never_a_silent_fallback() {
    let (plain, (secure, url)) = (Nginx::hello(), secure(&Authority::new(), "", ""));
    for url in [plain.url(), url] {
        throng("--http2 -n 5 --insecure").arg(url).run().refuses("HTTP/2");
    }
    assert_eq!(secure.finish().len(), 0);
}

#[test]
#[ignore = "needs nginx"]
fn a_unix_socket_with_a_small_backlog() {
    on_every_path(|path| {
        let folder = Folder::new();
        let socket = folder.path("socket");
        let nginx = Nginx::start("", &format!("listen unix:{socket} backlog=4; {HELLO}"));
        wait_until("nginx listens", || std::fs::exists(&socket).unwrap());
        let run = path.throng("-c 50 -n 1500 http://app.test/ --unix-socket").arg(socket).json();
        assert_logged(run.all_ok(1500), &nginx.finish());
    });
}

#[test]
#[ignore = "needs nginx and wrk"]
fn the_summary_has_the_shape_of_wrks_own() {
    let nginx = Nginx::start("", "access_log off; return 404;");
    let flags = ["-t2", "-c4", "-d1s", "--latency", &nginx.url()];
    let figure = regex::Regex::new(r" *\d[\d.]*(us|ms|s|k|[KMG]?B)? *").unwrap();
    let shape = |command: Command| {
        let text = command.args(flags).run().stdout;
        let is_column = |line: &str| line.starts_with("    ") || line.contains("/sec:");
        let line =
            |line| (figure.replace_all(line, "#").into(), is_column(line).then_some(line.len()));
        text.lines().map(line).collect::<Vec<(String, _)>>()
    };
    let ours = shape(throng(""));
    assert_eq!(ours.len(), 14);
    assert_eq!(ours, shape(program("wrk")));
}
