//! What reaches the server, and what must reach nobody else.

use crate::support::*;

fn request_of(command: Command) -> (Request, Server) {
    let server = Server::always(Response::ok());
    command.args(["-n1", &format!("{}a/b?c=d", server.url())]).json().all_ok(1);
    (Request::clone(&server.seen().requests[0]), server)
}

#[test]
fn without_flags_only_host_is_sent() {
    on_every_path(|path| {
        let (request, server) = request_of(path.throng(""));
        let expected = format!("GET /a/b?c=d HTTP/1.1\r\nHost: {}\r\n\r\n", server.address());
        assert_eq!(request.head, expected);
    });
}

#[test]
fn a_header_replaces_the_default_in_any_letter_case() {
    on_every_path(|path| {
        let (request, _) = request_of(path.throng("-H x:0 -H X:1 -H").arg("host: app.test"));
        assert_eq!(request.headers("host"), ["app.test"]);
        assert_eq!(request.headers("x"), ["1"]);
    });
}

#[test]
fn a_body_makes_a_post_unless_told_otherwise() {
    on_every_path(|path| {
        for (flags, method) in [("--body a=1", "POST"), ("--body a=1 -m PUT", "PUT")] {
            let (request, _) = request_of(path.throng(flags));
            assert_eq!((request.method(), &request.body[..]), (method, &b"a=1"[..]));
        }
    });
}

#[test]
fn uploads_to_a_slow_reader_arrive_whole() {
    for size in [1900, 4096, 70_000, 5_000_000] {
        let (folder, body) = (Folder::new(), noise(size));
        let file = folder.write("body", &body);
        on_every_path(|path| {
            let options = ServerOptions { read_pause: ms(2), ..Default::default() };
            let server = options.start(|_| Response::ok());
            let run = path.throng("-n 4 -c 2 --body-file").args([&file, &server.url()]).json();
            let seen = server.seen();
            run.all_ok(4).has(&seen.bytes());
            assert_eq!(seen.requests.iter().filter(|request| request.body == body).count(), 4);
        });
    }
}

/// Four uploads, too large for the sockets' buffers, that are answered after their head.
fn upload_answered_early(path: Path, response: Response) -> (Outcome, Seen) {
    let folder = Folder::new();
    let file = folder.write("body", vec![b'x'; 12 << 20]);
    let options = ServerOptions { answers_early: true, ..Default::default() };
    let server = options.start(move |_| response.clone());
    let run = path.throng("-n 4 -c 1 --body-file").args([file, server.url()]).json();
    (run, server.seen())
}

#[test]
fn an_early_reply_completes_and_the_upload_goes_on() {
    on_every_path(|path| {
        let (run, seen) = upload_answered_early(path, Response::ok().then_wait(ms(20)));
        run.all_ok(4).has(&[("connections.opened", 1)]).has(&seen.bytes());
        assert!(seen.bytes_in > 4 * (12 << 20));
    });
}

#[test]
fn an_early_refusal_is_a_response_and_no_error() {
    on_every_path(|path| {
        let refusal = Response::new(413, &["Connection: close"], "").then_close();
        let (run, seen) = upload_answered_early(path, refusal);
        run.exits(3).has(&[("status.413", 4), ("requests.failed", 0)]);
        assert_eq!(seen.requests.len(), 4);
    });
}

#[test]
fn secrets_are_sent_and_shown_nowhere() {
    const BASIC: &str = "YW5uOmh1bnRlcjI=";
    on_every_path(|path| {
        let (folder, mut server) = (Folder::new(), Server::always(Response::status(500)));
        let command = path
            .throng("-n 1 --details -L -H X-Api-Key:s3cret-header --body s3cret-body")
            .args(["-o", &folder.path("run.json"), "-o", &folder.path("run.txt")])
            .arg(format!("http://ann:hunter2@{}/?access_token=s3cret-query", server.address()));
        let (text, json) = (command.clone().run(), command.clone().json());
        let request = server.seen().requests[0].clone();
        assert_eq!(request.header("authorization"), Some(&*format!("Basic {BASIC}")));
        assert_eq!(request.header("x-api-key"), Some("s3cret-header"));
        assert_eq!(request.path(), "/?access_token=s3cret-query");

        server.stop();
        let refused = command.clone().run();
        let bad_header = command.args(["-H", "X-Key s3cret"]).run();
        let printed = [text.exits(3), json.exits(3), refused.exits(1), bad_header.exits(1)]
            .map(|run| format!("{}{}", run.stdout, run.stderr));
        for shown in printed.into_iter().chain(["run.json", "run.txt"].map(|f| folder.read(f))) {
            assert!(!["s3cret", "hunter2", BASIC].iter().any(|s| shown.contains(s)), "{shown}");
        }
    });
}
