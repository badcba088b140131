//! A setting is a flag, a study key, a saved key and a part of the report's command.

use crate::support::*;

#[test]
fn flags_of_other_tools_name_ours() {
    let server = Server::always(Response::ok());
    for (words, ours) in [
        ("-host shop.test", "-H 'Host: NAME'"),
        ("-host=shop.test", "-H 'Host: NAME'"),
        ("-h2", "--http2"),
        ("-disable-keepalive", "--no-keepalive"),
        ("-cpus 2", "-t"),
        ("-u ann:hunter2", "user:password@"),
        ("--user=ann:hunter2", "user:password@"),
    ] {
        let refused = throng(words).arg(server.url()).run();
        assert!(!refused.refuses(ours).stderr.contains("hunter2"), "{refused}");
    }
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn an_international_host_is_sent_in_punycode() {
    let server = Server::always(Response::ok());
    let run = throng("-n 1 -T .5m --connect-to").arg(server.address().to_string());
    run.arg("http://bücher.test/").json().all_ok(1).is("plan.timeout_s", 30.0);
    assert_eq!(server.seen().requests[0].header("host"), Some("xn--bcher-kva.test"));
}
