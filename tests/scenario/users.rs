//! Many users of the example scenario, by every way of reaching a server, and their cookies.

use std::collections::BTreeSet;

use crate::api::Api;
use crate::*;

pub const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/scenario/scenario.toml");

fn example_for(users: usize) -> Script {
    let rows: String = (0..users).map(|user| format!("u{user}@example.com,p{user}\n")).collect();
    Script::new(&std::fs::read_to_string(EXAMPLE).unwrap())
        .with("users.csv", format!("email,password\n{rows}"))
}

#[test]
fn five_hundred_users_never_send_anothers_token_or_cookie() {
    let api = Api::default();
    let server = api.over_http1(ServerOptions::default());
    let run = example_for(500).on(&server, "-c 500 -t 2 -n 6000").json();
    api.agrees_with(run.all_ok(6000), 500);
    let books = api.0.lock().unwrap();
    assert_eq!(books.sessions.iter().map(|(email, _)| email).collect::<BTreeSet<_>>().len(), 500);
    run.has(&[("steps.login.status.200", 500), ("steps.write.status.201", books.served["write"])]);
    run.within("steps.read.latency_ms.p50", 0.001..=run.figure("latency_ms.max"));
}

#[test]
fn the_example_plays_on_each_client_and_driver_with_and_without_tls() {
    let authority = Authority::new();
    let config = authority.issue("127.0.0.1").server_config(&rustls::version::TLS13, None);
    on_every_path(|path| {
        for tls in [None, Some(config.clone())] {
            let api = Api::default();
            let server = api.over_http1(ServerOptions { tls, ..Default::default() });
            let command = path.throng("-c 6 -n 100 --cacert").arg(&authority.root.cert);
            let run = command.args(["--scenario", EXAMPLE, &server.url()]).json();
            api.agrees_with(run.all_ok(100), 6);
        }
    });
}

#[test]
fn each_http2_stream_is_a_user() {
    on_both_drivers(|path| {
        let api = Api::default();
        let (_runtime, address) = api.over_http2();
        let command = path.throng("--http2 -c 2 --streams 5 -n 400").arg(address.to_string());
        let run = example_for(10).played_by(command).json();
        api.agrees_with(run.all_ok(400).has(&[("connections.opened", 2)]), 10);
        let books = api.0.lock().unwrap();
        assert_eq!(books.sessions.iter().collect::<BTreeSet<_>>().len(), 10);
    });
}

#[test]
fn a_rate_counts_requests_and_not_iterations() {
    on_both_drivers(|path| {
        let api = Api::default();
        let server = api.over_http1(ServerOptions::default());
        let command = path.throng("-c 4 -t 1 -R 100 -n 50").arg(server.url());
        let run = example_for(4).played_by(command).json();
        api.agrees_with(run.all_ok(50).within("elapsed_s", 0.49..), 4);
    });
}

#[test]
fn sign_ins_during_the_warm_up_stay_out_of_the_figures() {
    let api = Api::default();
    let server = api.over_http1(ServerOptions::default());
    let run = example_for(2).on(&server, "-c 2 -n 20 --warmup 1s").json();
    run.all_ok(20).has(&[("steps.login.requests.started", 0)]);
    assert!(run.get("steps.login.latency_ms.p50").is_null());
    assert_eq!(api.0.lock().unwrap().sessions.len(), 2);
}

#[test]
fn the_jar_honours_path_expiry_and_domain_and_outlives_a_connection() {
    let script = Script::new(
        "[[step]]\npath='/set'\n[[step]]\npath='/admin/x'\n[[step]]\npath='/drop'\n[[step]]\npath='/end'",
    );
    let server = Server::start(|request| {
        let headers: &[&str] = match request.path() {
            "/set" => &[
                "Set-Cookie: a=1",
                "set-cookie: b=\"2\"; Path=/admin",
                "Set-Cookie: c=3; Domain=elsewhere.example",
                "Set-Cookie: d=4; Expires=Thu, 01 Jan 1970 00:00:00 GMT",
                "Set-Cookie: e=%20=; Max-Age=99999999999999999999",
                "Set-Cookie: ;;",
            ],
            "/drop" => &["Set-Cookie: a=; Max-Age=0", "Set-Cookie: e=6"],
            _ => &[],
        };
        Response::new(200, headers, "")
    });
    script.on(&server, "-c 1 -n 4 --no-keepalive -H Cookie:z=9").json().all_ok(4);
    let seen = server.seen();
    let cookies: Vec<_> = seen.requests.iter().map(|r| r.headers("cookie").join("|")).collect();
    assert_eq!(cookies, ["z=9", "b=\"2\"; a=1; e=%20=; z=9", "a=1; e=%20=; z=9", "e=6; z=9"]);
}
