//! `https://`.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::crypto::aws_lc_rs::default_provider;
use rustls::crypto::aws_lc_rs::kx_group::{SECP256R1, X25519};
use rustls::crypto::{CryptoProvider, SupportedKxGroup};
use rustls::version::{TLS12, TLS13};
use rustls::{
    HandshakeKind, NamedGroup, ServerConfig, ServerConnection, StreamOwned,
    SupportedProtocolVersion,
};

use crate::support::*;

const VERSIONS: [(&SupportedProtocolVersion, &str); 2] = [(&TLS12, "TLSv1.2"), (&TLS13, "TLSv1.3")];

fn echo(config: Arc<ServerConfig>) -> Server {
    let options = ServerOptions { tls: Some(config), ..Default::default() };
    options.start(|request| Response::new(200, &[], &request.body))
}

#[test]
fn bytes_are_counted_inside_tls_and_the_handshake_is_reported() {
    let (authority, folder) = (Authority::new(), Folder::new());
    let (identity, body) = (authority.issue("127.0.0.1"), noise(300_000));
    let file = folder.write("body", &body);
    on_every_path(|path| {
        for (version, name) in VERSIONS {
            let server = echo(identity.server_config(version, None));
            let command = path.throng("-n 8 -c 2 --cacert").arg(&authority.root.cert);
            let run = command.clone().args(["--body-file", &file, &server.url()]).json();
            let seen = server.seen();
            run.all_ok(8).has(&seen.bytes()).has(&[("tls.handshakes", 2)]);
            run.is("tls.version", name).is("tls.verified", true);
            run.within("tls.handshake_ms.max", 0.001..=run.figure("connect_ms.max"));
            assert!(seen.requests.iter().all(|request| request.body == body));

            let text = command.args(["--details", &server.url()]).run();
            text.prints(name).prints(run.get("tls.cipher").as_str().unwrap());
        }
    });
}

#[test]
fn a_bad_certificate_is_refused_with_both_ways_out() {
    let authority = Authority::new();
    let cases = [
        (authority.issue_until("127.0.0.1", 2001), "expired"),
        (Identity::self_signed("127.0.0.1"), "self-signed"),
        (authority.issue("other.test"), "other.test"),
    ];
    on_both_drivers(|path| {
        for (identity, reason) in &cases {
            let server = echo(identity.server_config(&TLS13, None));
            let command = path.throng("-n 2 -c 1").arg(server.url());
            let refused = command.clone().args(["--cacert", &authority.root.cert]).run();
            refused.refuses(reason).says("--cacert").says("--insecure");
            assert_eq!(server.seen().requests.len(), 0);
            command.arg("--insecure").json().all_ok(2).is("tls.verified", false);
        }
    });
}

#[test]
fn without_cacert_the_roots_are_the_systems() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let server = echo(authority.issue("127.0.0.1").server_config(&TLS13, None));
    let command = throng("-n 2").arg(server.url());
    command.clone().env("SSL_CERT_FILE", &stranger.root.cert).run().refuses("--cacert");
    command.env("SSL_CERT_FILE", &authority.root.cert).json().all_ok(2);
}

#[test]
fn a_self_signed_certificate_can_be_its_own_cacert() {
    let identity = Identity::self_signed("127.0.0.1");
    let server = echo(identity.server_config(&TLS13, None));
    throng("-n 2 --cacert").args([&identity.cert, &server.url()]).json().all_ok(2);
}

#[test]
fn connect_to_keeps_the_name_that_is_verified() {
    let authority = Authority::new();
    let server = echo(authority.issue("app.test").server_config(&TLS13, None));
    let command = throng("-n 2 https://app.test/ --connect-to").arg(server.address().to_string());
    command.args(["--cacert", &authority.root.cert]).json().all_ok(2).is("tls.verified", true);
}

#[test]
fn a_client_certificate_is_presented() {
    let authority = Authority::new();
    let (identity, client) = (authority.issue("127.0.0.1"), authority.issue("client.test"));
    on_every_path(|path| {
        for (version, _) in VERSIONS {
            let server = echo(identity.server_config(version, Some(&authority)));
            let command = path.throng("-n 4 -c 2 --insecure").arg(server.url());
            // TLS 1.3 objects only after the handshake, so the run may have begun.
            let without = command.clone().run();
            assert!(without.code != Some(0) && without.stderr.contains("cert"), "{without}");
            assert_eq!(server.seen().requests.len(), 0);
            command.args(["--cert", &client.cert, "--key", &client.key]).json().all_ok(4);
        }
    });
}

#[test]
fn sessions_are_resumed_unless_told_otherwise() {
    let identity = Identity::self_signed("127.0.0.1");
    on_every_path(|path| {
        for (version, _) in VERSIONS {
            for (flags, resumed) in [("", 5), ("--no-resume", 0)] {
                let server = echo(identity.server_config(version, None));
                let command = path.throng(flags).args(["-n6", "-c1", "--no-keepalive"]);
                let run = command.args(["--insecure", &server.url()]).json();
                run.all_ok(6).has(&[("tls.handshakes", 6), ("tls.resumed", resumed)]);
                assert_eq!(server.seen().resumed, resumed);
            }
        }
    });
}

#[test]
fn a_silent_handshake_is_given_up() {
    on_both_drivers(|path| {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{}/", server.local_addr().unwrap());
        path.throng("-n 1 -T 200ms --insecure").arg(url).run().refuses("no answer");
    });
}

#[test]
fn http2_is_not_dropped_when_alpn_lacks_it() {
    let server = echo(Identity::self_signed("127.0.0.1").server_config(&TLS13, None));
    throng("-n 2 --http2 --insecure").arg(server.url()).run().refuses("HTTP/2");
    assert_eq!(server.seen().requests.len(), 0);
}

/// Returns the group and the kind of each of four handshakes, as a server with `groups` saw them.
fn handshakes(
    flags: &str,
    groups: &[&'static dyn SupportedKxGroup],
) -> Vec<(NamedGroup, HandshakeKind)> {
    let provider = CryptoProvider { kx_groups: groups.to_vec(), ..default_provider() };
    let certificate = Identity::self_signed("127.0.0.1").server_config(&TLS13, None);
    let config =
        ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth();
    let config = Arc::new(config.with_cert_resolver(certificate.cert_resolver.clone()));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let serve = |socket: std::io::Result<_>| {
            let mut tls =
                StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket.unwrap());
            assert!(tls.read(&mut [0; 1024]).unwrap() > 0);
            tls.write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n").unwrap();
            (
                tls.conn.negotiated_key_exchange_group().unwrap().name(),
                tls.conn.handshake_kind().unwrap(),
            )
        };
        listener.incoming().take(4).map(serve).collect()
    });
    throng("-n4 -c1 --no-keepalive --insecure")
        .args(flags.split_whitespace())
        .arg(url)
        .json()
        .all_ok(4);
    server.join().unwrap()
}

#[test]
fn the_key_exchange_is_x25519_and_takes_one_round_trip() {
    use HandshakeKind::{Full, FullWithHelloRetryRequest, Resumed};
    for (flags, later) in [("", Resumed), ("--no-resume", Full)] {
        let expected = [Full, later, later, later].map(|kind| (NamedGroup::X25519, kind));
        assert_eq!(handshakes(flags, &[X25519, SECP256R1]), expected);
        // A server without X25519 has to ask once.
        let expected = [FullWithHelloRetryRequest, later, later, later]
            .map(|kind| (NamedGroup::secp256r1, kind));
        assert_eq!(handshakes(flags, &[SECP256R1]), expected);
    }
}
