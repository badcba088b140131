//! `--debug`, `--samples`, `--log-requests` and `--abort-on-fail`.

use std::fs::read_to_string;
use std::time::Duration;

use crate::support::*;

/// It echoes the request's credentials, as careless error pages do.
fn careless(request: &Request) -> Response {
    let (token, body) = (request.header("authorization"), String::from_utf8_lossy(&request.body));
    let text = format!(
        r#"{{"detail": "pool exhausted", "seen": {token:?}, "api_key": "k-12", "in": {body:?}}}"#
    );
    Response::new(500, &["Set-Cookie: sid=abc123; Path=/", "X-Node: web-3"], text)
}

fn with_secrets(command: Command) -> Command {
    command.args(["-H", "Authorization: Bearer opensesame", "--body", "card=41112222"])
}

fn assert_explains_without_secrets(text: &str) {
    for shown in ["POST /", "< 500", "pool exhausted", "web-3", "NOT OK"] {
        assert!(text.contains(shown), "{shown} is not in {text}");
    }
    for secret in ["opensesame", "41112222", "abc123", "k-12"] {
        assert!(!text.contains(secret), "{secret} is in {text}");
    }
}

#[test]
fn debug_sends_one_request_and_shows_its_whole_reply() {
    let server = Server::always(Response::new(200, &[], "a line\n".repeat(5000) + "the end"));
    let run = throng("--debug -c 50 -d 30s --pipeline 4").arg(server.url()).run();
    run.exits(0).prints("> GET /").prints("< 200").prints("the end").prints("first byte");
    assert_eq!(server.seen().requests.len(), 1);

    let server = Server::start(careless);
    let run = with_secrets(throng("--debug")).arg(server.url()).run();
    assert_explains_without_secrets(&run.exits(3).stdout);
}

#[test]
fn samples_hold_a_failure_that_happened_once_and_the_slowest_request() {
    on_every_path(|path| {
        let server = Server::start(|request| match request.number {
            7 => careless(request),
            9 => Response::nothing().then_reset(),
            11 => Response::status(201).after(Duration::from_millis(300)),
            20.. => Response::status(404),
            _ => Response::ok(),
        });
        let folder = Folder::new();
        let file = folder.path("samples.txt");
        let run = with_secrets(path.throng("-c 1 -n 40")).args(["--samples", &file, &server.url()]);
        run.json().warns("error_responses").says("--samples");
        let text = read_to_string(file).unwrap();
        assert_explains_without_secrets(&text);
        assert_eq!((text.matches("< 404").count(), text.matches("  FAILED: ").count()), (3, 1));
        let slowest = Vec::from_iter(text.split_once("SLOWEST\n").unwrap().1.lines());
        assert!(slowest.len() == 10 && slowest.iter().any(|line| line.ends_with("POST / (201)")));
    });
}

#[test]
fn samples_mask_what_a_scenario_puts_in_a_path() {
    let server = Server::start(|request| Response::new(404, &[], format!("no {}", request.path())));
    let folder = Folder::new();
    let scenario = folder.write("s.toml", "[[step]]\nname = 'read'\npath = '/u/{{ env.WHO }}'");
    let (file, url) = (folder.path("samples.txt"), server.url());
    let command = throng("-n 2").args(["--scenario", &scenario, "--samples", &file, &url]);
    command.env("WHO", "swordfish").run().exits(3);
    let text = read_to_string(file).unwrap();
    assert!(text.contains("step read") && text.contains("no /u/") && !text.contains("swordfish"));
}

#[test]
fn samples_mask_the_secrets_of_users_who_have_no_sample() {
    let passwords = Vec::from_iter((10..50).map(|user| format!("horse-{user}")));
    let dump = passwords.join(" ");
    let server = Server::start(move |request| match request.number {
        0 => Response::new(500, &[], format!("signed in: {dump}")),
        _ => Response::ok(),
    });
    let folder = Folder::new();
    folder.write("users.csv", format!("password\n{}", passwords.join("\n")));
    let steps =
        "data.users.file = 'users.csv'\n[[step]]\npath = '/'\nbody = '{{ users.password }}'";
    let (scenario, file) = (folder.write("s.toml", steps), folder.path("samples.txt"));
    throng("-c 40 -n 40 --scenario").args([&scenario, "--samples", &file, &server.url()]).run();
    let text = read_to_string(file).unwrap();
    assert!(text.contains("signed in: REDACTED") && !text.contains("horse"), "{text}");
}

#[cfg(target_os = "linux")]
#[test]
fn samples_do_not_hold_on_to_large_uploads() {
    // Each status is another kind of failure, and so another sample.
    let server = Server::start(|request| match request.number {
        number @ ..20 => Response::status(400 + number as u16),
        _ => Response::nothing().then_hang(),
    });
    let folder = Folder::new();
    folder.write("upload", "a line\n".repeat(1 << 20));
    let scenario = folder.write("s.toml", "[[step]]\npath = '/'\nbody_file = 'upload'");
    let (file, url) = (folder.path("samples.txt"), server.url());
    let running =
        throng("-c 1 -d 1h --scenario").args([&scenario, "--samples", &file, &url]).spawn();
    server.await_requests(21);
    let peak_kib = Footprint::of(running.pid()).peak_kib;
    running.signal(rustix::process::Signal::INT);
    running.wait().exits(130);
    assert!(peak_kib < 120_000, "{peak_kib} KiB");
    assert_eq!(read_to_string(file).unwrap().matches("> body of 7340032 bytes").count(), 20);
}

#[test]
fn a_pipe_that_nobody_reads_yet_neither_stops_the_load_nor_loses_rows() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let pipe = folder.path("pipe");
    program("mkfifo").arg(&pipe).run().exits(0);
    let running = throng("-n 5000 --log-requests").args([&pipe, &server.url()]).spawn();
    server.await_requests(5000);
    assert_eq!(read_to_string(pipe).unwrap().lines().count(), 5001);
    running.wait().exits(0);
}

#[test]
fn the_log_has_a_row_for_each_started_request() {
    on_every_path(|path| {
        let server = Server::start(|request| match request.number % 4 {
            0 => Response::new(200, &[], noise(300_000)),
            1 => Response::chunked(&noise(1000), 300),
            2 => Response::new(503, &[], noise(100_000)),
            _ => Response::nothing().then_close(),
        });
        let folder = Folder::new();
        let file = folder.path("log.csv");
        path.throng("-c 1 -n 8 --log-requests").args([&file, &server.url()]).json();
        let text = read_to_string(file).unwrap();
        let rows = Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split(','))));
        assert_eq!(rows[0].join(","), "start_s,latency_ms,ttfb_ms,status,error,bytes,step");
        let outcomes = Vec::from_iter(rows[1..].iter().map(|row| row[3..].join(",")));
        let turn = ["200,,300000,", "200,,1000,", "503,status,100000,", ",closed,0,"];
        assert_eq!(outcomes, [turn, turn].concat());
        let number = |row: usize, column: usize| rows[row][column].parse::<f64>().unwrap();
        assert!(
            number(1, 2) <= number(1, 1) && number(1, 0) < number(2, 0) && rows[4][2].is_empty()
        );
    });
}

#[test]
fn the_log_leaves_out_the_warmup_and_keeps_what_is_unfinished() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let file = folder.path("log.csv");
    let command = throng("-c 8 --pipeline 4 --warmup 100ms -d 300ms --log-requests");
    let run = command.args([&file, &server.url()]).json();
    let text = read_to_string(file).unwrap();
    assert_eq!(text.lines().count() as u64 - 1, run.count("requests.started"));
    assert_eq!(text.matches("unfinished").count() as u64, run.count("requests.unfinished"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_log_that_cannot_be_written_is_an_error_after_the_report() {
    let server = Server::always(Response::ok());
    let run = throng("-n 5 --log-requests /dev/full").arg(server.url()).run();
    run.exits(1).prints("5 requests").says("is not whole");
}

#[test]
fn neither_file_replaces_an_input_or_another_output() {
    let folder = Folder::new();
    let (body, saved) = (folder.write("body", "x"), folder.path("run.csv"));
    throng("127.0.0.1:9")
        .args(["--body-file", &body, "--samples", &body])
        .run()
        .refuses("--samples");
    throng("127.0.0.1:9")
        .args(["-o", &saved, "--log-requests", &saved])
        .run()
        .refuses("two outputs");
    throng("127.0.0.1:9 --log-requests -").run().refuses("give a file");
}

#[test]
fn a_run_is_aborted_once_a_requirement_cannot_hold() {
    let half_failing = || Server::start(|it| Response::status([200, 500][it.number % 2]));
    for flags in ["-d 60s --require errors<10", "-R 200 -d 60s --require errors<0.5%"] {
        let server = half_failing();
        let run = throng(flags).args(["--abort-on-fail", &server.url()]).json();
        run.exits(3).is("aborted", true).is("interrupted", false).within("elapsed_s", ..60.0);
    }
    throng("--abort-on-fail 127.0.0.1:9").run().refuses("add --require");
}

#[test]
fn a_bad_start_that_the_run_can_make_up_for_aborts_nothing() {
    let server = Server::start(|it| Response::status(if it.number < 20 { 500 } else { 200 }));
    let command = throng("-R 50 -n 125 --abort-on-fail --require errors<20% --require p50<10s");
    command.arg(server.url()).json().is("aborted", false).has(&[("requests.ok", 105)]);
}
