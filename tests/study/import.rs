//! Other tools' reports. The fixtures are what the real tools printed against an nginx that
//! answered some of their requests with errors.

use throng::import::{self, Found};
use throng::results::{PartialRun, Tool, WarningCode};

use crate::compare::compare;
use crate::support::Folder;
use crate::{saved_json, throng};

const WRK: &str = include_str!("fixtures/wrk.txt");
const AB: &str = include_str!("fixtures/ab.txt");
const WRK_SCRIPT: &str = include_str!("fixtures/wrk-script.txt");
const WRK2_IDLE: &str = include_str!("fixtures/wrk2-idle.txt");
const WRK2_SHORT: &str = include_str!("fixtures/wrk2-short.txt");
const WRK2_SLOW: &str = include_str!("fixtures/wrk2-slow.txt");
const FORK: &str = include_str!("fixtures/wrk2-fork.txt");
const FORK_URLS: &str = include_str!("fixtures/wrk2-fork-urls.txt");
const HEY: &str = include_str!("fixtures/hey.txt");
const HEY_FAILED: &str = include_str!("fixtures/hey-failed.txt");
const VEGETA: [&str; 2] =
    [include_str!("fixtures/vegeta.txt"), include_str!("fixtures/vegeta.json")];
const SHB: [&str; 2] = [include_str!("fixtures/shb.txt"), include_str!("fixtures/shb.json")];
const OHA: &str = include_str!("fixtures/oha.json");
const K6: [&str; 2] =
    [include_str!("fixtures/k6-export.json"), include_str!("fixtures/k6-handle-summary.json")];

/// The runs in a text of which nothing is left out.
#[track_caller]
fn runs(text: &str) -> Vec<PartialRun> {
    let contents = import::read(text).unwrap();
    assert!(contents.skipped.is_empty(), "{:?}", contents.skipped);
    let foreign = |found| if let Found::Foreign(run) = found { *run } else { panic!("{found:?}") };
    contents.found.into_iter().map(foreign).collect()
}

#[track_caller]
fn only_run(text: &str) -> PartialRun {
    <[_; 1]>::try_from(runs(text)).map(|[run]| run).unwrap()
}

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
fn a_reply_that_wrk_timed_out_counts_once() {
    let late = "10 requests in 10.00s, 1KB read
        Socket errors: connect 0, read 0, write 0, timeout 2
        Requests/sec: 1.00";
    // The second is throng's own summary, whose timeouts are not among its requests.
    for (slowest, ok, ended) in [("1.90s", 8, 10), ("30.00s", 10, 12)] {
        let head = "Running 10s test @ http://127.0.0.1/\n1 threads and 4 connections";
        let run = only_run(&format!("{head}\nLatency 1.00s 0.50s {slowest} 70.00%\n{late}"));
        assert_eq!((run.requests.ok, run.requests.ended()), (Some(ok), Some(ended)));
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
    let changes: [fn(&str) -> String; 9] = [
        |text| text.replace("$ ", "\x1b[32m$\x1b[0m "),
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
    for clean in
        [WRK, AB, WRK_SCRIPT, WRK2_IDLE, FORK, FORK_URLS, HEY, HEY_FAILED, VEGETA[0], SHB[0]]
    {
        changes.iter().for_each(|change| assert_eq!(runs(&change(clean)), runs(clean)));
    }
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    compare(&[WRK, "hello"]).refuses("b.txt: it holds no report");
    compare(&["{\"summary\": NaN}\n"]).refuses("JSON in it is not valid");
    compare(&[&OHA[..200]]).refuses("cut short");
    compare(&[&format!("\n{}", FORK.replace(" 100 req", " 1,000 req"))])
        .refuses("wrk report at line 2");
    let with_secret = compare(&[&WRK.replace("http://", "http://ann:hunter2@")]);
    assert!(!with_secret.exits(0).json.to_string().contains("hunter2"));
}

/// The k6 that made the fixtures cannot write this shape, so its figures are rearranged into it.
#[test]
fn k6s_machine_readable_shape_is_read() {
    let summary = serde_json::json!({"config": {"duration": 2.0}, "results": {"metrics": [
        {"name": "http_reqs", "values": {"count": 8652}},
        {"name": "http_req_failed", "values": {"matches": 2145, "total": 8652}},
        {"name": "http_req_duration", "values": {"med": 0.218, "p90": 0.5, "p(95)": 0.7}},
    ]}});
    let study = compare(&[&summary.to_string()]);
    study.is("points.0.ok_per_sec.mean", 3253.5).is("points.0.latency_ms.p50", 0.218);
    // A percentile has either spelling, depending on how the summary was written.
    study.is("points.0.latency_ms.p90", 0.5).is("points.0.latency_ms.p95", 0.7);
}

#[test]
fn wrk2s_idle_connections_are_no_errors() {
    // Each is `-c100 -R10` against a healthy server.
    for report in [WRK2_IDLE, WRK2_SHORT, FORK] {
        assert!(report.contains("Socket errors"));
        for command in ["", "$ wrk -t2 -c100 -R10 http://127.0.0.1:28414/\n"] {
            let run = only_run(&format!("{command}{report}"));
            assert_eq!((run.tool, run.requests.failed), (Tool::Wrk2, Some(0)), "{report}");
            assert_eq!(run.warnings, []);
        }
    }
}

#[test]
fn wrk2s_timeouts_are_errors_where_idleness_does_not_explain_them() {
    // This server took 3 s for each reply.
    assert!(only_run(WRK2_SLOW).requests.failed > Some(0));
    // The same figures at a far higher rate, or under a longer timeout, mean that requests hung.
    for flags in ["-R1000", "-R10 --timeout 30s"] {
        let run = only_run(&format!("$ wrk -c100 {flags} http://127.0.0.1/\n{WRK2_IDLE}"));
        assert_eq!(run.requests.failed, Some(500), "{flags}");
    }
}

#[test]
fn wrk2_runs_that_may_be_at_different_rates_are_pointed_out() {
    let is_marked =
        |run: &PartialRun| run.warnings.iter().any(|it| it.code == WarningCode::UnlikeRuns);
    assert!(runs(&format!("{WRK2_IDLE}{FORK}")).iter().all(is_marked));
    assert!(!runs(&format!("{WRK2_IDLE}{WRK2_SHORT}")).iter().any(is_marked));
}

#[test]
fn the_forks_third_column_is_p99_and_its_urls_make_one_run() {
    let latency = only_run(FORK).latency_ms;
    assert_eq!((latency.mean, latency.p99, latency.max), (Some(0.056), Some(0.141), None));
    let run = only_run(FORK_URLS);
    assert_eq!((run.requests.ok, run.plan.connections), (Some(794), Some(8)));
    assert_eq!(run.latency_ms.p99, Some(0.157));
}

#[test]
fn a_command_gives_its_level_and_the_flags_that_shape_its_requests() {
    let ab = AB.split_once('\n').unwrap().1.split("$ ab").next().unwrap();
    for (command, report, flags, connections, rate) in [
        ("$ wrk -t2 -d5s --latency http://h/ | tee log", FORK, "", 100, None),
        (
            "➜ ~ taskset -c 1 ./wrk http://h/ -R2k -s./a.lua -- 16",
            FORK,
            "-s a.lua 16",
            100,
            Some(2e3),
        ),
        (
            "wrk --script=a.lua \\\n  -H 'Accept: x' http://h/",
            FORK,
            "-H 'Accept: <1>' -s a.lua",
            100,
            None,
        ),
        ("# ab -kc 4 -n 400 -p a.json http://h/", ab, "-k -p a.json", 4, None),
        ("% hey -z 5s -c 4 -q 50 -h2 -m PUT http://h/", HEY, "-h2 -m PUT", 4, Some(200.0)),
        ("$ oha -c 8 -q 300 --no-tui -j http://h/", OHA, "", 8, Some(300.0)),
        ("$ k6 run -u 4 load.js", K6[0], "load.js", 4, None),
        (
            "echo 'POST http://h/' | vegeta attack -rate=0 -max-workers=9 | vegeta report",
            VEGETA[0],
            "POST",
            9,
            None,
        ),
    ] {
        let plan = only_run(&format!("{command}\n{report}")).plan;
        let found = (plan.request_flags.as_deref(), plan.connections, plan.rate);
        assert_eq!(found, (Some(flags), Some(connections), rate), "{command}");
    }
}

#[test]
fn secrets_in_commands_keep_runs_apart_and_are_not_kept() {
    let with = |secret| {
        format!(
            "$ hey -H 'Authorization: {secret}' -a ann:{secret} -d {secret} http://h/?token={secret}\n{HEY}"
        )
    };
    let log = ["hunter2", "swordfish", "hunter2"].map(with).concat();
    let flags: Vec<_> = runs(&log).into_iter().map(|run| run.plan.request_flags).collect();
    assert!(flags[0] != flags[1] && flags[0] == flags[2], "{flags:?}");
    let study = compare(&[&log]);
    let shown = format!("{}{}{}", study.exits(0).json, study.stdout, study.stderr);
    assert!(!shown.contains("hunter2") && !shown.contains("swordfish"), "{shown}");
}

#[test]
fn a_trimmed_report_leaves_the_rest_and_a_note() {
    let before = |report: &'static str, end| report.split_once(end).unwrap().0;
    for (trimmed, note) in [
        (before(FORK, "Requests/sec"), "the wrk report at line 26"),
        ("Requests/sec: 5000.00\n", "the wrk report at line 26"),
        ("Requests per second: 5000.00 [#/sec] (mean)\n", "the ab report at line 26"),
        (before(HEY, "  [503]"), "the hey report at line 28"),
        (before(VEGETA[0], "503:"), "the vegeta report at line 26"),
        (&OHA[..200], "cut short"),
    ] {
        let study = compare(&[&format!("{WRK}{trimmed}")]);
        study.exits(0).says("a.txt: a report is left out").says(note);
        assert_eq!(study.get("runs").as_array().unwrap().len(), 2);
    }
    compare(&[&format!("{}\n{OHA}", &OHA[..200])])
        .exits(0)
        .says("not valid")
        .is("runs.0.tool", "oha");
}

#[test]
fn utf16_from_powershell_is_read() {
    let folder = Folder::new();
    let units = || "\u{feff}".encode_utf16().chain(VEGETA[0].encode_utf16());
    let little: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = units().flat_map(u16::to_be_bytes).collect();
    for bytes in [little, big] {
        let study = saved_json(throng("compare").arg(folder.write("report.txt", bytes)));
        study.has(&[("runs.0.requests.ok", 174)]).within("runs.0.latency_ms.p50", 0.235..0.236);
    }
}

#[test]
fn hey_counts_only_ok_requests() {
    let run = only_run(HEY);
    assert_eq!(
        (run.tool, run.requests.ok, run.requests.completed),
        (Tool::Hey, Some(168), Some(200))
    );
    assert_eq!((run.latency_ms.p99, run.latency_ms.p99_9), (Some(1.0), None));
    let run = only_run(HEY_FAILED);
    assert_eq!((run.ok_per_sec, run.requests.failed), (Some(0.0), Some(8)));
}

/// The fixture's figures are changed to those of four million replies.
#[test]
fn hey_lists_only_its_first_million_replies() {
    let changes = [
        ("0.0079", "100.0000"),
        ("25335.3450", "40000"),
        ("168 r", "750000 r"),
        ("32 r", "250000 r"),
    ];
    let run =
        only_run(&changes.iter().fold(HEY.to_owned(), |text, (from, to)| text.replace(from, to)));
    assert_eq!((run.ok_per_sec, run.latency_ms.mean), (Some(30_000.0), Some(0.025)));
}

/// oha adds these lines to hey's layout.
#[test]
fn ohas_text_is_not_taken_for_heys() {
    let text = HEY.replace("Summary:", "Summary:\n  Success rate:\t100.00%")
        + "Error distribution:\n  [4] aborted due to deadline\n";
    let run = only_run(&text);
    assert_eq!(
        (run.tool, run.requests.failed, run.requests.unfinished),
        (Tool::Oha, Some(0), Some(4))
    );
}

#[test]
fn vegetas_text_and_json_give_the_same_run() {
    for report in VEGETA {
        let study = compare(&[report]);
        study
            .has(&[("runs.0.requests.ok", 174), ("points.0.errors", 26)])
            .is("points.0.rate", 200.0);
        study
            .within("runs.0.ok_per_sec", 174.765..174.775)
            .within("runs.0.latency_ms.p99", 0.928..0.929);
    }
    let run = only_run(
        &VEGETA[0].replace("200:174  503:26", "0:26  200:174").replace("1.054ms", "1m2.5s"),
    );
    assert_eq!((run.requests.failed, run.latency_ms.max), (Some(26), Some(62_500.0)));
}

#[test]
fn reports_of_different_tools_in_one_file_stay_apart() {
    let reports =
        [HEY, SHB[0], SHB[0], FORK, VEGETA[0], HEY_FAILED, HEY, AB, VEGETA[0], VEGETA[0], WRK];
    assert_eq!(runs(&reports.concat()), reports.map(runs).concat());
}

#[test]
fn a_log_of_runs_with_and_without_a_script_gives_two_rows() {
    let study = compare(&[WRK_SCRIPT]);
    assert_eq!(study.exits(0).get("points").as_array().unwrap().len(), 2);
    study.has(&[("points.0.runs", 2), ("points.1.runs", 2)]).is("points.1.case", "-s post.lua");
}

#[test]
fn shbs_error_replies_are_not_ok() {
    for (report, ok, failed) in [(SHB[0], 314, 41), (SHB[1], 326, 22)] {
        let run = only_run(report);
        assert_eq!(
            (run.tool, run.requests.ok, run.requests.failed),
            (Tool::Shb, Some(ok), Some(failed))
        );
        assert_eq!((run.plan.connections, run.requests.ended()), (Some(4), Some(400)));
        assert!(run.latency_ms.p50 > run.latency_ms.min && run.latency_ms.p99_9.is_some());
        let ok_share = ok as f64 / (400 - failed) as f64;
        assert!((run.ok_per_sec.unwrap() / run.requests_per_sec.unwrap() - ok_share).abs() < 1e-6);
    }
}

#[test]
fn abs_pages_are_ok_although_its_first_reply_was_an_error() {
    let changes = [
        ("91\n   (", "309\n   ("),
        ("Length: 91", "Length: 309"),
        (" 6 bytes", " 157 bytes"),
        ("16141", "168787"),
    ];
    let text = changes.iter().fold(AB.to_owned(), |text, (from, to)| text.replace(from, to));
    assert_eq!(runs(&text)[0].requests.ok, Some(309));
}
