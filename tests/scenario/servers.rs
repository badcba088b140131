//! Steps that go to another server, and what each server may be sent.

use crate::*;

/// Each request as its path, then the headers that could hold a secret.
fn sent(server: &Server) -> Vec<String> {
    let show = |request: &Request| {
        let names = ["authorization", "x-flag", "x-shared", "x-step", "cookie"];
        let values = names.into_iter().flat_map(|name| request.headers(name));
        Vec::from_iter([request.path()].into_iter().chain(values)).join(" ")
    };
    server.seen().requests.iter().map(|request| show(request)).collect()
}

/// It sets a cookie, and redirects `/to/URL` to that URL.
fn server(cookie: &'static str) -> Server {
    Server::start(move |request| match request.path().split_once("/to/") {
        Some((_, url)) => Response::new(302, &[&format!("Location: {url}"), cookie], ""),
        None => Response::new(200, &[cookie], ""),
    })
}

#[test]
fn each_secret_goes_only_to_its_own_server_through_redirects_too() {
    on_every_path(|path| {
        let (app, auth) =
            (server("Set-Cookie: c=app; Path=/"), server("Set-Cookie: c=auth; Path=/"));
        let (to_app, to_auth) = (format!("/to/{}", app.url()), format!("/to/{}", auth.url()));
        let script = Script::new(&format!(
            "headers = {{ X-Shared = 'shared', X-Flag = 'replaced', Cookie = 'own=1' }}\n\
             [[step]]\npath='{to_auth}{}end'\nfollow_redirects=true\nheaders.X-Step='first'\n\
             [[step]]\nurl='http://b:{{{{ env.PW }}}}@{{{{ env.AUTH }}}}{to_app}back'\n\
             follow_redirects=true\nheaders.X-Step='second'\n\
             [[step]]\nurl='{}plain'\n[[step]]\nurl='{}root'",
            &to_app[1..],
            auth.url(),
            app.url()
        ));
        let command =
            path.throng("-c 1 -n 7 -H X-Flag:flag").arg(format!("a:a@{}/v1", app.address()));
        let command = command.env("AUTH", &auth.address().to_string()).env("PW", "p/@");
        script.played_by(command).json().all_ok(7);
        assert_eq!(
            sent(&app),
            [
                &format!("/v1{to_auth}{}end Basic YTph flag shared first own=1", &to_app[1..]),
                "/end Basic YTph flag shared first c=app; own=1",
                "/back Basic YTph flag shared c=app; own=1",
                "/root Basic YTph flag shared c=app; own=1"
            ]
        );
        let second = format!("{to_app}back Basic YjpwL0A= second c=auth");
        assert_eq!(sent(&auth), [&format!("{to_app}end"), &second, "/plain c=auth"]);
        assert_eq!(auth.seen().requests[0].header("host"), Some(&*auth.address().to_string()));
    });
}

#[test]
fn a_server_may_come_from_the_environment_or_a_fixed_variable() {
    let (app, other) = (Server::always(Response::ok()), Server::always(Response::ok()));
    let script = Script::new(&format!(
        "vars.api='{}v2'\n[[step]]\nurl='{{{{ env.HOOK }}}}/a'\n[[step]]\nurl='{{{{ api }}}}/{{{{ user }}}}'\n\
         [[step]]\nurl='http://u:hunter2@{}?q'",
        other.url(),
        other.address()
    ));
    for flags in ["-c 1 -n 3 --json", "--dry-run"] {
        let run = script.on(&app, flags).env("HOOK", &(other.url() + "hunter2/")).run();
        assert!(!run.exits(0).stdout.contains("hunter2"), "{run}");
    }
    assert_eq!(paths(&other.seen()), ["/hunter2/a", "/v2/1", "/?q"].repeat(2));
}

#[test]
fn an_unreachable_second_server_is_an_error_before_any_load() {
    let (app, closed) = (Server::always(Response::ok()), Port::reserve());
    let text = format!("[[step]]\npath='/'\n[[step]]\nurl='http://{}/'", closed.address());
    Script::new(&text).on(&app, "-n 9").run().refuses(&format!("connect to {}", closed.address()));
    assert!(app.seen().requests.is_empty());
}
