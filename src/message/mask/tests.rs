use super::*;
use crate::message::{Keep, parse_requests};

/// What is shown of a reply with this body, after a request with this target, header and body.
fn shown([target, header, sent]: [&str; 3], body: &str) -> String {
    let length = sent.len();
    let text =
        format!("PUT {target} HTTP/1.1\r\n{header}\r\nContent-Length: {length}\r\n\r\n{sent}");
    let (mut mask, mut reply) = (Mask::default(), Reply::default());
    mask.request(parse_requests(text.into()).unwrap().request(0));
    reply.expect(Keep::All);
    reply.head(400, [(&b"Set-Cookie"[..], &b"s=from-server; Path=/"[..])].into_iter());
    reply.data(body.as_bytes()).unwrap();
    mask.reply(&reply, 200).body.unwrap()
}

#[test]
fn a_secret_is_masked_in_each_spelling() {
    let request = ["/", "A: b", r#"{"note": "p&ss \"wö/rd😀"}"#];
    for echo in [
        "p&ss \"wö/rd😀",
        "P&SS \"Wö/RD😀",
        r#"p\u0026ss \"w\u00F6\/rd\ud83d\ude00"#,
        r#"p&ss \\\"w\\u00f6/rd😀"#,
        r#"p&ss "w\xc3\xb6/rd\xf0\x9f\x98\x80"#,
        "p%26ss+%22w%c3%b6%2Frd%F0%9F%98%80",
        "p%2526ss%2520%2522w%25C3%25B6/rd😀",
        "p&amp;ss &#34;w&#xF6;/rd&#128512;",
    ] {
        assert_eq!(shown(request, &format!("bad ({echo}) é")), "bad (REDACTED) é", "{echo}");
    }
    assert_eq!(shown(["/", "A: hunter2aa", ""], "(aHVudGVyMmFh)"), "(REDACTED)");
}

#[test]
fn what_a_request_sent_is_masked_where_it_recurs() {
    let part = "--b\r\nContent-Disposition: form-data; name=\"pwd\"\r\n\r\nabc\r\n--b--";
    for (request, echo) in [
        (["/?a=1&token=abc", "A: b", ""], "abc"),
        (["/", "Authorization: Bearer abc", ""], "abc"),
        (["/", "Authorization: Basic YW5uOmFiYw==", ""], "abc"),
        (["/", "Cookie: a=1; b=\"hunter2\"", ""], "hunter2"),
        (["/", "X-Tenant: hunter2", ""], "hunter2"),
        (["/", "A: b", "a=1&password=abc"], "abc"),
        (["/", "A: b", "a=1&card=hunter2"], "hunter2"),
        (["/", "A: b", "<a><b>hunter2</b></a>"], "hunter2"),
        (["/", "A: b", r#"{"otp": [1234]}"#], "1234"),
        (["/", "A: b", part], "abc"),
        (["/", "A: b", "a long line of plain text"], "a long line of pla"),
        (["/", "A: b", ""], "from-server"),
    ] {
        let body = format!("1 abcd Bearer ({echo})");
        assert_eq!(shown(request, &body), "1 abcd Bearer (REDACTED)", "{request:?}");
    }
}

#[test]
fn a_replys_own_credentials_are_masked_and_its_reason_stays() {
    for body in [
        r#"{"code": "expired", "token": "abc", "keys": [{"a": "abc"}], "auth": false}"#,
        r#"{"detail": "see /a?b=1&sig=abc", "password": "abc", "cut"#,
        r#"{"dump": "{\"secret\": \"abc\"}"}"#,
        "{'api_key': 'abc'} at postgres://abc@db/",
        "Host: h\nAuthorization: Bearer abc",
        r#"<input name="csrf" type="hidden" value="abc"><Token>abc</Token>"#,
    ] {
        assert_eq!(shown(["/", "A: b", ""], body), body.replace("abc", REDACTED));
    }
}

#[test]
fn the_cut_leaves_no_part_of_a_secret() {
    let start = ". ".repeat(98);
    let body = format!("{start}hunter2 and more");
    assert_eq!(shown(["/", "A: hunter2", ""], &body), start + "REDACTED...");
}
