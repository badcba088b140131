//! When iterations begin and end, and how many requests overlap.

use std::collections::BTreeSet;

use crate::*;

fn scenario(settings: &str, body: &str) -> Script {
    Script::new(&format!(
        "export const options = {{ scenarios: {{ it: {{ {settings} }} }} }};\nexport default function () {{ {body} }}"
    ))
}

fn sum(run: &Outcome, metric: &str) -> u64 {
    run.json["metrics"][metric]["values"]["count"].as_f64().unwrap_or(0.0) as u64
}

#[test]
fn every_arrival_is_made_or_dropped() {
    for (settings, due) in [
        ("executor: 'constant-arrival-rate', rate: 3000, timeUnit: '1m', duration: '1s'", 50),
        ("executor: 'ramping-arrival-rate', stages: [{ duration: '1s', target: 101 }]", 50),
    ] {
        let script = scenario(
            &format!("{settings}, preAllocatedVUs: 2, maxVUs: 60"),
            "http.get(`${URL}/slow/100`)",
        );
        let run = script.run("--threads 2").json();
        run.exits(0).all_ok(due);
        assert_eq!((sum(&run, "iterations"), script.count("/slow")), (due, due), "{run}");

        let script =
            scenario(&format!("{settings}, preAllocatedVUs: 2"), "http.get(`${URL}/slow/300`)");
        let run = script.run("--threads 2").json();
        assert!((1..=10).contains(&script.count("/slow")), "{run}");
        assert_eq!(script.count("/slow") + sum(&run, "dropped_iterations"), due, "{run}");
    }
}

#[test]
fn a_ramp_brings_each_user_in_no_sooner_than_its_time() {
    let settings = "executor: 'ramping-vus', startVUs: 0, stages: [{ duration: 600, target: 3 }, { duration: 2000, target: 3 }]";
    let body = "if (__ITER === 0) http.get(`${URL}/${__VU}/${Date.now() - exec.scenario.startTime + 2 >= 200 * __VU}`); sleep(0.1)";
    let script = scenario(settings, body);
    script.run("").run().exits(0);
    assert_eq!(
        BTreeSet::from_iter(script.paths()),
        ["/1/true", "/2/true", "/3/true"].map(String::from).into()
    );
}

#[test]
fn an_iteration_past_the_graceful_stop_is_interrupted_and_not_counted() {
    let settings = "executor: 'constant-vus', vus: 3, duration: '500ms', gracefulStop: '500ms'";
    let body = "try { [() => sleep(999), () => http.get(`${URL}/hang`), () => { for (;;); }][__VU - 1]() } finally { http.get(`${URL}/late`) }";
    let script = scenario(settings, body);
    script.run("").run().exits(0).prints("0 complete and 3 interrupted iterations");
    let run = script.run("").json();
    run.has(&[("requests.unfinished", 1), ("requests.failed", 0)]);
    assert_eq!((sum(&run, "http_reqs"), script.count("/late")), (0, 0));
}

#[test]
fn iterations_left_at_the_longest_duration_are_dropped() {
    for executor in ["shared-iterations', iterations: 20", "per-vu-iterations', iterations: 10"] {
        let script =
            scenario(&format!("executor: '{executor}, vus: 2, maxDuration: 300"), "sleep(0.2)");
        let run = script.run("").json();
        assert!(sum(&run, "iterations") <= 4, "{run}");
        assert_eq!(sum(&run, "iterations") + sum(&run, "dropped_iterations"), 20, "{run}");
    }
}

#[test]
fn a_batch_overlaps_up_to_its_limit_and_keeps_its_connections() {
    let script = Script::new("export default () => http.batch(Array(8).fill(`${URL}/slow/100`))");
    script.run("-i 2 --batch-per-host 4").json().exits(0).all_ok(16);
    assert_eq!(script.server.seen().connections, 4);
    script.run("-i 3 --batch 2 --no-vu-connection-reuse").json().exits(0).all_ok(24);
    assert_eq!(script.server.seen().connections, 4 + 6);
}

#[test]
fn rps_and_the_least_duration_slow_the_load() {
    let script = Script::new("export default () => http.get(URL)");
    script.run("-u 5 -i 11 --rps 20").json().all_ok(11).within("elapsed_s", 0.5..);
    script.run("-i 3 --min-iteration-duration 200ms").json().all_ok(3).within("elapsed_s", 0.6..);
}

#[test]
fn a_threshold_can_end_the_test_and_teardown_still_runs() {
    let script = Script::new(
        "export const options = { vus: 1, duration: '1h', thresholds: { http_req_failed: [{ threshold: 'rate<0.1', abortOnFail: true }] } };
        export default () => { http.get(`${URL}/status/500`); sleep(0.1) };
        export const teardown = () => http.get(`${URL}/teardown`);",
    );
    script.run("").run().exits(99).says("abortOnFail").prints("✗ 'rate<0.1' rate=");
    assert_eq!(script.count("/teardown"), 1);
    script.run("-i 1 --no-thresholds").run().exits(0);
}

#[test]
fn a_signal_ends_the_test_with_its_summary() {
    let script = Script::new(
        "export default () => { http.get(URL); sleep(0.01) };
        export const teardown = () => http.get(`${URL}/teardown`);",
    );
    let running = script.run("-d 1h").spawn();
    script.server.await_requests(3);
    running.signal(rustix::process::Signal::INT);
    running.wait().exits(105).prints("http_reqs");
    assert_eq!(script.count("/teardown"), 1);
}

#[test]
fn a_request_that_the_end_cuts_short_fails_nothing() {
    let script = Script::new(
        "export default () => check(http.get(`${URL}/${__ITER ? 'hang' : 'json'}`), { ok: (it) => it.status === 200 })",
    );
    let running = script.run("-d 1h").spawn();
    script.server.await_requests(2);
    running.signal(rustix::process::Signal::INT);
    let run = running.wait();
    run.exits(105).prints("checks_failed......: 0.00%").prints("1 complete and 1 interrupted");
    assert!(!run.stderr.contains("request timeout"), "{run}");

    let run = script.hosted("-c 1 -d 2s -T 60s").json();
    run.has(&[("requests.unfinished", 1), ("checks.0.passes", 1), ("checks.0.fails", 0)]);
    run.has(&[("metrics.http_req_failed.samples", 1)]);
}
