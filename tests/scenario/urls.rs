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
        (format!("{}\n{elsewhere}\n", server.url()), "list:2: this URL has another server"),
        (format!("/a\n{elsewhere}\n"), "list:2: this URL has another server"),
    ] {
        let run = throng("-n 1 --urls").args([folder.write("list", text), server.url()]).run();
        assert!(!run.refuses(problem).stderr.contains("hunter2"), "{run}");
    }
    assert_eq!(server.seen().connections, 0);
}
