//! What is refused before any load, and what stops a script that would never end.

use crate::*;

const SENDS: &str = "export default () => http.get(URL);";

#[test]
fn what_is_not_supported_is_refused_by_name_and_line() {
    for (code, exit, message) in [
        (
            "import { browser } from 'k6/browser';",
            107,
            "test.js:3: throng does not support k6/browser",
        ),
        ("import sql from 'k6/x/sql';", 107, "test.js:3: throng does not support k6/x/sql"),
        ("import _ from 'lodash';", 107, "test.js:3: lodash is neither a module of k6 nor a path"),
        ("import it from './missing.js';", 107, "test.js:3: "),
        (
            "function f() { http.get(URL, { auth: 'ntlm' }) }",
            107,
            "test.js:3: throng does not support auth: 'ntlm'",
        ),
        ("let 1;", 107, "test.js:3: SyntaxError"),
        ("null.x;", 107, "test.js:3: TypeError"),
        ("http.get(URL);", 107, "test.js:3: k6/http cannot be used in top-level code"),
        (
            "export const options = { paused: true };",
            104,
            "test.js:3: paused: throng does not support it",
        ),
        (
            "export const options = { duration: 'long' };",
            104,
            "test.js:3: scenario default: duration: give a time",
        ),
        ("export const options = { vus: 5, iterations: 2 };", 104, "at least as many as vus"),
        ("export const options = { thresholds: { nope: ['count>0'] } };", 104, "no such metric"),
        ("export const options = { thresholds: { http_reqs: ['p(9)>0'] } };", 104, "a counter has"),
        (
            "export const options = { scenarios: { a: { executor: 'externally-controlled' } } };",
            104,
            "no such executor",
        ),
        (
            "export const options = { scenarios: { a: { executor: 'per-vu-iterations', rate: 1 } } };",
            104,
            "rate: per-vu",
        ),
        (
            "export const options = { scenarios: { a: { executor: 'per-vu-iterations', exec: 'gone' } } };",
            104,
            "gone: the script exports no",
        ),
    ] {
        let script = Script::new(&format!("{SENDS}\n{code}"));
        script.run("").run().exits(exit).says(message);
        assert_eq!(script.count(""), 0, "{code}");
    }
}

#[test]
fn a_circle_through_require_is_an_error() {
    let script = Script::new(&format!("import './common.js';\n{SENDS}"));
    script.folder.write("common.js", "require('./other.js')");
    script.folder.write("other.js", "import './test.js'");
    script.run("").run().exits(107).says("test.js: require leads back to it");
}

#[test]
fn an_option_without_effect_is_named() {
    let script =
        Script::new(&format!("{SENDS}\nexport const options = {{ vus: 9, dns: {{}}, typo: 1 }};"));
    let run = script.run("").run();
    run.exits(0)
        .says("test.js:3: typo: k6 has no")
        .says("vus: alone it is ignored")
        .says("dns: throng");
    assert_eq!(script.count(""), 1);
}

#[test]
fn an_exception_names_its_line_once_and_ends_only_its_iteration() {
    let script = Script::new(
        "import { f } from './lib.ts';\nexport default () => { http.get(URL); f(__ITER) }",
    );
    let lib = "interface A {\n  a: 1\n}\n\ntype B = A;\nconst deep = (): number => deep() + 1;\nexport function f(n: number) {\n  if (n === 0) deep();\n  throw new Error('boom');\n}";
    script.folder.write("lib.ts", lib);
    let run = script.run("-i 4").json();
    run.exits(0).warns("script_exceptions").says("4 of 4 iterations").says("lib.ts:6: RangeError");
    assert_eq!(run.stderr.matches("lib.ts:9: boom, from ").count(), 1, "{run}");
    assert_eq!(script.count(""), 4);
}

#[test]
fn an_endless_loop_ends_the_test_and_keeps_the_result() {
    let script = Script::new(
        "export default () => {\nhttp.get(URL);\nif (__ITER === 2) for (;;) try { for (;;); } catch {} }",
    );
    let run = script.run("-i 9").json();
    run.exits(107).says("test.js:4: the script ran for 10s").has(&[("requests.ok", 3)]);
}

#[test]
fn endless_allocation_ends_the_test_and_keeps_the_result() {
    let script = Script::new(
        "export default () => { http.get(URL); const all = [];\nfor (;;) try { all.push(new ArrayBuffer(1e8)) } catch {} }",
    );
    script
        .run("-i 9")
        .json()
        .exits(107)
        .says("the script took over 1 GiB")
        .has(&[("requests.ok", 1)]);
}

#[test]
fn a_slow_setup_is_timed_out() {
    let script = Script::new(&format!(
        "{SENDS}\nexport const options = {{ setupTimeout: 200 }};\nexport const setup = () => sleep(999);"
    ));
    script.run("").run().exits(100).says("raise setupTimeout");
    assert_eq!(script.count(""), 0);
}

#[test]
fn names_of_checks_have_a_limit_and_are_all_counted() {
    let script = Script::new(
        "export default () => { for (let n = 0; n < 1500; n++) check(0, { [`\\x1b${n}`]: true }, { n }) }",
    );
    let run = script.run("").json();
    assert_eq!(run.get("checks").as_array().unwrap().len(), 1001);
    run.has(&[("checks.1000.passes", 500), ("metrics.checks.samples", 1500)]);
    assert!(!run.stderr.contains('\x1b'));
}

#[test]
fn blocked_hosts_get_nothing_and_hosts_are_replaced() {
    let script = Script::new(
        "export const options = { hosts: { '*.shop.test': URL.slice(7) }, blockHostnames: ['ads.*', '*.ads.shop.test'] };
        export default () => check(0, { codes: `${['a.shop.test', 'x.ads.shop.test'].map((it) => http.get(`http://${it}/`).error_code)}` === __ENV.CODES });",
    );
    script.run("-e CODES=0,1111").json().has(&[("checks.0.passes", 1)]);
    script
        .run("-e CODES=1110,1111 --blacklist-ip 127.0.0.0/8")
        .json()
        .has(&[("checks.0.passes", 1)]);
    let requests = script.server.seen().requests;
    assert_eq!(Vec::from_iter(requests.iter().map(|it| it.header("host"))), [Some("a.shop.test")]);
}

#[test]
fn a_shared_array_is_made_once_and_held_once() {
    let script = Script::new(
        "import { SharedArray } from 'k6/data';
        const rows = new SharedArray('rows', () => (console.log('made'), Array(2000).fill('x'.repeat(5000))));
        export default () => { http.get(`${URL}/${rows[__VU].length}`); sleep(999) };",
    );
    let running = script.run("-u 100 -d 1h").spawn();
    script.server.await_requests(100);
    // A copy for each user would be 1,000 MB.
    assert!(Footprint::of(running.pid()).peak_kib < 200 << 10);
    running.signal(rustix::process::Signal::INT);
    assert_eq!(running.wait().stderr.matches("made").count(), 1);
    assert_eq!(script.count("/5000"), 100);
}
