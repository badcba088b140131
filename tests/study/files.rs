//! Study files.

use crate::support::{Folder, Response, Server};
use crate::throng;

const TARGET: &str = "[[target]]\nname = \"a\"\nurl = \"127.0.0.1:1\"\n";

#[test]
fn cases_send_their_own_requests_and_no_secret_is_shown() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    folder.write("body.json", "hunter2-body");
    let study = format!(
        r#"requests = 5
warmup = 0
repeats = 2
[[target]]
name = "api"
url = "http://ann:hunter2@{}/v1/?token=hunter2"
headers = {{ X-Key = "hunter2" }}
reset = "SECRET=hunter2 echo >> resets"
[[case]]
name = "add"
path = "/add"
body_file = "body.json"
[[case]]
name = "read\u001b[2J"
path = "read?id=1"
"#,
        server.address()
    );
    let command = throng("sweep -c 1 --study").arg(folder.write("study.toml", study));
    let run = command.clone().arg("-o").arg(folder.path("out.json")).run();
    run.exits(0).prints("Case: add").prints("Case: read\\u{1b}[2J");
    assert_eq!(folder.read("resets").len(), 4);
    let seen = server.seen().requests;
    let posts: Vec<_> = seen.iter().filter(|request| request.method() == "POST").collect();
    assert_eq!((posts.len(), posts[0].path()), (10, "/v1/add?token=hunter2"));
    assert_eq!(
        (&posts[0].body[..], posts[0].header("x-key")),
        (&b"hunter2-body"[..], Some("hunter2"))
    );
    assert!(seen.iter().any(|request| request.path() == "/v1/read?id=1&token=hunter2"));

    let plan = command.clone().arg("--dry-run");
    for shown in [
        run.stdout,
        run.stderr,
        folder.read("out.json"),
        plan.clone().run().stdout,
        plan.json().stdout,
    ] {
        assert!(!shown.contains("hunter2"), "{shown}");
    }
    command.arg("-o").arg(folder.path("body.json")).run().refuses("also an input");
}

#[test]
fn a_mistake_names_its_line_before_anything_starts() {
    let folder = Folder::new();
    folder.write("typo.lua", "\nfunction request( return");
    for (rest, line, message) in [
        ("prize = 3", 5, "unknown key `prize`"),
        (TARGET, 6, "duplicate target a"),
        ("price = -1", 5, "price"),
        ("reset = \"./missing.sh now\"", 5, "no file ./missing.sh"),
        ("headers = \"Authorization: hunter2\"", 5, "expected a map"),
        ("headers = { A = 4242 }", 5, "expected a string"),
        ("reset = \"hunter2", 5, "string"),
        ("[[case]]\nname = \"c\"\nscript = \"missing.lua\"", 7, "no file missing.lua"),
        ("[[case]]\nname = \"c\"\npath = \"/a b\"", 7, "space"),
        ("[[case]]\nname = \"c\"\nscript = \"typo.lua\"", 7, "typo.lua:2: "),
        ("[[case]]\npath = \"/\"", 5, "missing key `name`"),
    ] {
        let file =
            folder.write("study.toml", format!("{TARGET}start = \"touch started\"\n{rest}\n"));
        let refused = throng("sweep --study").arg(file).run();
        refused.refuses(&format!("study.toml:{line}: ")).says(message);
        assert!(
            !refused.stderr.contains("hunter2") && !refused.stderr.contains("`4242`"),
            "{refused}"
        );
    }
    for setting in ["connections = [1, 0]", "duration = \"soon\"", "repeats = 0", "rate = []"] {
        let file = folder.write("study.toml", format!("\n{setting}\n{TARGET}"));
        throng("sweep --study").arg(file).run().refuses("study.toml:2: ");
    }
    assert_eq!(folder.names(), ["study.toml", "typo.lua"]);
}

#[test]
fn a_file_from_windows_or_a_web_page_gives_the_same_plan_and_flags_override_it() {
    let folder = Folder::new();
    let clean = format!("connections = [5, \"1k\"]\nduration = \"2s\"\n{TARGET}");
    let messy = clean
        .replace('\n', "\r\n\r\n")
        .replace(' ', "\u{a0}")
        .replace("target", "Target")
        .replace("url", "URL");
    let plan = |flags: &str, text: &str| {
        throng(&format!("sweep --dry-run {flags} --study")).arg(folder.write("s.toml", text)).json()
    };
    let expected = plan("", &clean);
    expected.exits(0).has(&[("runs", 6), ("levels.1.connections", 1000)]).is("length_s", 14.4);
    assert_eq!(plan("", &format!("\u{feff}{messy}")).stdout, expected.stdout);
    plan("-c 7 -d 1s --warmup 0", &clean).has(&[("runs", 3)]).is("length_s", 3.0);
}

#[test]
fn the_documented_file_fits_the_schema_and_is_read() {
    let example = include_str!("../../docs/study-file.md").split("```toml\n").nth(1).unwrap();
    let example = example.split("```").next().unwrap();
    let schema = serde_json::from_str(include_str!("../../docs/study.schema.json")).unwrap();
    assert!(jsonschema::is_valid(&schema, &toml::from_str(example).unwrap()));
    let folder = Folder::new();
    folder.write("serve-fpm.sh", "");
    folder.write("restore.sh", "");
    throng("sweep --dry-run --study")
        .arg(folder.write("s.toml", example))
        .run()
        .exits(0)
        .prints("36 runs");
}

#[test]
fn a_case_can_be_a_scenario() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    folder.write("visit.toml", "[[step]]\nname = 'list'\npath = '/list'\n");
    let study = format!(
        "[[target]]\nname = 'a'\nurl = '{}'\n[[case]]\nname = 'visit'\nscenario = 'visit.toml'",
        server.url()
    );
    let run =
        throng("sweep -c 2 -n 6 --warmup 0 --repeats 2 --study").arg(folder.write("s.toml", study));
    run.json().exits(0).has(&[("runs.1.steps.list.requests.ok", 6)]);
    assert_eq!(
        server.seen().requests.iter().filter(|request| request.path() == "/list").count(),
        12
    );
}

#[test]
fn a_slower_target_at_the_same_url_is_not_taken_for_unsettled() {
    let server = Server::start(|request| match request.header("x-slow") {
        Some(_) => Response::ok().after(crate::support::ms(150)),
        None => Response::ok(),
    });
    let (url, folder) = (server.url(), Folder::new());
    let study = format!(
        "[[target]]\nname = 'a'\nurl = '{url}'\n[[target]]\nname = 'b'\nurl = '{url}'\nheaders.X-Slow = '1'"
    );
    let run = throng("sweep -c 1 -n 1 --warmup 0 --repeats 2 --study");
    let run = run.arg(folder.write("s.toml", study)).run();
    assert!(!run.exits(0).stderr.contains("unsettled"), "{run}");
}

#[test]
fn an_error_in_mid_sweep_says_where_the_runs_are_and_none_is_dropped_in_silence() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let study = format!(
        "[[target]]\nname = 'a'\nurl = '{0}'\n[[target]]\nname = 'b'\nurl = '{0}'\nreset = 'test -e fixed'",
        server.url()
    );
    let command = throng("sweep -c 1 -n 3 --warmup 0 --repeats 1 --study")
        .arg(folder.write("s.toml", study))
        .env("XDG_STATE_HOME", &folder.path(""));
    command.clone().run().exits(1).says("saved up to run 1").says("its reset command failed");
    command.clone().run().says("stopped earlier after run 1");
    folder.write("fixed", "");
    let resumed = command.arg("--resume").json();
    resumed.exits(0).has(&[("points.0.runs", 1), ("points.1.runs", 1)]);
    assert!(!resumed.stderr.contains("note:"), "{resumed}");
}

#[test]
fn a_case_can_be_a_script() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    folder.write("s.lua", "\u{feff}#!/usr/bin/env wrk\nrequire 'ffi'\nwrk.path = '/scripted'");
    let study = format!(
        "[[target]]\nname = 'a'\nurl = '{}'\n[[case]]\nname = 'c'\nscript = 's.lua'",
        server.url()
    );
    let run = throng("sweep -c 1 -n 4 --warmup 0 --repeats 1 --study");
    run.arg(folder.write("s.toml", study)).run().exits(0);
    assert_eq!(server.seen().requests.iter().filter(|sent| sent.path() == "/scripted").count(), 4);
}
