//! The forms that getopt_long gives wrk and wrk2.

use crate::support::*;
use crate::{Script, hello};

#[test]
fn every_spelling_makes_the_same_plan() {
    let server = hello();
    for line in [
        "-t 3 -c 6 -d 120 -T 5 -R 1000 URL",
        "-t3 -c6 -d2m -T5s -R1k URL",
        "-Lt3 -BULc6 -d2M -T5S -R1K URL",
        "URL -t3 -c6 -d0120 -T5 -R1000",
        "-t3 -c6 URL -d120s --timeout 5 --rate 1000",
        "-t3 -c6 -d120 -T5 -R1000 -- URL",
        "--threads=3 --connections=6 --duration=2m --timeout=5s --rate=1000 --latency URL",
        "--th 3 --conn 6 --dur=2m --time 5 --ra 1000 --lat --u_lat --batch URL",
        "--thr 3 --c 6 --d 2m --ti 5 --r 1000 --l --u --b URL",
        "-t1 -c1k -d1h -T1 -R5 -L -t3 -c6 -L URL -d2m --timeout 5 -R 1000",
        "-D exp -t 3 -c 6 -d 120 -T 5 -L URL -R 1000",
    ] {
        let run = throng(&format!("-n 6 --json {}", line.replace("URL", &server.url()))).run();
        run.all_ok(6).has(&[("plan.threads", 3), ("plan.connections", 6)]);
        run.is("plan.duration_s", 120.0).is("plan.timeout_s", 5.0).is("plan.rate", 1000.0);
        run.is("plan.arrivals", if line.contains("exp") { "poisson" } else { "even" });
    }
}

#[test]
fn headers_add_up_and_the_last_script_wins() {
    let (server, script) = (hello(), Script::new("wrk.method = 'PUT'"));
    let headers = ["-HA: 1", "--header=B: 2", "--hea", "C:3", "-H", "A: 4"];
    let command = throng("-n1 -s missing.lua").args(headers).arg(server.url());
    command.arg(format!("-s{}", script.path())).json().all_ok(1);
    let request = &server.seen().requests[0];
    assert_eq!(request.method(), "PUT");
    assert_eq!(["A", "B", "C"].map(|name| request.headers(name)), [["4"], ["2"], ["3"]]);
}

#[test]
fn words_after_the_url_go_to_the_script() {
    let server = hello();
    let script = Script::new("function init(args) print(table.concat(args, '|', 0)) end");
    for (line, args) in [
        ("URL", "URL"),
        ("URL demo -c1 report", "URL|demo|report"),
        ("URL -- -c 5 -h2 --", "URL|-c|5|-h2|--"),
        ("-- URL --depth 16", "URL|--depth|16"),
    ] {
        let line = format!("-n1 -t1 --scr {} {line}", script.path());
        let run = throng(&line.replace("URL", &server.url())).run();
        assert_eq!(run.exits(0).stdout.lines().next(), Some(&*args.replace("URL", &server.url())));
    }
}

#[test]
fn the_version_is_printed_and_a_run_goes_on() {
    let version = concat!("throng ", env!("CARGO_PKG_VERSION"), "\n");
    for flag in ["-v", "--version", "--ver", "-V"] {
        assert_eq!(throng(flag).run().exits(0).stdout, version);
        let server = hello();
        let run = throng(flag).args(["-n3", &server.url()]).run();
        assert!(run.exits(0).stdout.starts_with(&format!("{version}Running")), "{run}");
        assert_eq!(server.seen().requests.len(), 3);
    }
}

#[test]
fn another_tools_flag_is_answered_with_ours() {
    let server = hello();
    for (flags, ours) in [
        ("-z 10s", "use -d"),
        ("-z10s", "use -d"),
        ("-q 100", "use -R"),
        ("-p body.json", "--body-file"),
        ("-A ann:hunter2", "user:password@"),
        ("-C id=hunter2", "Cookie"),
        ("-h2", "--http2"),
        ("--disable-keepalive", "--no-keepalive"),
        ("--output-format=json", "--json"),
        ("-d password=hunter2", "--body"),
        ("-T application/json", "Content-Type"),
        ("-D body.json", "--body-file"),
        ("--conections 5", "did you mean --connections?"),
        ("--no-color", "see --help"),
        ("--t 3", "see --help"),
    ] {
        let run = throng(flags).args(["-n1", &server.url()]).run();
        assert!(!run.refuses(ours).stderr.contains("hunter2"), "{run}");
    }
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn abs_usual_line_runs_unchanged() {
    let server = hello();
    throng("-k -c 4 -n 40").arg(server.url()).json().all_ok(40);
    assert_eq!(server.seen().connections, 4);
}
