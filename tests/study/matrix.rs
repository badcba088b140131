//! A target's `matrix` and `version`, and a study's title and notes.

use serde_json::json;

use crate::support::{Folder, Response, Server};
use crate::{saved_json, throng, with_study};

const QUICK: &str = "sweep -c1 -n2 --warmup 0 --repeats 1";

#[test]
fn each_combination_is_a_target_with_its_parameters() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let text = format!(
        r#"title = "Workers"
           notes = "On one machine."
           [[target]]
           name = "app-{{{{ php }}}}"
           url = "{}{{{{workers}}}}"
           matrix = {{ workers = [1, 2], php = [8.0, "next"] }}
           headers = {{ X-Php = "{{{{ php }}}}" }}
           version = "echo; echo php {{{{ php }}}} >&2; echo more""#,
        server.url()
    );
    let outcome = with_study(&folder, QUICK, &text);
    outcome.exits(0).is("title", "Workers").is("notes", "On one machine.");
    let points = outcome.json["points"].as_array().unwrap();
    let rows = points.iter().map(|point| json!([point["target"], point["parameters"]]));
    assert_eq!(
        Vec::from_iter(rows),
        [
            json!(["app-8.0 workers=1", {"workers": 1, "php": 8.0}]),
            json!(["app-next workers=1", {"workers": 1, "php": "next"}]),
            json!(["app-8.0 workers=2", {"workers": 2, "php": 8.0}]),
            json!(["app-next workers=2", {"workers": 2, "php": "next"}]),
        ]
    );
    assert_eq!(outcome.json["versions"]["app-8.0 workers=2"], "php 8.0");
    assert_eq!(outcome.json["matrix"]["app-8.0 workers=2"]["of"], "app");
    let seen = server.seen();
    assert!(seen.requests.iter().any(|it| it.path() == "/2" && it.header("x-php") == Some("next")));

    let again = saved_json(throng("compare").arg(folder.write("a.json", outcome.json.to_string())));
    for key in ["title", "notes", "versions", "matrix", "points.3.parameters"] {
        assert_eq!(again.get(key), outcome.get(key));
    }
}

#[test]
fn a_value_stays_text_in_commands_and_urls() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let value = r#"a  b;'c' "d" $HOME `e` \ * &f=/#?"#;
    let text = format!(
        r#"[[target]]
           name = "a"
           url = "{}?q={{{{ v }}}}"
           matrix.v = ['''{value}''']
           version = """printf '%s|' {{{{ v }}}} "<{{{{ v }}}}>" '({{{{ v }}}})' {{{{.Id}}}}""""#,
        server.url()
    );
    let outcome = with_study(&folder, QUICK, &text);
    let version = &outcome.exits(0).json["versions"][format!("a v={value}")];
    assert_eq!(*version, format!("{value}|<{value}>|({value})|{{{{.Id}}}}|"));
    let path = server.seen().requests[0].path().to_owned();
    let query = url::form_urlencoded::parse(path.trim_start_matches("/?").as_bytes());
    assert_eq!(Vec::from_iter(query), [("q".into(), value.into())]);
}

#[test]
fn a_mistake_is_refused_before_any_load() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let many = format!("matrix = {{ a = {0:?}, b = {0:?} }}", Vec::from_iter(0..17));
    for (keys, message) in [
        ("matrix = [1, 2]", "study.toml:4: matrix: give a list for each name"),
        ("matrix = { a = [] }", "study.toml:4: matrix: give a list for each name"),
        ("matrix = { a = [[1]] }", "study.toml:4: matrix: give a number"),
        ("matrix = { a = [\"\\n\"] }", "study.toml:4: matrix: a value has a line break"),
        ("matrix = { a = [1] }", "study.toml:4: matrix: nothing uses a"),
        ("matrix.a = [1]\nreset = 'x {{ a }} {{ b }}'", "study.toml:5: reset: the matrix has no b"),
        ("matrix.a = [1, 1]\nthreads = '{{ a }}'", "duplicate target t a=1"),
        ("matrix.a = [1, 'x']\nthreads = '{{ a }}'", "study.toml:5: threads:"),
        (&many, "study.toml:4: matrix: a file's matrices make at most 256 targets"),
        ("version = 'exit 2'", "its version command failed"),
        ("version = 'true'", "its version command printed nothing"),
        ("version = 'sleep 60'\nstart_timeout = '100ms'", "did not end within start_timeout"),
    ] {
        let text = format!("[[target]]\nname = 't'\nurl = '{}'\n{keys}", server.url());
        with_study(&folder, "sweep -c1 -n100 --repeats 1", &text).exits(1).says(message);
    }
    // Each study with a version sent one probe.
    assert_eq!(server.seen().requests.len(), 3);
}

#[test]
fn a_version_is_bounded_in_size() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let study = |command: &str| {
        let text =
            format!("[[target]]\nname = 't'\nurl = '{}'\nversion = '{command}'", server.url());
        with_study(&folder, QUICK, &text)
    };
    study("printf %05000d 0").is("versions.t", "0".repeat(200));
    study("head -c 2000000 /dev/zero; sleep 60").exits(1).says("printed over 1 MiB");
}
