//! `--dry-run`, `--details`, and scenarios in the other commands.

use crate::api::Api;
use crate::users::EXAMPLE;
use crate::*;

#[test]
fn a_dry_run_plays_each_step_once_and_shows_no_secret() {
    let script = Script::new(
        r#"
        data.d.file = "d.csv"
        [[step]]
        once = true
        path = "/login/{{ env.KEY }}?pw=hunter2-literal&mail={{ d.mail }}"
        headers = { User-Agent = "{{ env.KEY }}" }
        json = { password = "{{ d.password }}" }
        extract = { t.json = "/token", id.json = "/id", all.json = "", next.header = "Location" }
        [[step]]
        weight = 1000
        path = "/docs/{{ id }}"
        headers = { Authorization = "Bearer {{ t }}" }
        think = "1h"
        [[step]]
        path = "/rare/{{ t }}"
        "#,
    )
    .with("d.csv", "mail,password\nada,hunter2-column\n");
    let server = Server::always(Response::new(
        200,
        &["Set-Cookie: s=hunter2-cookie", "Location: /to/hunter2-token#access_token=hunter2-hash"],
        r#"{"token": "hunter2-token", "id": 42, "refresh": "hunter2-body"}"#,
    ));
    let [dry, load] = ["--dry-run -c 50", "-c 1 -n 2 --details"]
        .map(|flags| script.on(&server, flags).env("KEY", "hunter2 env"));
    let dry = dry.run();
    dry.exits(0).prints("mail=ada").prints("GET /docs/42").prints("/rare/REDACTED");
    assert_eq!(server.seen().requests.len(), 3);
    for run in [dry, load.clone().run(), load.json()] {
        assert!(
            !run.exits(0).stdout.contains("hunter2") && !run.stderr.contains("hunter2"),
            "{run}"
        );
    }
}

#[test]
fn a_dry_run_stops_at_the_first_failure() {
    let server = Server::always(Response::status(401));
    let run = throng("--dry-run --scenario").args([EXAMPLE, &server.url()]).run();
    run.exits(3).prints("401");
    assert_eq!(paths(&server.seen()), ["/login"]);
}

#[test]
fn a_dry_run_shows_why_a_reply_failed_and_no_secret_that_it_echoes() {
    let script = Script::new(
        "[[step]]\npath='/{{ env.KEY }}'\nheaders.X-Own='hunter2-own'\n\
         form={ pwd='hunter2 &form', note='hunter2-note' }",
    );
    let server = Server::start(|request| {
        let echo = format!("{}{}", request.head, String::from_utf8_lossy(&request.body));
        let body =
            serde_json::json!({ "why": "no \u{1b}stock", "echo": echo, "jwt": "hunter2-new" });
        Response::new(422, &["Retry-After: 7", "X-Saw: ann hunter2-url"], body.to_string() + "\x1b")
    });
    let url = format!("http://ann:hunter2-url@{}", server.address());
    let run = script.played_by(throng("--dry-run").arg(url)).env("KEY", "hunter2/env").run();
    run.exits(3).prints(r#""why":"no \u001bstock""#).prints("Retry-After: 7");
    assert!(!["hunter2", "YW5u", "\x1b"].iter().any(|text| run.stdout.contains(text)), "{run}");
}

#[test]
fn details_have_a_row_for_each_step() {
    let server = Api::default().over_http1(ServerOptions::default());
    let run = throng("-c 1 -n 5 --details --scenario").args([EXAMPLE, &server.url()]).run();
    for row in [["login", "1"], ["write", "2"], ["read", "2"]] {
        let is_row = |line: &str| line.split('|').map(str::trim).take(2).eq(row);
        assert!(run.exits(0).stdout.lines().any(is_row), "{run}");
    }
}

#[test]
fn a_sweep_a_study_and_a_search_play_a_scenario() {
    let script = Script::new("[[step]]\nname='a'\npath='/a'\n[[step]]\nname='b'\npath='/b'");
    let server = Server::always(Response::ok());
    let study = format!(
        "connections=[2]\n[[target]]\nname='t'\nurl='{}'\n[[case]]\nname='c'\nscenario='s.toml'",
        server.url()
    );
    let study = script.folder.write("study.toml", study);
    for command in [
        script.on(&server, "sweep -c 2 -n 20 --repeats 1 --warmup 0"),
        throng("sweep -n 20 --repeats 1 --warmup 0 --study").arg(study),
        script.on(&server, "search -c 2 -d 300ms --warmup 0 -R 20..40 --require b.errors=0"),
    ] {
        let run = command.json();
        run.within("runs.0.steps.a.requests.ok", 1.0..).within("runs.0.steps.b.requests.ok", 1.0..);
    }
}

#[test]
fn a_list_of_whole_urls_needs_no_url_argument() {
    let (folder, server) = (Folder::new(), Server::always(Response::ok()));
    let list = folder.write("list", format!("{}a\n/b\n", server.url()));
    throng("-c 1 -n 2 --urls").arg(list).json().all_ok(2);
    assert_eq!(paths(&server.seen()), ["/a", "/b"]);
    throng("--urls").arg(folder.write("paths", "/a\n")).run().refuses("URL");
}
