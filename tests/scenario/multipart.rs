//! `-F`, a step's `multipart`, and `--compressed`.

use crate::*;

/// A request's body, with `B` for the boundary that its header names, and with plain line ends.
fn parts(request: &Request) -> String {
    let (_, boundary) = request.header("content-type").unwrap().split_once("; boundary=").unwrap();
    let body = String::from_utf8_lossy(&request.body).replace(boundary, "B");
    body.replace("Content-Disposition: form-data; ", "").replace("\r\n", "|")
}

#[test]
fn form_fields_are_written_as_curl_writes_them() {
    let (folder, server) = (Folder::new(), Server::always(Response::ok()));
    let (photo, blob) = (folder.write("a.JPG", b"\xff\0"), folder.write("b;c", "{{ x }}"));
    let fields = [
        "a=hunter2; x=1".into(),
        "q\"=\"@a;type=\\\"\";type=text/x; charset=utf-8".into(),
        format!("f=@{photo}"),
        format!("f=@\"{blob}\";filename=x\"y"),
        format!("g=@{photo};filename=z;type=a/b"),
        format!("t=<{blob}"),
    ];
    let expected = "--B|name=\"a\"||hunter2; x=1|\
        --B|name=\"q%22\"|Content-Type: text/x; charset=utf-8||@a;type=\"|\
        --B|name=\"f\"; filename=\"a.JPG\"|Content-Type: image/jpeg||\u{fffd}\0|\
        --B|name=\"f\"; filename=\"x%22y\"|Content-Type: application/octet-stream||{{ x }}|\
        --B|name=\"g\"; filename=\"z\"|Content-Type: a/b||\u{fffd}\0|\
        --B|name=\"t\"||{{ x }}|--B--|";
    let flags = fields.iter().flat_map(|field| ["-F", field]);
    let run = throng("-c 1 -n 2").args(flags).arg(server.url()).json();
    assert!(!run.all_ok(2).is("plan.method", "POST").stdout.contains("hunter2"), "{run}");
    assert_eq!(parts(&server.seen().requests[1]), expected);
}

#[test]
fn a_study_finds_a_forms_file_beside_it() {
    let (folder, server) = (Folder::new(), Server::always(Response::ok()));
    folder.write("a.txt", "x");
    let study = format!("form=['f=<a.txt']\n[[target]]\nname='t'\nurl='{}'", server.url());
    let command = throng("sweep -c 1 -n 1 --repeats 1 --warmup 0 --study");
    command.arg(folder.write("study.toml", study)).json().exits(0);
    let seen = server.seen();
    let upload = seen.requests.iter().find(|request| request.method() == "POST").unwrap();
    assert_eq!(parts(upload), "--B|name=\"f\"||x|--B--|");
}

#[test]
fn a_bad_form_field_is_refused_without_its_value() {
    let server = Server::always(Response::ok());
    for (flags, problem) in [
        ("-F hunter2", "name=value"),
        ("-F a=@no-such-file", "-F: cannot read no-such-file"),
        ("-F a=hunter2;encoder=base64", "only ;type="),
        ("-F a=hunter2 --body b", "--body"),
    ] {
        let run = throng(flags).arg(server.url()).run();
        assert!(!run.refuses(problem).stderr.contains("hunter2"), "{run}");
    }
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn a_steps_multipart_has_templates_and_files() {
    let script = Script::new(
        r#"
        vars.odd = "a\"\r\nb"
        [[step]]
        path = "/"
        multipart.tag = ["{{ odd }}", 7]
        multipart.meta = { value = "{}", type = "application/json" }
        multipart.doc.file = "a.txt"
        multipart.more = [{ file = "a.txt", filename = "{{ odd }}.png" }]
        "#,
    )
    .with("a.txt", "{{ x }}");
    let expected = "--B|name=\"tag\"||a\"|b|--B|name=\"tag\"||7|\
        --B|name=\"meta\"|Content-Type: application/json||{}|\
        --B|name=\"doc\"; filename=\"a.txt\"|Content-Type: text/plain||{{ x }}|\
        --B|name=\"more\"; filename=\"a%22%0D%0Ab.png\"|Content-Type: image/png||{{ x }}|--B--|";
    assert_eq!(parts(&script.sends("-c 1 -n 2").requests[1]), expected);
}

#[test]
fn compressed_asks_for_three_codings_and_unpacks_no_body_that_is_not_checked() {
    let server = Server::always(Response::new(200, &["Content-Encoding: gzip"], "not gzip"));
    let script = Script::new("[[step]]\npath='/'");
    let lua =
        script.folder.write("s.lua", "function response(s, h, b) assert(b == 'not gzip') end");
    throng("--compressed -c 1 -n 1 -s").args([lua, server.url()]).json().all_ok(1);
    script.on(&server, "--compressed -c 1 -n 1").json().all_ok(1);
    throng("--compressed -c 1 -n 1 -H accept-encoding:br").arg(server.url()).json().all_ok(1);
    let seen = server.seen();
    let asked = seen.requests.iter().map(|request| request.headers("accept-encoding").concat());
    assert_eq!(Vec::from_iter(asked), ["gzip, br, zstd", "gzip, br, zstd", "br"]);
}
