//! The same figures give the same text.

use throng::RunResult;
use throng::metrics::{Distribution, EncodedHistogram};
use throng::render::{self, TextOptions};

use crate::support::*;
use crate::{Script, hello};

fn one_sample(value: u64) -> Option<EncodedHistogram> {
    let mut samples = Distribution::default();
    samples.record(value, 1);
    samples.encode()
}

fn text(run: &RunResult) -> String {
    let mut options = TextOptions::default();
    options.latency = true;
    render::text(run, options).unwrap()
}

/// wrk's text for a run, and the figures behind it. The server answers at most once, because
/// with one sample neither tool's histogram rounds anything.
fn wrks_run(only_reply: Response) -> (String, RunResult) {
    let server = Server::start(move |request| match request.number {
        0 => only_reply.clone(),
        _ => Response::nothing().then_hang(),
    });
    let script = Script::new(
        "function done(summary, latency, rates)
          local errors = summary.errors
          io.stderr:write(table.concat({ summary.duration, summary.requests, summary.bytes,
            errors.status, errors.connect, errors.read, errors.write, latency.max, rates.max }, ' '))
        end",
    );
    let wrk = script.on(&server, program("wrk").args(["-t1", "-c1", "-d3", "-T9", "-L"])).run();
    let figures: Vec<u64> = wrk.stderr.split(' ').map(|word| word.parse().unwrap()).collect();
    let [micros, completed, bytes, not_ok, connect, read, write, latency, rate] = figures[..]
    else {
        panic!("{wrk}")
    };
    let mut run = RunResult::default();
    run.url = server.url();
    (run.plan.threads, run.plan.connections, run.plan.duration_s) = (1, 1, Some(3.0));
    run.elapsed_s = micros as f64 / 1e6;
    run.requests_per_sec = Some(completed as f64 / run.elapsed_s);
    (run.requests.completed, run.requests.ok) = (completed, completed - not_ok);
    (run.errors.connect, run.errors.read, run.errors.write) = (connect, read, write);
    (run.requests.failed, run.bytes.read) = (connect + read + write, bytes);
    if completed > 0 {
        run.histograms.latency_ns = one_sample(latency * 1000);
        run.histograms.thread_requests_per_sec = one_sample(rate);
    }
    (wrk.stdout, run)
}

#[test]
#[ignore = "needs wrk"]
fn whole_reports_are_the_same() {
    let replies = [
        Response::ok(),
        Response::new(200, &[], noise(5000)).after(ms(20)),
        Response::new(200, &[], noise(3 << 20)).after(ms(900)),
        Response::status(500).after(ms(1200)).then_close(),
        Response::nothing().then_hang(),
    ];
    for thread in replies.map(|reply| std::thread::spawn(|| wrks_run(reply))) {
        let (expected, mut run) = thread.join().unwrap();
        // An exact half, such as 1.005 ms, falls either way with the width of the machine's floats.
        let nanos = run.histograms.latency_ns.as_ref().map(|samples| samples.max);
        let texts = [-1, 1].map(|nudge| {
            run.histograms.latency_ns =
                nanos.and_then(|nanos| one_sample(nanos.strict_add_signed(nudge)));
            text(&run)
        });
        assert!(texts.contains(&expected), "wrk:\n{expected}throng:\n{}", texts[0]);
    }
}

/// Pairs each value with its text from one of the formatting functions that wrk exports.
fn formatted_by_wrk(function: &str, values: impl IntoIterator<Item = u64>) -> Vec<(u64, String)> {
    let values: Vec<u64> = values.into_iter().collect();
    let script = Script::new(&format!(
        "local ffi = require 'ffi'
        ffi.cdef 'char *call(double)'
        local bridge = ffi.load(os.getenv('BRIDGE'))
        for value in ('{values:?}'):gmatch('%d+') do print(ffi.string(bridge.call(value + 0))) end
        os.exit(0)"
    ));
    // LuaJIT cannot pass a long double.
    let source =
        format!("char *{function}(long double); char *call(double n) {{ return {function}(n); }}");
    let (source, bridge) = (script.0.write("bridge.c", source), script.0.path("bridge.so"));
    program("cc").args(["-shared", "-fPIC", "-o", &bridge, &source]).run().exits(0);
    let wrk = script.on(&hello(), program("wrk").env("BRIDGE", &bridge)).run();
    assert_eq!(wrk.stdout.lines().count(), values.len(), "{wrk}");
    values.into_iter().zip(wrk.stdout.lines().map(String::from)).collect()
}

fn around(boundaries: impl IntoIterator<Item = u64>) -> impl Iterator<Item = u64> {
    boundaries.into_iter().flat_map(|boundary| boundary - 4..=boundary + 4)
}

/// A word of throng's text, by line and position, for a run that `fill` has given one figure.
fn word(line: usize, position: usize, fill: impl FnOnce(&mut RunResult)) -> String {
    let mut run = RunResult::default();
    run.plan.duration_s = Some(1.0);
    fill(&mut run);
    text(&run).lines().nth(line).unwrap().split_whitespace().nth(position).unwrap().into()
}

#[test]
#[ignore = "needs wrk"]
fn every_unit_changes_where_wrks_does() {
    let times = around([5, 850, 1000, 850_000, 999_990, 1_000_000, 51_000_000, 60_000_000]);
    let long_times = around([3_060_000_000, 3_600_000_000, 59_000_000_000]);
    for (micros, wrks) in formatted_by_wrk("format_time_us", times.chain(long_times)) {
        // On purpose: wrk cuts this to 1000.00m in its first column.
        let expected = if wrks == "1000.00ms" { "1.00s" } else { &wrks };
        let fill = |run: &mut RunResult| run.histograms.latency_ns = one_sample(micros * 1000);
        assert_eq!(word(3, 3, fill), expected, "{micros} us");
    }
    let steps = (0..5).flat_map(|power| [850, 1000].map(|step| step * 1000u64.pow(power)));
    for (rate, wrks) in formatted_by_wrk("format_metric", around(steps)) {
        let fill = |run: &mut RunResult| run.histograms.thread_requests_per_sec = one_sample(rate);
        assert_eq!(word(4, 3, fill), wrks, "{rate} a second");
    }
    let steps = (1..6).flat_map(|power| [85, 100].map(|share| share * 1024u64.pow(power) / 100));
    for (bytes, wrks) in formatted_by_wrk("format_binary", around(steps)) {
        assert_eq!(word(10, 4, |run| run.bytes.read = bytes), wrks + "B", "{bytes} bytes");
    }
    for (seconds, wrks) in formatted_by_wrk("format_time_s", (1..300).chain(around([3060, 7200]))) {
        assert_eq!(word(0, 1, |run| run.plan.duration_s = Some(seconds as f64)), wrks);
    }
}
