//! Where connections go.

use crate::support::*;

#[test]
fn localhost_without_a_scheme_reaches_an_ipv4_server() {
    on_every_path(|path| {
        let server = Server::always(Response::ok());
        let host = format!("localhost:{}", server.address().port());
        path.throng("-n 20").arg(&host).json().all_ok(20);
        assert_eq!(server.seen().requests[0].header("host"), Some(&*host));
    });
}

#[test]
fn a_unix_socket_carries_large_bodies() {
    on_every_path(|path| {
        let folder = Folder::new();
        let (socket, file) = (folder.path("socket"), folder.write("body", noise(500_000)));
        let command = path.throng("-n 12 -c 6 http://app.test/ --unix-socket").arg(&socket);
        command.clone().run().refuses(&socket);

        let options = ServerOptions { unix_socket: Some(socket), ..Default::default() };
        let server = options.start(|request| Response::new(200, &[], &request.body));
        let (run, seen) = (command.args(["--body-file", &file]).json(), server.seen());
        run.all_ok(12).has(&seen.bytes());
        assert_eq!(seen.requests[0].header("host"), Some("app.test"));
        assert!(seen.requests[11].body == noise(500_000));
    });
}

#[test]
fn connect_to_keeps_the_urls_host() {
    on_every_path(|path| {
        let server = Server::always(Response::ok());
        let command = path.throng("-n 5 http://app.test:81/ --connect-to");
        command.arg(server.address().to_string()).json().all_ok(5);
        assert_eq!(server.seen().requests[4].header("host"), Some("app.test:81"));
    });
}

// Elsewhere only 127.0.0.1 is a loopback address.
#[cfg(target_os = "linux")]
#[test]
fn bind_spreads_connections_over_source_addresses() {
    on_every_path(|path| {
        let server = Server::always(Response::ok());
        path.throng("-c 8 -n 8 --bind 127.0.0.2,127.0.0.3").arg(server.url()).json().all_ok(8);
        let seen = server.seen();
        for source in ["127.0.0.2", "127.0.0.3"] {
            let from = seen.requests.iter().filter(|request| request.peer == source.parse().ok());
            assert_eq!(from.count(), 4);
        }
    });
}

#[test]
fn proxy_variables_are_ignored() {
    let (server, proxy) = (Server::always(Response::ok()), Server::always(Response::ok()));
    let command = ["http_proxy", "HTTP_PROXY", "https_proxy", "all_proxy", "ALL_PROXY"]
        .iter()
        .fold(throng("-n 5"), |command, name| command.env(name, &proxy.url()));
    command.env("no_proxy", "").env("NO_PROXY", "").arg(server.url()).json().all_ok(5);
    assert_eq!((server.seen().requests.len(), proxy.seen().connections), (5, 0));
}

#[test]
fn a_proxy_gets_the_whole_url_and_its_own_credentials() {
    on_every_path(|path| {
        let proxy = Server::always(Response::ok());
        let url = format!("http://ann:hunter2@{}", proxy.address());
        let run = path.throng("-n 5 http://app.test/a?b --proxy").arg(url).json();
        assert!(!run.all_ok(5).stdout.contains("hunter2"));
        let request = &proxy.seen().requests[0];
        assert_eq!(request.path(), "http://app.test/a?b");
        assert_eq!(request.header("proxy-authorization"), Some("Basic YW5uOmh1bnRlcjI="));
        assert_eq!(request.header("authorization"), None);
    });
}

#[test]
fn a_refused_tunnel_names_the_status() {
    on_both_drivers(|path| {
        let proxy = Server::always(Response::status(407));
        let command = path.throng("-n 5 -c 1 --insecure https://app.test/ --proxy");
        command.arg(proxy.url()).run().refuses("407");
        assert!(proxy.seen().requests[0].head.starts_with("CONNECT app.test:443 HTTP/1.1\r\n"));
    });
}
