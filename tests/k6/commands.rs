//! k6's command line, jslib and imports, and a script under throng's own commands.

use serde_json::json;

use crate::*;

const API: &str = "export const options = { vus: 99, duration: '1h' };
    export const setup = () => ({ token: http.post(`${URL}/login`).json('token') });
    export default ({ token }) => {
      check(http.get(`${URL}/json`, { headers: { Authorization: token } }), { listed: (it) => it.json('a.#') === 2 });
    };";

#[test]
fn flags_go_over_variables_which_go_over_the_script() {
    let script = Script::new(
        "export const options = { vus: 2, iterations: 2 };\nexport default () => http.get(URL)",
    );
    script.run("").json().all_ok(2);
    script.run("").env("K6_ITERATIONS", "5").json().all_ok(5);
    script.run("-e K6_ITERATIONS=4").env("K6_ITERATIONS", "5").json().all_ok(4);
    script.run("-e K6_ITERATIONS=4 -i 3").json().all_ok(3);
    script
        .run("-i 7 -u 3")
        .env("K6_ITERATIONS", "5")
        .json()
        .all_ok(7)
        .has(&[("plan.connections", 3)]);
    let before =
        throng("--quiet --log-format json run --no-usage-report --throw=false").arg(script.path());
    before.env("BASE_URL", &script.base()).json().exits(0).all_ok(2);
}

#[test]
fn the_summary_has_k6s_layout() {
    let script = Script::new(
        "export const options = { thresholds: { 'http_reqs{status:404}': ['count>1'] } };
        export default () => check(http.get(`${URL}/status/404`), { good: true, bad: false });",
    );
    let run = script.run("").run();
    run.exits(99).says("thresholds were crossed: http_reqs{status:404} count>1");
    run.prints("  █ THRESHOLDS\n\n    http_reqs{status:404}\n    ✗ 'count>1' count=1\n");
    run.prints("    checks_succeeded...: 50.00% 1 out of 2\n")
        .prints("    ✗ bad\n      ↳  0% — ✓ 0 / ✗ 1\n");
    run.prints("    http_req_failed......: 100.00% 1 out of 1\n")
        .prints("      { status:404 }.....: 1 ");
}

#[test]
fn k6s_other_commands_and_outputs_are_never_taken_for_hosts() {
    let script = Script::new(API);
    throng("version").run().exits(0).prints("k6 v1.2.3");
    throng("inspect").arg(script.path()).run().exits(0).prints("\"vus\": 99");
    throng("cloud run test.js").run().refuses("lacks k6's command cloud");
    script.run("-o json=points.json").run().exits(255).says("lacks k6's output json");
    script.run("").env("K6_OUT", "influxdb=db").run().exits(255).says("output influxdb");
    assert_eq!(script.count(""), 0);
}

#[test]
fn jslib_works_offline() {
    let script = Script::new(
        "import { findBetween, randomIntBetween, randomItem, randomString, uuidv4 } from 'https://jslib.k6.io/k6-utils/1.4.0/index.js';
        import { textSummary } from 'https://jslib.k6.io/k6-summary/0.0.2/index.js';
        import { URL as Url, URLSearchParams } from 'https://jslib.k6.io/url/1.0.0/index.js';
        import { FormData } from 'https://jslib.k6.io/formdata/0.0.2/index.js';
        export default () => {
          const [url, form] = [new Url('b?x=1', `${URL}/a/`), new FormData()];
          url.searchParams.append('y', 'a b');
          form.append('file', http.file('abc', 'a.txt', 'text/plain'));
          http.post(`${url}&${new URLSearchParams({ z: 'é' })}`, form.body(), { headers: { Boundary: form.boundary } });
          check(0, { utils: `${findBetween('<a><b>', '<', '>', true)} ${randomIntBetween(3, 3)} ${randomItem([4])} ${randomString(2, 'x')}` === 'a,b 3 4 xx' });
          check(0, { uuid: /^[0-9a-f]{8}-[0-9a-f]{4}-4/.test(uuidv4()) });
        };
        export const handleSummary = (data) => ({ stdout: textSummary(data, { indent: '>' }), [__ENV.FILE]: 'saved' });",
    );
    let run = script.run("").env("FILE", &script.folder.path("out")).run();
    run.exits(0).prints(">    ✓ utils\n>    ✓ uuid\n").prints(">    http_reqs...");
    let sent = &script.server.seen().requests[0];
    let line = format!("--{}", sent.header("boundary").unwrap());
    let head = "Content-Disposition: form-data; name=\"file\"; filename=\"a.txt\"\r\nContent-Type: text/plain";
    assert_eq!(
        str::from_utf8(&sent.body).unwrap(),
        format!("{line}\r\n{head}\r\n\r\nabc\r\n{line}--\r\n")
    );
    assert_eq!((sent.path(), &*script.folder.read("out")), ("/a/b?x=1&y=a+b&z=%C3%A9", "saved"));
}

#[test]
fn a_module_at_a_url_is_fetched_once_over_verified_tls() {
    let authority = Authority::new();
    let tls = Some(authority.issue("localhost").server_config(&rustls::version::TLS13, None));
    let library =
        ServerOptions { tls, ..Default::default() }.start(|request| match request.path() {
            "/lib/index.js" => Response::new(200, &[], "export { word } from './word.js'"),
            _ => Response::new(200, &[], "exports.word = 'fetched'"),
        });
    let url = format!("https://localhost:{}/lib/index.js", library.address().port());
    let script = Script::new(&format!(
        "import {{ word }} from '{url}';\nexport default () => http.get(`${{URL}}/${{word}}`)"
    ));
    script.run("").run().exits(107).says("test.js:2: cannot fetch");
    script.run("-u 3 -i 3").env("SSL_CERT_FILE", &authority.root.cert).run().exits(0);
    assert_eq!((script.count("/fetched"), library.seen().requests.len()), (3, 2));

    let script = Script::new(&format!(
        "export default () => check(http.get('{url}'), {{ tls: (it) => it.tls_version === http.TLS_1_3 }})"
    ));
    script.run("").json().has(&[("checks.0.fails", 1), ("requests.failed", 1)]);
    script.run("-i 2 --insecure-skip-tls-verify").json().has(&[("checks.0.passes", 2)]);
}

#[test]
fn throngs_flags_set_the_load_of_the_default_function() {
    on_every_path(|path| {
        let script = Script::new(API);
        let run = path
            .throng("-c 3 -n 30 -H X-Mine:1 --scenario")
            .args([script.path(), script.server.url()])
            .json();
        run.exits(0).all_ok(30).says("its vus, duration apply only under throng run");
        run.is("checks", json!([{ "group": "", "name": "listed", "passes": 30, "fails": 0 }]));
        let seen = script.server.seen().requests;
        assert_eq!((script.count("/login"), script.count("/json")), (1, 30));
        assert_eq!(
            (seen[9].header("authorization"), seen[9].header("x-mine")),
            (Some("s3cr3t-t0ken-value"), Some("1"))
        );
    });
}

#[test]
fn the_warm_up_is_left_out_of_a_scripts_metrics() {
    let script = Script::new(API);
    let run = script.hosted("-c 2 -R 100 -n 20 --warmup 500ms").json();
    run.all_ok(20).has(&[("checks.0.passes", 20), ("metrics.http_reqs.samples", 20)]);
    assert!(script.count("/json") > 20);
}

#[test]
fn a_reply_that_fails_a_check_is_not_ok() {
    let script = Script::new("export default () => check(http.get(URL), { odd: __ITER % 2 })");
    let run = script.hosted("-c 1 -n 10").json();
    run.has(&[("requests.ok", 5), ("not_ok.check", 5)]).warns("failed_checks");
}

#[test]
fn a_script_that_misses_the_target_is_an_error() {
    let (script, other) =
        (Script::new("export default () => http.get(__ENV.OTHER)"), Server::start(answer));
    let run = script.hosted("-c 1 -n 2 -H Authorization:mine").env("OTHER", &other.url()).run();
    run.exits(1).says("start its URLs with __ENV.BASE_URL");
    assert_eq!(other.seen().requests[0].header("authorization"), None);
    Script::new("export default () => {}")
        .hosted("-c 1 -n 2")
        .run()
        .exits(1)
        .says("sent no request");
}

#[test]
fn a_sweep_gives_each_target_its_own_base_url() {
    let (script, new) = (Script::new(API), Server::start(answer));
    let targets = [format!("old={}", script.base()), format!("new={}", new.url())];
    let sweep = throng("sweep -c 1,2 -n 10 --repeats 1 --warmup 0s --scenario")
        .arg(script.path())
        .args(targets);
    sweep.run().exits(0).prints("old").prints("new");
    let signed = |server: &Server| {
        server.seen().requests.iter().filter(|it| it.header("authorization").is_some()).count()
    };
    assert!(signed(&script.server) >= 20 && signed(&new) >= 20);
}

#[test]
fn shards_add_their_checks_and_metrics_up() {
    let script =
        Script::new("export default () => check(http.get(`${URL}/${__VU}`), { good: true })");
    let files = [0, 1].map(|index| script.folder.path(&format!("{index}.json")));
    for (index, file) in files.iter().enumerate() {
        script.hosted(&format!("-c 2 -n 10 --seed 1 --shard {index}/2 -o {file}")).run().exits(0);
    }
    let merged = throng("merge").args(files).json();
    merged.has(&[("checks.0.passes", 10), ("metrics.http_req_duration.samples", 10)]);
    assert_eq!((script.count("/1"), script.count("/2")), (5, 5));
}

#[test]
fn a_key_of_thresholds_is_measured_without_a_condition_and_by_any_name_tag() {
    let script = Script::new(
        "export const options = { thresholds: { 'http_reqs{kind:a}': [], 'http_reqs{name:mine}': ['count==2'] } };
        export default () => {
          http.get(URL, { tags: { kind: 'a' } });
          exec.vu.tags.name = 'mine';
          http.batch([URL, URL, { url: URL, params: { tags: { name: 'other' } } }]);
        };",
    );
    for flags in ["", "--no-thresholds"] {
        let run = script.run(flags).json();
        run.all_ok(4).says("{ kind:a }").says("{ name:mine }");
        run.has(&[("metrics.http_reqs{kind:a}.samples", 1)]);
        run.has(&[("metrics.http_reqs{name:mine}.samples", 2)]);
    }
}

#[test]
fn a_script_reads_the_flags_in_its_own_options() {
    let script = Script::new(
        "export const options = { vus: 7, iterations: 7 };
        export const setup = () => void http.get(`${URL}/accounts/${options.vus + 1}`);
        export default () => http.get(`${URL}/of/${options.iterations}`);",
    );
    script.run("-u 2 -i 2").run().exits(0);
    assert_eq!(script.paths(), ["/accounts/3", "/of/2", "/of/2"]);
}

#[test]
fn a_byte_array_is_a_body() {
    let script = Script::new(
        "export default () => http.post(URL, new Uint8Array([65, 66, 67]).subarray(1))",
    );
    script.run("").json().all_ok(1);
    assert_eq!(str::from_utf8(&script.server.seen().requests[0].body).unwrap(), "BC");
}

#[test]
fn the_warning_about_a_timeout_names_the_parameter() {
    let script = Script::new(
        "export default () => { http.get(`${URL}/hang`, { timeout: 50 }); http.get(URL) }",
    );
    script.run("").json().warns("stalled_requests").says("a longer timeout parameter");
}
