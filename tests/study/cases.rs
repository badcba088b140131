//! What a study's rows are made of: settings at each level, load levels, `expect` and steps.

use serde_json::json;

use crate::support::{Folder, Response, Server};
use crate::{saved_json, throng, with_study};

#[test]
fn targets_that_differ_in_their_settings_are_compared() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let text = format!(
        "timeout = '7s'\nthreads = 1\n\
         [[target]]\nname = 't'\nurl = '{}'\nmatrix.depth = [1, 4]\npipeline = '{{{{ depth }}}}'\n\
         [[case]]\nname = 'plain'\n[[case]]\nname = 'own'\ntimeout = '9s'\nmethod = 'PUT'",
        server.url()
    );
    let outcome = with_study(&folder, "sweep -c2 -n40 --warmup 0 --repeats 1", &text);
    let runs = outcome.exits(0).json["runs"].as_array().unwrap().iter().map(|run| &run["plan"]);
    assert_eq!(
        json!(Vec::from_iter(runs.map(|it| [&it["pipeline"], &it["timeout_s"], &it["method"]]))),
        json!([[1, 7.0, "GET"], [4, 7.0, "GET"], [1, 9.0, "PUT"], [4, 9.0, "PUT"]])
    );
    assert!(outcome.figure("points.1.ratio.value") > 0.0);
    assert!(!outcome.stderr.contains("unlike"), "{}", outcome.stderr);
}

#[test]
fn a_case_holds_its_replies_to_expect() {
    let server = Server::start(|request| match request.path() {
        "/gone" => Response::status(404),
        _ => Response::new(200, &[], r#"{"user": "ann", "secret": "hunter22"}"#),
    });
    let folder = Folder::new();
    folder.write("list.txt", "/a\n/gone\n");
    let cases = [
        ("expect.body_contains = 'hunter22'\npipeline = 4", 0),
        ("expect.body_contains = 'bob'", 8),
        ("expect = { json = { '/user' = 'ann' } }\nclient = 'hyper'", 0),
        ("expect.json.'/user' = 'bob'", 8),
        ("path = '/gone'\nexpect.status = 404", 0),
        ("expect.status = [201, 204]", 8),
        ("urls = 'list.txt'\nexpect = { status = [200, 404], body_contains = 'ann' }", 4),
    ];
    let study = |cases: &str| {
        let text = format!("[[target]]\nname = 't'\nurl = '{}'\n{cases}", server.url());
        with_study(&folder, "sweep -c1 -n8 --warmup 0 --repeats 1", &text)
    };
    let tables =
        cases.iter().zip(0..).map(|(case, n)| format!("[[case]]\nname = '{n}'\n{}\n", case.0));
    let outcome = study(&String::from_iter(tables));
    for (place, (keys, errors)) in cases.iter().enumerate() {
        assert_eq!(outcome.count(&format!("points.{place}.errors")), *errors, "{keys}");
    }
    assert!(!outcome.json.to_string().contains("hunter22"));

    folder.write("steps.toml", "[[step]]\npath = '/'");
    for (keys, message) in [
        ("expect = 200", "study.toml:6: expect: give a table"),
        ("expect.status = 'ok'", "study.toml:6: expect: give a status such as 200"),
        ("expect.body = 'a'", "study.toml:6: expect: unknown key `body`"),
        (
            "expect.status = 200\nscenario = 'steps.toml'",
            "study.toml:6: `expect` is for one request",
        ),
    ] {
        study(&format!("[[case]]\nname = 'a'\n{keys}")).refuses(message);
    }
}

#[test]
fn each_rate_runs_at_each_count_of_connections() {
    let server = Server::always(Response::ok());
    let flags = "sweep -c1,2 -R50,500 -n10 --warmup 0 --repeats 1 --price a=10";
    let outcome = saved_json(throng(flags).arg(format!("a={}", server.url())));
    let points = outcome.json["points"].as_array().unwrap();
    assert_eq!(
        json!(Vec::from_iter(points.iter().map(|it| [&it["connections"], &it["rate"]]))),
        json!([[1, 50.0], [2, 50.0], [1, 500.0], [2, 500.0]])
    );
    let rate = |place: usize| outcome.figure(&format!("points.{place}.ok_per_sec.mean"));
    let peaks = [rate(0).max(rate(2)), rate(1).max(rate(3))];
    for (place, peak) in peaks.into_iter().enumerate() {
        outcome.is(&format!("targets.{place}.connections"), place + 1);
        outcome.is(&format!("targets.{place}.peak_ok_per_sec"), peak);
    }
    outcome.is("costs.0.summed_ok_per_sec", peaks[0].max(peaks[1]));
}

#[test]
fn a_step_has_its_figures_over_all_runs() {
    let server =
        Server::start(|request| Response::status(if request.path() == "/b" { 500 } else { 200 }));
    let folder = Folder::new();
    let steps = "[[step]]\nname = 'a'\npath = '/a'\n[[step]]\nname = 'b'\npath = '/b'";
    let command = throng("sweep -c1 -n10 --warmup 0 --repeats 2").arg(server.url());
    let outcome = saved_json(command.args(["--scenario", &folder.write("steps.toml", steps)]));
    outcome.has(&[("points.0.steps.a.errors", 0), ("points.0.steps.b.errors", 10)]);
    outcome
        .is("points.0.steps.b.error_share", 1.0)
        .within("points.0.steps.a.latency_ms.p99", 1e-3..);
}
