//! What the real tools print today, held against a server's own counts. `.ci/steps/study` runs these.

use crate::support::{Folder, Outcome, Port, Response, Server, program};
use crate::{saved_json, throng};

/// Every fourth reply is a 502.
fn server() -> Server {
    Server::start(|request| {
        Response::new(
            if request.number % 4 == 3 { 502 } else { 200 },
            &["Connection: keep-alive"],
            "hello",
        )
    })
}

fn imported(report: &str) -> Outcome {
    let folder = Folder::new();
    saved_json(throng("compare").arg(folder.write("report", report)))
}

#[test]
#[ignore = "needs wrk"]
fn wrk_is_read() {
    let server = server();
    let study =
        imported(&program("wrk").args(["-c4", "-d1s", "--latency", &server.url()]).run().stdout);
    let seen = server.seen().requests.len() as f64;
    study
        .within("runs.0.requests.ok", 0.75 * seen - 5.0..0.75 * seen + 1.0)
        .within("points.0.latency_ms.p99", 0.001..);
}

#[test]
#[ignore = "needs ab"]
fn ab_is_read() {
    let server = server();
    let study = imported(&program("ab").args(["-k", "-c4", "-n200", &server.url()]).run().stdout);
    study.has(&[("runs.0.requests.ok", 150), ("points.0.errors", 50), ("points.0.connections", 4)]);
}

#[test]
#[ignore = "needs ab"]
fn pages_that_vary_in_length_are_ok_for_ab_and_empty_ones_are_not() {
    for (other_length, ok) in [(90, 200), (0, 100)] {
        let server = Server::start(move |request| {
            let length = if request.number % 2 == 0 { 100 } else { other_length };
            Response::new(200, &["Connection: keep-alive"], "x".repeat(length))
        });
        let report = program("ab").args(["-k", "-n200", &server.url()]).run();
        imported(&report.prints("Length: 100, Exc").stdout).has(&[("runs.0.requests.ok", ok)]);
    }
}

#[test]
#[ignore = "needs hey"]
fn hey_is_read() {
    let server = server();
    let study =
        imported(&program("hey").args(["-c", "4", "-n", "200", &server.url()]).run().stdout);
    study.has(&[("runs.0.requests.ok", 150), ("points.0.errors", 50)]);
}

#[test]
#[ignore = "needs k6"]
fn k6_is_read() {
    let (server, folder) = (server(), Folder::new());
    let script = format!(
        "import http from 'k6/http'; export default () => {{ http.get('{}') }}",
        server.url()
    );
    let k6 = program("k6").args([
        "run",
        "--no-usage-report",
        "--address=",
        "-u4",
        "-i200",
        "--summary-export",
    ]);
    k6.args([folder.path("summary.json"), folder.write("load.js", script)]).run().exits(0);
    let study = imported(&folder.read("summary.json"));
    study
        .has(&[("runs.0.requests.ok", 150), ("points.0.errors", 50)])
        .within("points.0.ok_per_sec.mean", 1.0..);
}

#[test]
#[ignore = "needs nginx"]
fn nginx_as_a_daemon_is_started_watched_and_stopped() {
    let (folder, port) = (Folder::new(), Port::reserve());
    let address = port.address();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path t;"))
        .concat();
    let server = format!("server {{ listen {address}; return 200; }}");
    folder.write("nginx.conf", format!("pid pid; worker_processes 2; events {{}} http {{ access_log off; {temporary} {server} }}"));
    let study = format!(
        "[[target]]\nname = 'nginx'\nurl = '{address}'\nstart = 'nginx -p $PWD -c nginx.conf -e stderr'"
    );
    let study =
        throng("sweep -n 20k --repeats 1 --study").arg(folder.write("s.toml", study)).json();
    study.exits(0).has(&[("runs.0.server.0.processes", 3)]).within("runs.0.server.0.cpu_s", 0.01..);
    assert!(
        std::net::TcpStream::connect(address).is_err() && !folder.names().contains(&"pid".into())
    );
}
