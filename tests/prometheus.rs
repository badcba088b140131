//! `--prometheus`, read directly and by a real Prometheus.

#[path = "support/mod.rs"]
mod support;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;
use support::*;

/// Its quotes and its backslash must be escaped in a label.
const ODD_NAME: &str = "a\"}\\b";

/// Gives the body, or nothing if the request fails.
fn get(address: SocketAddr, path: &str) -> String {
    let exchange = || {
        let (mut stream, mut reply) = (TcpStream::connect(address).ok()?, String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").ok()?;
        stream.read_to_string(&mut reply).ok()?;
        Some(reply.split_once("\r\n\r\n")?.1.to_owned())
    };
    exchange().unwrap_or_default()
}

fn value(metrics: &str, series: &str) -> Option<f64> {
    metrics.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

/// Starts the command, and gives its metrics once `series` has reached `count`.
fn scrape_at(command: Command, series: &str, count: f64) -> (Running, SocketAddr, String) {
    let address = Port::reserve().address();
    let mut running = command.args(["--prometheus", &address.port().to_string()]).spawn();
    let mut metrics = String::new();
    running.await_ready(|| {
        std::thread::sleep(ms(50));
        metrics = get(address, "/metrics");
        value(&metrics, series) >= Some(count)
    });
    (running, address, metrics)
}

fn scenario(folder: &Folder) -> String {
    let step = |name| format!("[[step]]\nname = '{name}'\npath = '/{name}?token=hunter2'\n");
    folder.write("scenario.toml", ["read", "write", "drop"].map(step).concat())
}

/// It answers `/read` in 30 ms, closes on `/drop`, and hangs after `most` requests. Every other
/// `/write` of a lone user gets a 503, after which the user starts again.
fn server(most: usize) -> Server {
    Server::start(move |request| match &request.path()[..3] {
        _ if request.number >= most => Response::nothing().then_hang(),
        "/wr" if request.number % 5 == 1 => Response::status(503),
        "/dr" => Response::nothing().then_close(),
        _ => Response::ok().after(ms(30)),
    })
}

#[test]
fn the_counters_are_the_servers_own_by_step_and_status() {
    let (folder, server) = (Folder::new(), server(100));
    let command = throng("-c 1 -d 1h -T 10m -H Authorization:hunter2 --scenario");
    let command = command.args([scenario(&folder), server.url()]);
    let last = r#"throng_requests_total{step="drop",status="none"}"#;
    let (running, address, metrics) = scrape_at(command, last, 20.0);
    assert!(get(address, "/").contains("at /metrics"));
    // A bare port is bound to one address, so another of this machine's is still free.
    #[cfg(target_os = "linux")]
    std::net::TcpListener::bind(("127.0.0.2", address.port())).unwrap();
    drop(running);
    for (series, count) in [
        (last, 20),
        (r#"throng_requests_total{step="read",status="200"}"#, 40),
        (r#"throng_requests_total{step="write",status="503"}"#, 20),
        (r#"throng_ok_requests_total{step="read"}"#, 40),
        (r#"throng_ok_requests_total{step="write"}"#, 20),
        (r#"throng_errors_total{step="write",cause="status"}"#, 20),
        (r#"throng_errors_total{step="drop",cause="closed"}"#, 20),
        (r#"throng_latency_seconds_bucket{step="read",status="200",le="0.02"}"#, 0),
        (r#"throng_latency_seconds_bucket{step="read",status="200",le="70"}"#, 40),
        (r#"throng_latency_seconds_bucket{step="read",status="200",le="+Inf"}"#, 40),
        (r#"throng_latency_seconds_count{step="write",status="200"}"#, 20),
        (r#"throng_latency_seconds_bucket{step="write",status="200",le="0.02"}"#, 0),
        (r#"throng_latency_seconds_count{step="write",status="503"}"#, 20),
        (r#"throng_ttfb_seconds_count{step="write"}"#, 40),
        (r#"throng_bytes_total{direction="read"}"#, server.seen().bytes_out),
        ("throng_users", 1),
    ] {
        assert_eq!(value(&metrics, series), Some(count as f64), "{series}\n{metrics}");
    }
    assert!(
        value(&metrics, r#"throng_latency_seconds_sum{step="read",status="200"}"#) >= Some(1.19)
    );
    assert!(!metrics.contains("hunter2"), "{metrics}");
}

#[test]
fn timeouts_have_a_histogram_of_their_own() {
    let server = server(0);
    let series = r#"throng_latency_seconds_count{status="none"}"#;
    let command = throng("-c 1 -d 1h -T 100ms").arg(server.url() + "read");
    let (_running, _, metrics) = scrape_at(command, series, 1.0);
    assert!(!metrics.contains(r#"status="200""#), "{metrics}");
}

#[test]
fn a_sweeps_runs_have_labels_that_stay_text_and_hold_no_secret() {
    let (folder, server) = (Folder::new(), server(42));
    let url = server.url().replace("://", "://me:hunter2@") + "read?token=hunter2";
    let command = throng("sweep -c 2 -n 10 --warmup 0 --repeats 100 -T 10m -o");
    let command = command.args([folder.path("a.json"), format!("{ODD_NAME}={url}"), url]);
    let series = r#"throng_ok_requests_total{target="a\"}\\b",case="default",connections="2"}"#;
    let (_running, _, metrics) = scrape_at(command, series, 10.0);
    assert!(
        !metrics.contains("hunter2") && metrics.matches("\nthrong_users").count() == 1,
        "{metrics}"
    );
}

#[test]
fn a_bad_or_taken_address_is_refused_before_any_load() {
    let (server, other) = (server(1), server(1));
    for bad in ["0", ":9464", "70000", "somewhere"] {
        throng("--prometheus").args([bad, &server.url()]).run().refuses("such as 9464");
    }
    let taken = [other.address().to_string(), server.url()];
    throng("--prometheus").args(taken).run().refuses("cannot listen on --prometheus");
    assert_eq!(server.seen().connections, 0);
}

#[test]
#[ignore = "needs prometheus and promtool"]
fn prometheus_scrapes_a_sweep_and_answers_the_dashboards_queries() {
    let (folder, server) = (Folder::new(), server(usize::MAX));
    let command =
        throng("sweep -c 2 -d 1h --warmup 0 --repeats 1 --scenario").arg(scenario(&folder));
    let command =
        command.args(["-o", &folder.path("a.json"), &format!("{ODD_NAME}={}", server.url())]);
    let users = r#"throng_users{target="a\"}\\b",case="default",connections="2"}"#;
    let (_running, address, metrics) = scrape_at(command, users, 2.0);
    let lint = program("sh").args(["-c", "promtool check metrics < \"$0\""]);
    lint.arg(folder.write("metrics", metrics)).run().exits(0);

    let config = include_str!("../examples/prometheus/prometheus.yml");
    let config = folder.write("config.yml", config.replace("127.0.0.1:9464", &address.to_string()));
    let api = Port::reserve().address();
    let mut prometheus = (program("prometheus").arg(format!("--config.file={config}")))
        .arg(format!("--storage.tsdb.path={}", folder.path("data")))
        .arg(format!("--web.listen-address={api}"))
        .spawn();
    let dashboard = include_str!("../examples/prometheus/dashboard.json");
    let dashboard: Value = serde_json::from_str(&dashboard.replace("$window", "1m")).unwrap();
    for panel in dashboard["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().unwrap() {
            let query = target["expr"].as_str().unwrap();
            println!("{query}");
            let query = String::from_iter(url::form_urlencoded::byte_serialize(query.as_bytes()));
            prometheus.await_ready(|| {
                std::thread::sleep(ms(100));
                let answer = get(api, &format!("/api/v1/query?query={query}"));
                let answer: Value = serde_json::from_str(&answer).unwrap_or_default();
                answer["data"]["result"].as_array().into_iter().flatten().any(|series| {
                    let figure: f64 = series["value"][1].as_str().unwrap().parse().unwrap();
                    figure > 0.0 && series["metric"]["target"] == ODD_NAME
                })
            });
        }
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn a_cluster_serves_the_sum_of_its_shards() {
    let server = server(30);
    let command = (throng("cluster --engine mpi --shards 2 --start-in 500ms -c 2 -d 1h -T 10m"))
        .arg(server.url() + "read")
        .env("OMPI_ALLOW_RUN_AS_ROOT", "1")
        .env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
    let (running, _, metrics) = scrape_at(command, "throng_ok_requests_total", 30.0);
    running.signal(rustix::process::Signal::INT);
    running.wait().exits(130);
    let figures = [r#"throng_latency_seconds_count{status="200"}"#, "throng_users"]
        .map(|it| value(&metrics, it));
    assert_eq!(figures, [Some(30.0), Some(2.0)], "{metrics}");
}
