//! Machines with other limits and names, made for one process.

use std::net::Ipv6Addr;

use crate::support::*;

/// It alone sees `file` at `place`.
fn with_mounted(command: Command, file: &str, place: &str) -> Command {
    let script = format!("mount --bind {file} {place} && exec \"$@\"");
    command.under(&["unshare", "--mount", "sh", "-c", &script, "sh"])
}

#[test]
#[ignore = "needs io_uring"]
fn auto_picks_uring() {
    let server = Server::always(Response::ok());
    throng("-n 5").arg(server.url()).json().all_ok(5).is("generator.io", "uring");
}

#[test]
#[ignore = "needs strace"]
fn where_the_kernel_refuses_auto_falls_back_and_uring_is_an_error() {
    for refusal in [
        // A container's filter, an old kernel, and locked memory for one worker or for none.
        "io_uring_setup:error=EPERM",
        "io_uring_setup:error=EINVAL",
        "io_uring_setup:error=ENOMEM:when=2",
        "io_uring_register:error=ENOMEM",
    ] {
        let (server, folder) = (Server::always(Response::ok()), Folder::new());
        let strace = ["strace", "-f", "-o", &folder.path("trace"), &format!("--inject={refusal}")];
        let command = throng("-n 5 -t 2").arg(server.url()).under(&strace);
        command.clone().arg("--io=uring").run().refuses("--io auto");
        assert_eq!(server.seen().connections, 0);
        assert_eq!(command.json().all_ok(5).is("generator.io", "portable").stderr, "");
    }
}

/// Delayed acknowledgements hold back the body of a server that writes twice with Nagle on.
#[test]
#[ignore = "needs strace"]
fn acknowledgements_are_left_to_the_kernel() {
    on_both_drivers(|path| {
        for flags in ["-n 6 -c 2", "-n 6 -c 2 --no-keepalive"] {
            let (server, folder) = (Server::always(Response::ok()), Folder::new());
            let strace = ["strace", "-f", "-o", &folder.path("trace"), "--trace=setsockopt"];
            path.throng(flags).arg(server.url()).under(&strace).json().all_ok(6);
            let trace = folder.read("trace");
            assert_eq!(trace.matches("TCP_NODELAY").count() as u64, server.seen().connections);
            assert!(!trace.contains("TCP_QUICKACK"), "{trace}");
        }
    });
}

#[test]
#[ignore = "needs root, unshare and IPv6"]
fn localhost_works_where_the_server_has_one_address_family() {
    let folder = Folder::new();
    let hosts = folder.write("hosts", "127.0.0.1 localhost\n::1 localhost\n");
    on_every_path(|path| {
        for ip in [None, Some(Ipv6Addr::LOCALHOST.into())] {
            let server = ServerOptions { ip, ..Default::default() }.start(|_| Response::ok());
            let command =
                path.throng("-n 20").arg(format!("localhost:{}", server.address().port()));
            with_mounted(command, &hosts, "/etc/hosts").json().all_ok(20);
            path.throng("-n 20").arg(server.url()).json().all_ok(20);
        }
    });
}

#[test]
#[ignore = "needs root, unshare and ip"]
fn running_out_of_ports_is_not_blamed_on_the_server() {
    // A network of its own with ten source ports, and the server inside it.
    let script = r#"
        ip link set lo up && echo 40000 40009 > /proc/sys/net/ipv4/ip_local_port_range || exit 9
        "$1" demo --serve --port 8080 > /dev/null 2>&1 &
        until "$1" -n1 127.0.0.1:8080 > /dev/null 2>&1; do sleep 0.05; done
        "$@""#;
    let wrapper = ["unshare", "--net", "--pid", "--kill-child", "sh", "-c", script, "sh"];
    on_both_drivers(|path| {
        let run = path.throng("-c 20 -t 1 -d 500ms 127.0.0.1:8080").under(&wrapper).json();
        run.exits(0).warns("client_limit");
        run.has(&[("errors.causes.out_of_ports", run.count("requests.failed"))]);
        let blames = |code: &&str| ["failed_requests", "unserved_connections"].contains(code);
        assert!(!run.warnings().iter().any(blames), "{run}");
    });
}

#[test]
#[ignore = "needs root and unshare"]
fn a_file_that_is_mounted_into_a_container_takes_the_result() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let (outer, inner) =
        (folder.write("outer.json", "x".repeat(1 << 20)), folder.write("in.json", ""));
    let command = throng("-n 5 -o").args([&inner, &server.url()]);
    let run = with_mounted(command, &outer, &inner).json();
    assert_eq!(folder.read("outer.json"), run.all_ok(5).stdout);
    assert_eq!(folder.names().len(), 2);
}
