//! Other tools' reports. The fixtures are what the real tools printed against an nginx that
//! answered some of their requests with errors.

use throng::import::{self, Found};

use crate::compare::compare;
use crate::support::Folder;
use crate::throng;

const WRK: &str = include_str!("fixtures/wrk.txt");
const AB: &str = include_str!("fixtures/ab.txt");
const OHA: &str = include_str!("fixtures/oha.json");
const K6: [&str; 2] =
    [include_str!("fixtures/k6-export.json"), include_str!("fixtures/k6-handle-summary.json")];

#[test]
fn wrks_errors_are_no_throughput_and_its_gaps_stay_empty() {
    let study = compare(&[WRK]);
    study
        .exits(0)
        .is("runs.0.tool", "wrk")
        .has(&[("points.0.errors", 9978), ("points.1.connections", 16)]);
    study
        .within("points.0.ok_per_sec.mean", 29_673.0..29_674.0)
        .is("points.0.latency_ms.p50", 0.062);
    for gap in [
        "points.0.latency_ms.p95",
        "points.1.latency_ms.p50",
        "runs.0.status",
        "runs.0.requests.started",
        "points.0.ok_per_sec.low",
    ] {
        study.is(gap, ());
    }
}

#[test]
fn wrk2s_layout_gives_its_corrected_percentiles() {
    let server = crate::pool(4, crate::support::ms(2));
    let folder = Folder::new();
    let text = throng("-R 200 -d 300ms -L -U -o")
        .arg(folder.path("run.json"))
        .arg(server.url())
        .run()
        .stdout;
    let p99 = throng("report").arg(folder.path("run.json")).json().figure("latency_ms.p99");
    let study = compare(&[&format!("me@box:~$ wrk -R200 -L -U URL\n{text}")]);
    study
        .is("runs.0.tool", "wrk2")
        .is("points.0.rate", 200.0)
        .within("points.0.latency_ms.p99", p99 - 0.01..p99 + 0.01);
}

#[test]
fn an_error_page_that_ab_counts_twice_counts_once_and_a_dead_run_has_no_ratio() {
    let study = compare(&[AB, WRK]);
    study.has(&[
        ("runs.0.requests.ok", 309),
        ("points.0.errors", 91),
        ("points.2.connections", 16),
    ]);
    study
        .is("points.2.ok_per_sec.mean", ())
        .is("points.3.ratio.value", ())
        .warns("mixed_tools")
        .says("died");
    compare(&[AB, &AB.replace("Keep-Alive requests:    400", "Keep-Alive requests:    0")])
        .warns("unequal_keepalive");
}

#[test]
fn oha_and_k6_count_only_ok_requests() {
    let oha = compare(&[OHA]);
    oha.has(&[
        ("runs.0.requests.ok", 4304),
        ("points.0.errors", 1498),
        ("runs.0.requests.unfinished", 4),
    ]);
    oha.is("points.0.connections", ()).within("points.0.latency_ms.p50", 0.113..0.114);
    let k6 = compare(&K6);
    k6.has(&[
        ("runs.0.requests.ok", 6507),
        ("runs.1.requests.ok", 6445),
        ("points.0.connections", 4),
    ]);
    k6.within("points.0.ok_per_sec.mean", 6499.0..6500.0).is("points.0.latency_ms.p99", ());
    compare(&[&format!("$ oha URL\n{OHA}\n$ oha URL\n{OHA}")]).has(&[("points.0.runs", 2)]);
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let changes: [fn(&str) -> String; 8] = [
        |text| text.replace('\n', "\r"),
        |text| text.replace('\n', " "),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| text.replace(' ', "\u{a0}"),
        |text| text.replace('\n', "  \n\n\t"),
        |text| {
            text.lines()
                .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n")
                .collect()
        },
        |text| format!("My results\n```\n{text}```\nRun it with\nwrk -c 5 URL\n"),
        |text| text.replace("Requests", "REQUESTS").replace("Latency", "latency"),
    ];
    for clean in [WRK, AB] {
        let expected: Vec<Found> = import::read(clean).unwrap();
        assert_eq!(expected.len(), 2);
        changes
            .iter()
            .for_each(|change| assert_eq!(import::read(&change(clean)).unwrap(), expected));
    }
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    compare(&[WRK, "hello"]).refuses("b.txt: it holds no report");
    compare(&[&format!("{OHA}\n{{\"summary\": NaN}}\n")]).refuses("JSON in it is not valid");
    compare(&[&OHA[..200]]).refuses("cut short");
    compare(&[&WRK.replace("47667", "47,667")]).refuses("wrk report at line 16");
    let with_secret = compare(&[&WRK.replace("http://", "http://ann:hunter2@")]);
    assert!(!with_secret.exits(0).json.to_string().contains("hunter2"));
}

/// The k6 that made the fixtures cannot write this shape, so its figures are rearranged into it.
#[test]
fn k6s_machine_readable_shape_is_read() {
    let summary = serde_json::json!({"config": {"duration": 2.0}, "results": {"metrics": [
        {"name": "http_reqs", "values": {"count": 8652}},
        {"name": "http_req_failed", "values": {"matches": 2145, "total": 8652}},
        {"name": "http_req_duration", "values": {"med": 0.218}},
    ]}});
    let study = compare(&[&summary.to_string()]);
    study.is("points.0.ok_per_sec.mean", 3253.5).is("points.0.latency_ms.p50", 0.218);
}
