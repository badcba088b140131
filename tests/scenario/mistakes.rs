//! Each mistake gets one line that names its place, before any load, and without any secret.

use crate::*;

/// Lines 1 to 6. Each mistake below starts on line 7.
const START: &str =
    "data.d.file = 'd.csv'\n[[step]]\nname = 'first'\npath = '/{{ user }}'\n\n[[step]]\n";

#[test]
fn a_mistake_in_a_scenario_names_its_line() {
    let server = Server::always(Response::ok());
    for (rest, line, problem) in [
        ("name = 'x'", 6, "path"),
        ("path = '/'\nheaedrs = {}", 8, "heaedrs"),
        ("path = '/'\nexpect.staus = 200", 8, "staus"),
        ("path = '/'\n[dta.x]", 8, "dta"),
        ("path = '/'\nname = 'first'", 8, "two steps"),
        ("path = '/{{ tokn }}'", 7, "unknown variable tokn"),
        ("path = '/{{ d.emial }}'", 7, "unknown column emial"),
        ("path = '/{{ e.email }}'", 7, "unknown data e"),
        ("path = '/{{ env.THRONG_NOT_SET }}'", 7, "THRONG_NOT_SET is not set"),
        ("path = '/{{ random(2, 1) }}'", 7, "lower first"),
        ("path = '/{{ user | upper }}'", 7, "filters"),
        ("path = '/'\nform.a = '{{ user | path }}'", 8, "filters"),
        ("path = '/{{ user }}'\njson.a = 'hunter2 {{ user'", 8, "has no }}"),
        ("path = '/'\n# {{ x }}\n[step.json]\na = 1\nb = ['{{ x }}']", 11, "unknown variable x"),
        ("path = '/'\nbody = '''\nhunter2\n{{ x\ny }}'''", 10, "unknown variable x"),
        ("path = '/{{ t }}'\nextract.t.json = '/t'", 6, "before any step"),
        ("path = '/{{ t }}'\nweight = 1\nextract.t.json = '/t'", 6, "before any step"),
        ("path = 'http://u:hunter2@localhost/'", 7, "give a path"),
        ("path = '/'\nurl = 'http://localhost/'", 6, "one of path and url"),
        ("url = '/a'", 7, "start url with http"),
        ("url = 'ftp://u:hunter2@localhost/'", 7, "scheme"),
        ("url = 'http://{{ d.email }}/'", 7, "known before the run"),
        ("path = '/'\nrenew_on = 401", 8, "once = true"),
        ("path = '/'\nonce = true\nrenew_on = 'x'", 9, "such as 200"),
        ("path = '/'\nexpect.body_lacks = ''", 8, "empty"),
        ("path = '/'\nmultipart.a = { file = 'none' }", 8, "cannot read"),
        ("path = '/'\nmultipart.a = { type = 'a/b' }", 8, "one of file and value"),
        ("path = '/'\nmultipart.a = { flie = 'hunter2' }", 8, "flie"),
        ("path = '/'\nmultipart.a = 1\nheaders.content-type = 'x'", 9, "boundary"),
        ("path = '/'\n[headers]\nA = '{{ tokn }}'", 9, "unknown variable tokn"),
        ("path = '/'\n[data.e]\nfile = 'd.csv'\nseparator = '||'", 10, "one ASCII sign"),
        ("path = '/'\n[data.e]\nfile = 'd.csv'\ncolumns = 'a,b'", 10, "list of names"),
        ("path = '/'\nmethod = 'G T'", 8, "method"),
        ("path = '/'\nmethod = 'connect'", 8, "CONNECT"),
        ("path = '/'\nheaders = 'Authorization: hunter2'", 8, "wrong type"),
        ("path = '/'\nheaders.A = \"hunter2\\nB: 1\"", 8, "line break"),
        ("path = '/'\nheaders.Content-Length = 1", 8, "drop this header"),
        ("path = '/'\njson = { password = hunter2 }", 8, "quote"),
        ("path = '/'\nbody = 'a'\njson = {}", 6, "one body"),
        ("path = '/'\nbody_file = 'none'", 8, "cannot read"),
        ("path = '/'\nextract.t = '/token'", 8, "json = "),
        ("path = '/'\nextract.t = {}", 8, "one of json, header, cookie and regex"),
        ("path = '/'\nextract.t.json = '$.token'", 8, "starts with /"),
        ("path = '/'\nextract.t.regex = '('", 8, "not valid"),
        ("path = '/'\nextract.user.json = '/u'", 8, "built-in"),
        ("path = '/'\nexpect.status = '2xx'", 8, "such as 200"),
        ("path = '/'\nthink = 100", 8, "unit"),
        ("path = '/'\nthink = '2s..1s'", 8, "range"),
        ("path = '/'\nweight = 0", 8, "above 0"),
        ("path = '/'\nweight = 2\nonce = true", 8, "drop its weight"),
        ("path = '/'\n[data.e]\nfile = 'none.csv'", 9, "does not exist"),
        ("path = '/'\n[data.e]\nfile = 'd.csv'\nper = 'request'", 10, "iteration"),
    ] {
        let script = Script::new(&format!("{START}{rest}\n")).with("d.csv", "email\nhunter2\n");
        let run = script.on(&server, "-n 1").run();
        run.refuses(&format!("s.toml:{line}: ")).says(problem);
        assert!(!run.stderr.contains("hunter2"), "{run}");
    }
    for text in ["", "[step]\npath = '/'"] {
        Script::new(text).on(&server, "-n 1").run().refuses("s.toml:1: ").says("[[step]]");
    }
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn a_mistake_in_a_data_file_names_its_line() {
    let server = Server::always(Response::ok());
    for (data, problem) in [
        (&b"a,b\n1,2\n\nhunter2\n"[..], "d.csv:4: it has 1 cells"),
        (b"a,b\n1,2\n3,\"hunter2\n5,6\n", "d.csv:3: a quote here is never closed"),
        (b"a,b\n1,hunter2\xe9\n", "d.csv:2: it is not UTF-8"),
        (b"a,b\n", "d.csv:1: it has a header and no rows"),
        (b"x,hunter2\ny,z\n", "unknown column a"),
        (b"a,A\n1,2\n", "two columns"),
    ] {
        let script =
            Script::new("data.d.file='d.csv'\n[[step]]\npath='/{{d.a}}'").with("d.csv", data);
        let run = script.on(&server, "-n 1").run();
        assert!(!run.refuses(problem).stderr.contains("hunter2"), "{run}");
    }
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn flags_that_contradict_a_scenario_are_refused() {
    let (script, server) = (Script::new("[[step]]\npath='/'"), Server::always(Response::ok()));
    for flag in ["--pipeline 2", "--body x", "-m PUT", "--urls x"] {
        script.on(&server, flag).run().refuses(flag.split(' ').next().unwrap());
    }
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn a_scenario_pasted_from_a_page_runs_or_names_the_cause() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let run =
        |text| throng("-n 1 --scenario").arg(folder.write("s.toml", text)).arg(server.url()).run();
    run("[[step]]\npath\u{a0}=\u{a0}'/a'").exits(0);
    assert_eq!(server.seen().requests[0].path(), "/a");
    run("```toml\n[[step]]\npath = '/a'\n```").refuses("Markdown fence");
}
