//! `expect`, `extract`, and requirements on a step.

use crate::*;

const BODY: &str =
    r#"{"id": 7, "n": 1.0, "a/b": [{"t": "x\u00e9\"y"}], "ok": true, "o": {"k": [1]}}"#;

fn server() -> Server {
    Server::always(Response::new(200, &["Location: http://app.example/docs/7?v=1"], BODY))
}

#[test]
fn each_check_passes_or_is_counted_under_its_cause() {
    for (line, cause) in [
        ("expect.status = [200, 204]", None),
        ("expect.status = 201", Some("status")),
        ("expect.body_contains = '\"id\": {{ id }}'", None),
        ("expect.body_contains = 'ID'", Some("body_text")),
        ("expect.body_lacks = 'error'", None),
        ("expect.body_lacks = ': {{ id }},'", Some("forbidden_text")),
        ("extract.x = { cookie = 'none' }", Some("nothing_to_extract")),
        ("expect.json = { '/n' = 1, '/ok' = true, '/o' = { k = [1] } }", None),
        ("expect.json = { '/a~1b/0/t' = 'xé\"y', '/id' = '{{ id }}' }", None),
        ("expect.json = { '/id' = '7' }", Some("json_value")),
        ("expect.json = { '/n' = '{{ id }}' }", Some("json_value")),
        ("expect.json = { '/none' = 1 }", Some("json_value")),
        ("extract.x = { json = '/none' }", Some("nothing_to_extract")),
        ("extract.x = { header = 'ETag' }", Some("nothing_to_extract")),
        ("extract.x = { regex = 'z+' }", Some("nothing_to_extract")),
    ] {
        let script = Script::new(&format!("vars.id = 7\n[[step]]\nname='s'\npath='/'\n{line}"));
        let run = script.on(&server(), "-c 1 -n 2").json();
        match cause {
            None => run.all_ok(2),
            Some(cause) => run.exits(3).has(&[(&format!("steps.s.not_ok.{cause}"), 2)]),
        };
    }
}

#[test]
fn an_expected_error_status_is_ok() {
    let script = Script::new("[[step]]\npath='/'\nexpect.status=404");
    let run = script.on(&Server::always(Response::status(404)), "-c 1 -n 3").json();
    assert!(!run.all_ok(3).warnings().contains(&"error_responses"));
}

#[test]
fn values_are_extracted_by_pointer_header_and_pattern() {
    let script = Script::new(
        r#"
        [[step]]
        path = "/"
        extract.text = { json = "/a~1b/0/t" }
        extract.link = { header = "location" }
        extract.id = { regex = '"id": (\d+)' }
        [[step]]
        path = "/{{ id }}/{{ text }}"
        [[step]]
        path = "{{ link | path }}"
        "#,
    );
    on_every_path(|path| {
        let server = server();
        script.played_by(path.throng("-c 1 -n 3").arg(server.url() + "api/")).json().all_ok(3);
        assert_eq!(paths(&server.seen()), ["/api/", "/api/7/x%C3%A9%22y", "/docs/7?v=1"]);
    });
}

#[test]
fn a_step_that_fails_sets_none_of_its_variables() {
    let script = Script::new(
        r#"
        vars.id = "old"
        [[step]]
        path = "/{{ id }}"
        extract.id = { json = "/id" }
        extract.missing = { json = "/missing" }
        "#,
    );
    let server = server();
    script.on(&server, "-c 1 -n 2").json().exits(3);
    assert_eq!(paths(&server.seen()), ["/old", "/old"]);
}

#[test]
fn only_a_body_that_is_read_has_a_limit() {
    let script = Script::new(
        r#"
        [[step]]
        name = "unread"
        path = "/over"
        extract.length = { header = "Content-Length" }
        [[step]]
        name = "fits"
        path = "/at"
        expect.body_contains = "x"
        [[step]]
        name = "over"
        path = "/over"
        expect.body_contains = "x"
        "#,
    );
    let [at, over] = [0, 1].map(|extra| Response::new(200, &[], vec![b'x'; (64 << 20) + extra]));
    let server = Server::start(move |r| if r.path() == "/at" { &at } else { &over }.clone());
    for client in ["auto", "hyper"] {
        script.on(&server, &format!("-c 1 -n 3 --client {client}")).json().has(&[
            ("steps.unread.requests.ok", 1),
            ("steps.fits.requests.ok", 1),
            ("steps.over.errors.causes.body_too_large", 1),
        ]);
    }
}

#[test]
fn a_requirement_judges_its_own_step() {
    let script =
        Script::new("[[step]]\nname='fast'\npath='/'\n[[step]]\nname='slow'\npath='/slow'");
    let server = Server::start(|request| match request.path() {
        "/slow" => Response::status(500).after(ms(60)),
        _ => Response::ok(),
    });
    for (requirement, code) in
        [("slow.p99<50ms", 3), ("slow.p1>50ms", 0), ("fast.errors=0", 0), ("slow.errors<1%", 3)]
    {
        let command = script.on(&server, "-c 1 -n 4 --require errors<=50%");
        command.args(["--require", requirement]).json().exits(code);
    }
    // Without a limit on all errors, each step that needs one gets it.
    for requirement in ["slow.p1>50ms", "fast.errors=0"] {
        let run = script.on(&server, "-c 1 -n 4").args(["--require", requirement]).json();
        run.exits(3).says("FAIL: slow.errors<1% (implied");
    }
    script
        .on(&server, "--require raed.p99<1s")
        .run()
        .refuses("unknown step raed")
        .says("fast, slow");
}

#[test]
fn the_summary_tells_failed_checks_from_error_statuses() {
    let script = Script::new("[[step]]\npath='/'\nexpect={ status=200, body_contains='title' }");
    let server = Server::start(|request| Response::status([200, 200, 201, 500][request.number]));
    script.on(&server, "-c 1 -n 4").run().prints(
        "  Non-2xx or 3xx responses: 1\n  \
         Failed checks: 3 (wrong status: 1; expected text not in the body: 2)\n",
    );
    let run = script.on(&Server::always(Response::ok()), "-c 1 -n 4").run();
    assert!(!run.prints("Failed checks: 4").stdout.contains("Non-2xx"), "{run}");
}
