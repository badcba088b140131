//! Cookies, redirects and compressed bodies, as a browser treats them.

use std::io::Write;

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use crate::*;

/// The `Cookie` header of each request, when reply N sets `cookies[N]`.
fn cookies_sent(cookies: Vec<String>) -> Vec<String> {
    let count = cookies.len() + 1;
    let server = Server::start(move |request| match cookies.get(request.number) {
        Some(cookie) => Response::new(200, &[&format!("Set-Cookie: {cookie}")], ""),
        None => Response::ok(),
    });
    Script::new("[[step]]\npath='/'").on(&server, &format!("-c 1 -n {count}")).json().exits(0);
    server.seen().requests.iter().map(|r| r.header("cookie").unwrap_or_default().into()).collect()
}

#[test]
fn a_cookies_date_is_read_as_rfc_6265_says() {
    let (deleted, kept) = ("", "sid=new");
    let cases = [
        ("Thu, 01 Jan 1970 00:00:00 UTC", deleted),
        ("Thu, 01-Jan-70 00:00:01 GMT", deleted),
        ("Sunday, 06-Nov-94 08:49:37 GMT", deleted),
        ("Sun Nov  6 08:49:37 1994", deleted),
        ("Thu, 1 JANUARY 2015 0:0:0 +0000", deleted),
        ("Mon, 01 Jan 1900 00:00:00 GMT", deleted),
        ("Thu Jan 01 1970 01:00:00 GMT+0100 (CET)", deleted),
        ("01 Jan 1999 00:00:00; expires=never", deleted),
        ("01 Jan 1999 00:00:00; Max-Age=60", kept),
        ("01 Jan 2999 00:00:00; Max-Age=-1", deleted),
        ("Tue, 01-Jan-69 00:00:00 GMT", kept),
        ("Fri, 31 Dec 9999 23:59:59 UTC", kept),
        ("30 Feb 1999 00:00:00", kept),
        ("01 Jan 1999 24:00:00", kept),
        ("01 Jan 1600 00:00:00", kept),
        ("01 Jan 1999", kept),
        ("-1", kept),
    ];
    let lines =
        cases.iter().flat_map(|(date, _)| ["sid=old".into(), format!("sid=new; Expires={date}")]);
    for (sent, (date, expected)) in cookies_sent(lines.collect())[1..].chunks(2).zip(cases) {
        assert_eq!(sent, ["sid=old", expected], "{date}");
    }
}

#[test]
fn the_jar_has_a_browsers_limits() {
    let mut lines: Vec<_> = (0..400).map(|number| format!("c{number}=1")).collect();
    lines.extend([4096, 4097].map(|length| format!("big={}", "x".repeat(length - 3))));
    let newest = lines[221..=400].join("; ");
    assert_eq!(cookies_sent(lines).pop().unwrap(), newest);
}

#[test]
fn deleted_cookies_take_no_room_in_the_jar() {
    let churn = (0..200).flat_map(|n| [format!("c{n}=1"), format!("c{n}=; Max-Age=0")]);
    let lines = std::iter::once("sid=1".into()).chain(churn);
    assert_eq!(cookies_sent(lines.collect()).pop().unwrap(), "sid=1");
}

#[test]
fn a_redirect_without_a_location_is_the_last_reply() {
    let script = Script::new("[[step]]\npath='/'\nfollow_redirects=true\nexpect.status=301");
    script.on(&Server::always(Response::status(301)), "-c 1 -n 2").json().all_ok(2);
}

#[test]
fn a_redirect_that_drops_the_body_drops_its_headers() {
    for (method, status, then) in [
        ("POST", 301, "GET"),
        ("POST", 302, "GET"),
        ("PUT", 302, "PUT"),
        ("PUT", 303, "GET"),
        ("POST", 307, "POST"),
        ("POST", 308, "POST"),
    ] {
        let script = Script::new(&format!(
            "[[step]]\nmethod='{method}'\npath='/a?q=1'\nbody='x'\nfollow_redirects=true\n\
             headers={{ content-type='text/plain', Content-Encoding='identity', X-Own='1' }}"
        ));
        let server = Server::always(Response::new(status, &["Location: #top"], ""));
        script.on(&server, "-c 1 -n 2 -H Content-Language:en").json().all_ok(2);
        let second = &server.seen().requests[1];
        assert_eq!((second.method(), second.path()), (then, "/a?q=1"));
        assert_eq!(second.header("x-own"), Some("1"));
        for name in ["content-type", "content-encoding", "content-language", "content-length"] {
            assert_eq!(second.header(name).is_some(), then != "GET", "{name} after {status}");
        }
    }
}

#[test]
fn a_location_is_followed_byte_for_byte_unless_there_are_two() {
    let script = Script::new("[[step]]\npath='/'\nfollow_redirects=true");
    let latin = b"HTTP/1.1 302 F\r\nLocation: /caf\xe9 \xc3\xa9\r\nContent-Length: 0\r\n\r\n";
    let server = Server::always(Response::raw(latin));
    script.on(&server, "-c 1 -n 2").json().all_ok(2);
    assert_eq!(paths(&server.seen())[1], "/caf%E9%20%C3%A9");

    let server = Server::always(Response::new(302, &["Location: /a", "Location: /b"], ""));
    script.on(&server, "-c 1 -n 1").json().has(&[("not_ok.redirect", 1)]);
}

#[test]
fn checks_read_a_compressed_body_or_say_why_they_cannot() {
    fn packed<W: Write>(mut encoder: W, text: &[u8]) -> W {
        encoder.write_all(text).unwrap();
        encoder
    }
    const BROTLI: &[u8] = b"\x0b\x04\x80{\"id\": 7}\x03";
    const SKIPPED_FRAME: &[u8] = b"\x50\x2a\x4d\x18\x01\0\0\0x";
    let zstd = |text: &[u8]| compress_to_vec(text, CompressionLevel::Fastest);
    // Each block is 128 KiB of one byte, and an empty last block ends the frame.
    let zstd_of_zeros = |blocks| {
        [&b"\x28\xb5\x2f\xfd\0\x50"[..], &b"\x02\0\x10\0".repeat(blocks), b"\x01\0\0"].concat()
    };
    let (json, level) = (br#"{"id": 7}"#, Compression::fast());
    let gzip = |text: &[u8]| packed(GzEncoder::new(Vec::new(), level), text).finish().unwrap();
    let zlib = packed(ZlibEncoder::new(Vec::new(), level), json).finish().unwrap();
    let bare = packed(DeflateEncoder::new(Vec::new(), level), json).finish().unwrap();
    let script = Script::new("[[step]]\npath='/'\nexpect={ body_contains='id', json={'/id'=7} }");
    for (coding, body, cause) in [
        ("gzip", gzip(json), None),
        ("deflate, GZIP", gzip(&zlib), None),
        ("deflate", bare, None),
        ("identity", json.into(), None),
        ("gzip", gzip(b"other"), Some("body_text")),
        ("gzip", gzip(json)[..15].into(), Some("undecodable")),
        ("gzip", gzip(&[0; 1 << 20]).repeat(65), Some("undecodable")),
        ("br", BROTLI.into(), None),
        ("br", BROTLI[..8].into(), Some("undecodable")),
        ("zstd", [zstd(&json[..4]), SKIPPED_FRAME.into(), zstd(&json[4..])].concat(), None),
        ("zstd", zstd(json)[..12].into(), Some("undecodable")),
        ("zstd", zstd_of_zeros(513), Some("undecodable")),
        ("zstd", zstd_of_zeros(8), Some("body_text")),
        ("compress", b"id".into(), Some("compressed")),
    ] {
        let server =
            Server::always(Response::new(200, &[&format!("Content-Encoding: {coding}")], body));
        let run = script.on(&server, "-c 1 -n 1").json();
        match cause {
            None => run.all_ok(1),
            Some(cause) => run.has(&[(&format!("not_ok.{cause}"), 1)]),
        };
    }
}
