//! Requests as they are filled in.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::*;

#[test]
fn a_hostile_value_stays_in_its_place() {
    const VALUE: &str = "a\r\nX-Added: 1\r\n\r\n\",\"admin\":1&b=/../?#;c=<é>\\ {{ user }}";
    let script = Script::new(
        r#"
        [[step]]
        path = "/p/{{ env.V }}?q={{ env.V }}"
        headers = { X-Own = "{{ env.V }}", Cookie = "own={{ env.V }}" }
        json = { text = "{{ env.V }}", list = [1.5, true, "{{ env.V | number }}", "{{ user | number }}"] }
        [[step]]
        path = "/{{ env.V | path }}"
        form = { z = "{{ env.V }}", "a b" = ["1&", 2] }
        [[step]]
        path = "/"
        body = '{"text": "\"{{ env.V }}", "bare": [{{ env.V }}, {{ user }}]}'
        "#,
    );
    on_every_path(|path| {
        let server = Server::always(Response::ok());
        let command = path.throng("-c 1 -n 3").arg(server.url()).env("V", VALUE);
        script.played_by(command).json().all_ok(3);
        let seen = server.seen();
        let [first, form, raw] = &seen.requests[..] else { panic!("{seen:?}") };
        assert!(seen.requests.iter().all(|request| request.header("x-added").is_none()));

        let (segment, query) = first.path().strip_prefix("/p/").unwrap().split_once("?q=").unwrap();
        for part in [segment, query] {
            assert!(!part.contains(['/', '?', '&', '#']));
            assert_eq!(percent_encoding::percent_decode_str(part).decode_utf8().unwrap(), VALUE);
        }
        assert!(first.header("x-own").unwrap().starts_with("a%0D%0AX-Added"));
        assert!(!first.header("cookie").unwrap().contains(';'));
        let parsed = |request: &Request| serde_json::from_slice::<Value>(&request.body).unwrap();
        assert_eq!(parsed(first), json!({ "text": VALUE, "list": [1.5, true, VALUE, 1] }));
        assert_eq!(parsed(raw), json!({ "text": format!("\"{VALUE}"), "bare": [VALUE, 1] }));
        let fields: Vec<_> = url::form_urlencoded::parse(&form.body).collect();
        let expected = [("z", VALUE), ("a b", "1&"), ("a b", "2")];
        assert_eq!(fields, expected.map(|(name, value)| (name.into(), value.into())));
    });
}

#[test]
fn each_body_has_its_method_and_type_and_a_steps_header_wins() {
    let script = Script::new(
        r#"
        [[step]]
        path = "json"
        json = {}
        [[step]]
        path = "/form"
        method = "patch"
        form = { a = 1 }
        [[step]]
        path = "/file"
        method = "PUT"
        body_file = "blob"
        headers = { content-type = "image/png", x-all = "own" }
        [[step]]
        path = "/text {{ '{{' }}"
        body = "{{ '{{' }} a }}"
        [[step]]
        path = "/head"
        method = "HEAD"
        "#,
    )
    .with("blob", b"\xff{{ user }}\r\n");
    let server = Server::start(|request| match request.method() {
        "HEAD" => Response::raw("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"),
        _ => Response::ok(),
    });
    script.on(&server, "-c 1 -n 5 -H X-All:common").json().all_ok(5);
    let expected: [(_, &[u8]); 5] = [
        ("POST /json application/json common", b"{}"),
        ("PATCH /form application/x-www-form-urlencoded common", b"a=1"),
        ("PUT /file image/png own", b"\xff{{ user }}\r\n"),
        ("POST /text%20{{  common", b"{{ a }}"),
        ("HEAD /head  common", b""),
    ];
    for (request, (line, body)) in server.seen().requests.iter().zip(expected) {
        let [kind, all] = ["content-type", "x-all"].map(|name| request.headers(name).join("|"));
        assert_eq!(format!("{} {} {kind} {all}", request.method(), request.path()), line);
        assert_eq!(request.body, body);
    }
}

#[test]
fn variables_are_set_in_the_order_written_and_once_for_each_user() {
    let script = Script::new(
        "[vars]\nz = 'u{{ user }}'\na = '{{ z }}-{{ uuid }}'\n[[step]]\npath = '/{{ a }}'",
    );
    let seen = script.sends("-c 3 -n 30");
    let users: Vec<_> = BTreeSet::from_iter(paths(&seen)).iter().map(|path| &path[..4]).collect();
    assert_eq!(users, ["/u1-", "/u2-", "/u3-"]);
}

#[test]
fn unique_values_never_repeat_and_random_ones_keep_their_bounds() {
    let script =
        Script::new("[[step]]\npath='/{{unique}}/{{uuid}}/{{random(-1, 2)}}/{{random_text(9)}}'");
    let seen = script.sends("-c 20 -n 500");
    let column = |index| -> BTreeSet<_> {
        paths(&seen).iter().map(|path| path.split('/').nth(index).unwrap()).collect()
    };
    assert_eq!([1, 2, 4].map(|index| column(index).len()), [500; 3]);
    assert!(column(2).iter().all(|id| uuid::Uuid::parse_str(id).unwrap().get_version_num() == 4));
    assert_eq!(column(3), ["-1", "0", "1", "2"].into());
    assert!(column(4).iter().all(|text| text.len() == 9));
}

#[test]
fn a_seed_repeats_each_users_values_and_a_run_reports_its_seed() {
    let script = Script::new(
        "data.d = { file = 'd.csv', order = 'random' }\n[[step]]\nonce = true\n\
         path = '/{{user}}/{{d.n}}/{{unique}}/{{uuid}}/{{random(0, 999999)}}'",
    )
    .with("d.csv", "n\n1\n2\n3\n4\n5\n6\n7\n8\n9\n");
    let server = Server::always(Response::ok());
    let seed = script.on(&server, "-c 8 -t 2").json().all_ok(8).count("plan.seed");
    let first = server.seen();
    assert_eq!(
        sorted_paths(&script.sends(&format!("-c 8 -t 1 --seed {seed}"))),
        sorted_paths(&first)
    );
    assert_ne!(sorted_paths(&script.sends("-c 8")), sorted_paths(&first));
}

#[test]
fn a_header_of_the_command_line_is_filled_in_once_its_values_exist() {
    let script = Script::new(
        "[[step]]\nonce=true\npath='/login'\nextract.t={ regex='.+' }\n[[step]]\npath='/read'",
    );
    let server = Server::always(Response::new(200, &[], "hunter2"));
    let command = |flags| {
        let headers =
            ["-H", "Authorization: Bearer {{ t }}", "-H", "X-Who: {{ env.WHO }}{{ user }}"];
        script.on(&server, flags).args(headers).env("WHO", "u")
    };
    command("-c 1 -n 2").json().all_ok(2);
    let seen = server.seen();
    let sent = seen.requests.iter().map(|r| (r.header("authorization"), r.header("x-who")));
    assert_eq!(Vec::from_iter(sent), [(None, Some("u1")), (Some("Bearer hunter2"), Some("u1"))]);

    let dry = command("--dry-run").run();
    assert!(!dry.exits(0).stdout.contains("hunter2"), "{dry}");
    command("-H A:{{typo}}").run().refuses("-H A: unknown variable typo");
}
