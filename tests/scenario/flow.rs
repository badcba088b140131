//! Which step comes next: order, `once`, weights, failures, think time and redirects.

use crate::*;

const SIGN_IN: &str = r#"
[[step]]
name = "read"
path = "/read/{{ token }}"
[[step]]
name = "login"
once = true
path = "/login"
extract.token = { json = "/token" }
"#;

#[test]
fn a_failed_sign_in_is_retried_with_back_off_and_nothing_goes_on_without_it() {
    on_every_path(|path| {
        let server = Server::start(|request| match request.number {
            0 => Response::new(500, &[], r#"{"token": "no"}"#),
            1 => Response::new(200, &[], r#"{"token": null}"#),
            2 => Response::nothing().then_close(),
            _ => Response::new(200, &[], r#"{"token": "yes"}"#),
        });
        let run = Script::new(SIGN_IN).played_by(path.throng("-c 1 -n 6").arg(server.url())).json();
        run.exits(0).has(&[
            ("steps.login.not_ok.status", 1),
            ("steps.login.not_ok.nothing_to_extract", 1),
            ("steps.login.errors.read", 1),
            ("steps.login.requests.ok", 1),
            ("steps.read.requests.ok", 2),
        ]);
        let seen = server.seen();
        assert_eq!(
            paths(&seen),
            ["/login", "/login", "/login", "/login", "/read/yes", "/read/yes"]
        );
        assert!(seen.requests[3].at >= ms(50 + 100 + 200));
    });
}

#[test]
fn users_who_never_sign_in_neither_spin_nor_outlast_the_run() {
    let server = Server::always(Response::status(401));
    let run = Script::new(SIGN_IN).on(&server, "-c 4 -d 1s").json();
    run.exits(3).has(&[("steps.read.requests.started", 0)]).within("requests.started", 4.0..=20.0);
}

#[test]
fn a_failed_step_starts_the_iteration_again() {
    let script = Script::new(
        "[[step]]\npath='/a{{iteration}}'\n[[step]]\nname='b'\npath='/b'\n[[step]]\npath='/c'",
    );
    on_every_path(|path| {
        let server = Server::start(|request| match request.number {
            1 => Response::status(503),
            3 => Response::nothing().then_hang(),
            _ => Response::ok(),
        });
        let run = script.played_by(path.throng("-c 1 -n 8 -T 1s").arg(server.url())).json();
        run.has(&[("steps.b.status.503", 1), ("steps.b.errors.timeout", 1), ("requests.ok", 6)]);
        assert_eq!(paths(&server.seen()), ["/a1", "/b", "/a2", "/b", "/a3", "/b", "/c", "/a4"]);
    });
}

#[test]
fn steps_are_drawn_by_weight_once_they_have_their_values() {
    let script = Script::new(
        r#"
        [[step]]
        name = "read"
        weight = 9
        path = "/read/{{ id }}"
        [[step]]
        name = "write"
        path = "/write"
        extract.id = { regex = "l+" }
        "#,
    );
    let server = Server::always(Response::ok());
    let run = script.on(&server, "-c 4 -n 2000 --seed 1").json();
    let seen = server.seen();
    run.all_ok(2000).within("steps.write.requests.ok", 130.0..280.0).has(&[
        ("steps.write.requests.ok", count_of(&seen, "/write")),
        ("steps.read.requests.ok", count_of(&seen, "/read/ll")),
    ]);
    assert!(seen.requests.iter().all(|request| request.turn > 0 || request.path() == "/write"));
}

#[test]
fn think_time_spaces_requests() {
    let server = Server::always(Response::ok());
    let script = Script::new("[[step]]\npath='/'\nthink='600ms..700ms'");
    script.on(&server, "-c 1 -n 3").json().all_ok(3).within("think_ms.min", 600.0..700.1);
    assert!(server.seen().requests[2].at >= ms(1200));
}

#[test]
fn a_run_does_not_wait_for_users_who_are_thinking() {
    let script = Script::new("[[step]]\npath='/'\nthink='1h'");
    for flags in ["-c 2 -d 500ms", "-c 2 -n 2", "-c 2 -d 500ms -R 100"] {
        let server = Server::always(Response::ok());
        script.on(&server, flags).json().exits(0).has(&[("requests.started", 2)]);
    }
}

#[test]
fn a_scenario_of_once_steps_ends_when_every_user_is_through() {
    let script = Script::new("[[step]]\nonce=true\npath='/a'\n[[step]]\nonce=true\npath='/b'");
    assert_eq!(sorted_paths(&script.sends("-c 2 -d 1h")), ["/a", "/a", "/b", "/b"]);
}

fn redirect(status: u16, to: &str) -> Response {
    Response::new(
        status,
        &[&format!("Location: {to}"), &format!("Set-Cookie: hop={status}; Path=/")],
        "",
    )
}

#[test]
fn redirects_are_followed_only_on_request_and_each_hop_counts() {
    let script = Script::new(
        r#"
        [[step]]
        name = "follows"
        path = "/old/a"
        body = "sent"
        follow_redirects = true
        expect = { status = 200 }
        [[step]]
        path = "/old/a"
        "#,
    );
    on_every_path(|path| {
        let server = Server::start(|request| match request.path() {
            "/old/a" => redirect(307, "b?x=1"),
            "/old/b?x=1" => {
                redirect(302, &format!("http://{}/c#f", request.header("host").unwrap()))
            }
            _ => Response::ok(),
        });
        let run = script.played_by(path.throng("-c 1 -n 4").arg(server.url())).json();
        run.all_ok(4).has(&[("steps.follows.requests.ok", 3), ("steps.follows.status.302", 1)]);
        let seen = server.seen();
        let sent =
            seen.requests.iter().map(|r| (r.method(), r.path(), r.body.len(), r.header("cookie")));
        assert_eq!(
            sent.collect::<Vec<_>>(),
            [
                ("POST", "/old/a", 4, None),
                ("POST", "/old/b?x=1", 4, Some("hop=307")),
                ("GET", "/c", 0, Some("hop=302")),
                ("GET", "/old/a", 0, Some("hop=302")),
            ]
        );
    });
}

#[test]
fn a_redirect_to_another_server_or_in_circles_fails_the_step() {
    let script = Script::new("[[step]]\npath='/'\nfollow_redirects=true");
    let other = Server::always(Response::ok());
    for (to, count, refused) in [(other.url(), 3, 3), ("/again".into(), 42, 2)] {
        let server = Server::always(redirect(302, &to));
        let run = script.on(&server, &format!("-c 1 -n {count}")).json();
        run.has(&[("requests.completed", count), ("not_ok.redirect", refused)]);
    }
    assert_eq!(other.seen().connections, 0);
}

#[test]
fn unnamed_steps_with_one_path_are_numbered() {
    let script = Script::new("[[step]]\npath='/'\n[[step]]\npath='/'");
    let run = script.on(&Server::always(Response::ok()), "-c 1 -n 2").json();
    let names = run.all_ok(2).get("steps").as_object().unwrap().keys();
    assert_eq!(Vec::from_iter(names), ["GET /", "GET / (2)"]);
}
