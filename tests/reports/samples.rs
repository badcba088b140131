//! Saved results to report on. Small ones are measured; large ones are made up from a measured run.

use std::sync::LazyLock;

use throng::RunResult;
use throng::metrics::Distribution;
use throng::results::{DEFAULT_CASE, Interval, Record, ServerUsage, StudyResult, StudyRun};

use crate::support::{Folder, Response, Server, ms};
use crate::throng;

pub const HOSTILE: &str = "=1+1|</script><img src=x onerror=alert(1)>\x1b[31m\u{9b}0m";

pub fn measured() -> RunResult {
    static RUN: LazyLock<RunResult> = LazyLock::new(|| {
        let server = Server::always(Response::ok().after(ms(1)));
        let run = throng("-n 200 -c 4").arg(server.url()).json();
        RunResult::from_json(&run.all_ok(200).stdout).unwrap()
    });
    RUN.clone()
}

/// A scenario whose second step gets errors. The label and that step are named `name`.
pub fn scenario_run(folder: &Folder, name: &str) -> String {
    let server = Server::start(|request| match request.path() {
        "/bad" => Response::status(503).after(ms(5)),
        _ => Response::ok().after(ms(1)),
    });
    let quoted = serde_json::to_string(name).unwrap();
    let steps = format!("[[step]]\nname='home'\npath='/'\n[[step]]\nname={quoted}\npath='/bad'\n");
    let (scenario, file) = (folder.write("steps.toml", steps), folder.path("scenario.json"));
    let command = throng("-n 40 -c 2").args(["--scenario", &scenario, "--label", name]);
    command.args(["-o", &file, &server.url()]).run().exits(0);
    file
}

pub fn run_without_ok(folder: &Folder) -> String {
    let (server, file) =
        (Server::always(Response::nothing().then_close()), folder.path("bad.json"));
    throng("-n 20 -c 2").args(["-o", &file, &server.url()]).run().exits(3);
    file
}

pub fn imported(folder: &Folder) -> String {
    let files = ["wrk.txt", "ab.txt", "oha.json", "k6-export.json"]
        .map(|name| format!("{}/tests/study/fixtures/{name}", env!("CARGO_MANIFEST_DIR")));
    let file = folder.path("imported.json");
    throng("compare").args(files).args(["-o", &file]).run().exits(0);
    file
}

pub fn search(folder: &Folder) -> String {
    let (server, file) = (Server::always(Response::ok()), folder.path("search.json"));
    let command = throng("search -R 20..40 -d 300ms --warmup 0 --require p50<5s");
    let outcome = command.args(["-o", &file, &server.url()]).run();
    assert_ne!(outcome.code, Some(1), "{outcome}");
    file
}

/// Target number `n`, from 1, saturates at 8n connections and 800n requests a second.
pub fn study(folder: &Folder, names: &[&str], levels: &[u64], repeats: u32) -> String {
    let mut runs = Vec::new();
    for (name, number) in names.iter().zip(1..) {
        for (connections, repeat) in levels.iter().flat_map(|c| (0..repeats).map(move |r| (*c, r)))
        {
            let run = saturating(connections, 8 * number, 1.0 + f64::from(repeat) / 100.0);
            let record = Record::Whole(run.into());
            runs.push(StudyRun::new(name.to_string(), DEFAULT_CASE, record));
        }
    }
    let mut study = StudyResult::of(runs);
    study.planned_runs = Some(study.runs.len());
    study.prices.extend(names.iter().map(|name| (name.to_string(), 5.0)));
    folder.write(&format!("study-of-{}.json", names.len()), study.to_json())
}

/// Each target with its rate in each case. `change` is told a run's target and its case's number.
pub fn cases(
    folder: &Folder,
    rates: &[(&str, &[f64])],
    change: impl Fn(&mut RunResult, (&str, usize)),
) -> String {
    let mut runs = Vec::new();
    for (target, rates) in rates {
        for (case, rate) in rates.iter().enumerate() {
            for luck in [0.99, 1.0, 1.01] {
                let mut run = saturating(4, 8, luck * rate / 400.0);
                change(&mut run, (target, case));
                let (case, record) = (format!("case{case}"), Record::Whole(run.into()));
                runs.push(StudyRun::new(target.to_string(), case, record));
            }
        }
    }
    folder.write("cases.json", StudyResult::of(runs).to_json())
}

fn saturating(connections: u64, workers: u64, luck: f64) -> RunResult {
    let mut run = measured();
    let rate = 100.0 * connections.min(workers) as f64 * luck;
    run.elapsed_s = run.requests.ok as f64 / rate;
    // Its CPU time belongs to the real run, and would make throng the limit of this one.
    run.generator.workers.clear();
    let mut latency = Distribution::default();
    latency.record((connections as f64 / rate * 1e9) as u64, 200);
    (run.plan.connections, run.ok_per_sec, run.warnings) = (connections, Some(rate), Vec::new());
    (run.latency_ms, run.histograms.latency_ns) = (latency.summary(), latency.encode());
    run.server = vec![ServerUsage {
        name: "app".into(),
        cpu_s: 0.008 / workers as f64 * run.requests.ok as f64,
        cpu_ms_per_request: Some(8.0 / workers as f64),
        peak_memory_bytes: Some((workers + connections) << 20),
        ..ServerUsage::default()
    }];
    run
}

/// In second 50,000 it serves 7 requests, and its p99 is 4,321 ms.
pub fn day_long_run() -> RunResult {
    let mut run = measured();
    let mut random = fastrand::Rng::with_seed(1);
    let second = |index: u32| {
        let (ok, p99) =
            if index == 50_000 { (7, 4321.0) } else { (random.u64(900..1100), 5.0 + random.f64()) };
        let mut interval = Interval { completed: ok, ok, ..run.intervals[0].clone() };
        (interval.start_s, interval.duration_s) = (index.into(), 1.0);
        interval.latency_ms.p99 = Some(p99);
        interval
    };
    run.intervals = (0..86_400).map(second).collect();
    run
}
