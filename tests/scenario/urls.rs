//! `--urls`.

use crate::*;

#[test]
fn every_entry_gets_its_turn_before_any_gets_another() {
    let folder = Folder::new();
    let list = folder.write("list", "\u{feff}# pages\r\n/a\r\n\r\n  /b?q=<é>  \r/c#top\n");
    on_every_path(|path| {
        let depth = if path.client == "hyper" { 1 } else { 4 };
        let server = Server::always(Response::ok());
        let command = path.throng(&format!("-c 5 -t 2 -n 99 --pipeline {depth} --body x -H A:b"));
        command.args(["--urls", &list, &(server.url() + "v1/")]).json().all_ok(99);
        let seen = server.seen();
        let counts = ["/v1/a", "/v1/b?q=%3C%C3%A9%3E", "/v1/c"].map(|path| count_of(&seen, path));
        // The last batch is cut short, and another worker may have drawn its entries first.
        assert!(counts.iter().all(|count| count.abs_diff(33) <= depth / 4), "{counts:?}");
        assert!(seen.requests.iter().all(|r| r.body == b"x" && r.header("a") == Some("b")));
    });
}

#[test]
fn a_whole_url_keeps_its_own_path() {
    let (folder, server) = (Folder::new(), Server::always(Response::ok()));
    let list = folder.write("list", format!("{}a\n/b\n", server.url()));
    throng("-c 1 -n 3 -R 100 --urls").args([list, server.url() + "v1"]).json().all_ok(3);
    assert_eq!(paths(&server.seen()), ["/a", "/v1/b", "/a"]);
}

#[test]
fn a_mistake_in_a_list_names_its_line() {
    let (folder, server, other) = (Folder::new(), Server::always(Response::ok()), Port::reserve());
    let elsewhere = format!("http://u:hunter2@{}/", other.address());
    for (text, problem) in [
        ("# none\n".into(), "list:1: it is empty"),
        ("/a\nb\n".into(), "list:2: give a path"),
        ("/a\n\n/b c?key=hunter2\n".into(), "list:3: invalid URL"),
        ("/a\n1.5\t/b\n".into(), "list:2: a time or a weight"),
        ("/city/NEW YORK\n".into(), "list:1: invalid URL"),
        ("CONNECT /a\n".into(), "list:1: CONNECT"),
        ("POST /a\n@no-such-body\n".into(), "list:2: cannot read no-such-body"),
        ("POST /a\nTransfer-Encoding: chunked\n".into(), "list:2: throng sends"),
        ("/a\n/${ID}\n".into(), "list:2: a variable has no value"),
        ("{\"url\": \"hunter2\"}\n".into(), "list:1: give one JSON object"),
        (format!("{}\n{elsewhere}\n", server.url()), "list:2: this URL has another server"),
        (format!("/a\n{elsewhere}\n"), "list:2: this URL has another server"),
    ] {
        let run = throng("-n 1 --urls").args([folder.write("list", text), server.url()]).run();
        assert!(!run.refuses(problem).stderr.contains("hunter2"), "{run}");
    }
    assert_eq!(server.seen().connections, 0);
}

/// Each request as `METHOD path [Content-Type] [X-Id] body`.
fn sent_for(list: &str, flags: &str) -> Vec<String> {
    let (folder, server) = (Folder::new(), Server::always(Response::ok()));
    let list = list.replace("SERVER", &server.address().to_string());
    let list = list.replace("FILE", &folder.write("body.json", "{}"));
    throng(&format!("-c 1 {flags} --urls")).arg(folder.write("list", list)).json().exits(0);
    let show = |r: &Request| {
        let (kind, id, body) = (r.headers("content-type"), r.headers("x-id"), &r.body);
        let (kind, id, body) = (kind.join(","), id.join(","), String::from_utf8_lossy(body));
        format!("{} {} [{kind}] [{id}] {body}", r.method(), r.path()).trim().into()
    };
    server.seen().requests.iter().map(|request| show(request)).collect()
}

#[test]
fn vegetas_targets_keep_their_methods_headers_and_bodies() {
    let list = "GET http://SERVER/a\nDELETE http://SERVER/b\nX-Id: 1\n# why\nx-id: 2\n\n\
                POST http://SERVER/c\nContent-Type: a/b\nContent-Length: 99\n@FILE\n\
                get /d HTTP/1.1\n\n/e\n\
                {\"method\":\"PUT\",\"url\":\"http://SERVER/f\",\"body\":\"aGk=\",\"header\":{\"X-Id\":[\"3\"]}}";
    assert_eq!(
        sent_for(list, "-n 6 -m PATCH -H X-Id:0"),
        [
            "GET /a [] [0]",
            "DELETE /b [] [1,2]",
            "POST /c [a/b] [0] {}",
            "GET /d [] [0]",
            "PATCH /e [] [0]",
            "PUT /f [] [3] hi"
        ]
    );
}

#[test]
fn sieges_urls_keep_their_variables_methods_and_bodies() {
    let list = "HOST=SERVER\nhttp://${HOST}/a?x=1\n$(HOST)/b POST n=1&m=a b\n\
                SERVER/c PUT <FILE\nSERVER/d POST -T text/xml; <a/>\n";
    assert_eq!(
        sent_for(list, "-n 4"),
        [
            "GET /a?x=1 [] []",
            "POST /b [application/x-www-form-urlencoded] [] n=1&m=a b",
            "PUT /c [application/json] [] {}",
            "POST /d [text/xml] [] <a/>"
        ]
    );
    assert_eq!(sent_for(list, "-n 2 -H Content-Type:a/b")[1], "POST /b [a/b] [] n=1&m=a b");
}

#[test]
fn a_listed_head_request_expects_no_body() {
    let (folder, head) = (Folder::new(), "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n");
    let server = Server::start(move |request| match request.method() {
        "HEAD" => Response::raw(head),
        _ => Response::ok(),
    });
    let list = folder.write("list", "HEAD /a\nGET /b\n");
    throng("-c 1 -n 8 --pipeline 4 --urls").args([list, server.url()]).json().all_ok(8);
}
