//! `--urls` with an access log, and the figures of each URL.

use crate::*;

const LOG: &[u8] = b"ET /cut HTTP/1.1\" 200 1\n\
192.0.2.1 - - [08/Jan/2027:10:00:00 +0000] \"GET /a?q=1 HTTP/1.1\" 200 5 \"-\" \"caf\xe9\"\r\n\
192.0.2.1 - ann lee [08/Jan/2027:10:00:01 -0700] \"HEAD /b HTTP/1.0\" 304 -\n\
192.0.2.2 - - [08/Jan/2027:10:00:02 +0000] \"POST /c HTTP/1.1\" 201 5 \"-\" \"GET /no HTTP/1.1\"\n\
192.0.2.3 - - [08/Jan/2027:10:00:03 +0000] \"\\x16\\x03\\x01\" 400 157 \"-\" \"-\"\n\
192.0.2.3 - - [08/Jan/2027:10:00:04 +0000] \"-\" 408 -\n\
192.0.2.3 - - [08/Jan/2027:10:00:05 +0000] \"GET http://other.test/ HTTP/1.1\" 400 0\n\
192.0.2.3 - - [08/Jan/2027:10:00:05 +0000] \"GET /a b HTTP/1.1\" 400 0\n\
\n\
shop.test:443 2001:db8::1 - - [08/Jan/2027:10:00:06 +0000] \"GET /caf\\xC3\\xA9?${x}=\\\"\\x0D\\x0A HTTP/2.0\" 200 5\n\
192.0.2.4 - - [08/Jan/2027:10:00:07 +0000] \"GET /old\" 200 5\n";

#[test]
fn a_logs_get_and_head_requests_are_sent_in_order() {
    let (folder, server) = (Folder::new(), Server::always(Response::new(200, &[], "")));
    let run = throng("-c 1 -n 5 --urls").args([folder.write("log", LOG), server.url()]).json();
    run.all_ok(5).says("on 4 of its lines; left out 6 other lines");
    let seen = server.seen();
    let sent = seen.requests.iter().map(|it| format!("{} {}", it.method(), it.path()));
    let odd = "GET /caf%C3%A9?${x}=%22%0D%0A";
    assert_eq!(Vec::from_iter(sent), ["GET /a?q=1", "HEAD /b", odd, "GET /old", "GET /a?q=1"]);

    let posts =
        folder.write("log", "::1 - - [08/Jan/2027:10:00:02 +0000] \"POST /c HTTP/1.1\" 201 5");
    throng("--urls").args([posts, server.url()]).run().refuses("log:1: this access log has no GET");
}

#[test]
fn each_url_has_its_own_figures_under_a_masked_name() {
    let folder = Folder::new();
    let list = folder.write("list", "/a\n/b?key=hunter2\n/a\n/b?key=hunter3\nPUT /a\n");
    let server = Server::start(|it| Response::status(if it.method() == "PUT" { 405 } else { 200 }));
    let command = throng("-c 3 -n 50 --urls").args([list, server.url()]);
    let run = command.clone().args(["--require", "PUT /a.errors=0"]).json();
    let steps = run.exits(3).get("steps").as_object().unwrap().iter();
    let mut ok = Vec::from_iter(steps.map(|(name, it)| format!("{name} {}", it["requests"]["ok"])));
    ok.sort();
    assert_eq!(
        ok,
        ["GET /a 20", "GET /b?key=REDACTED (2) 10", "GET /b?key=REDACTED 10", "PUT /a 0"]
    );
    assert!(!command.run().prints("PUT /a").stdout.contains("hunter"));
}

#[test]
fn past_fifty_urls_the_most_frequent_keep_their_figures() {
    let (folder, server) = (Folder::new(), Server::always(Response::ok()));
    let list = String::from_iter((0..80).map(|number| format!("/{number}\n"))) + "/hot\n/hot\n";
    let run = throng("-c 2 -n 82 --urls").args([folder.write("list", list), server.url()]).json();
    run.all_ok(82).has(&[("steps.GET ~1hot.requests.ok", 2), ("steps.other URLs.requests.ok", 31)]);
    assert_eq!(run.get("steps").as_object().unwrap().len(), 51);
}

#[test]
fn a_sweep_and_a_search_say_once_what_a_log_leaves_out() {
    let (folder, dead) = (Folder::new(), Port::reserve());
    let targets = ["a", "b"].map(|name| format!("{name}={}", dead.address()));
    for command in ["sweep --dry-run -c 1,2", "search --require p99<1s"] {
        let run = throng(command).args(["--urls", &folder.write("log", LOG)]).args(&targets).run();
        assert_eq!(run.stderr.matches("left out 6 other lines").count(), 1, "{}", run.stderr);
    }
}
