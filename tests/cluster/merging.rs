//! `throng merge`.

use rustix::process::Signal;

use crate::*;

#[test]
fn percentiles_are_those_of_all_samples_together() {
    // One connection, and so one shard, is slow: an average of percentiles would be far off.
    let server = Server::start(|request| match request.connection {
        0 => Response::status(503).after(ms(30)),
        _ => Response::ok(),
    });
    let folder = Folder::new();
    let command = throng("-n 120 -c 3").args([&server.url(), "--start-at", &in_seconds(1.0)]);
    let files = Vec::from_iter((0..3).map(|index| folder.path(&format!("{index}.json"))));
    let start = |index: usize| {
        command.clone().args(["--shard", &format!("{index}/3"), "-o", &files[index]]).spawn()
    };
    for shard in [0, 1, 2].map(start) {
        shard.wait();
    }
    let merged = throng("merge").args(&files).json();
    merged.exits(0).has(&[("status.200", 80), ("status.503", 40), ("not_ok.status", 40)]);
    assert_percentiles_of_all_samples(&merged, &files);
    let slow = files.iter().position(|file| read(file).requests.ok == 0).unwrap();
    merged.warns("error_responses").says(&format!("shard {slow} on ")).says("40 of 40 responses");

    let saved = folder.path("merged.json");
    let text = throng("merge --latency --require p99<1ms -o").arg(&saved).args(&files).run();
    text.exits(3).prints("120 requests in").says("FAIL: p99<1ms");
    throng("report").arg(&saved).run().exits(0).prints("120 requests in");
}

#[test]
fn intervals_merge_from_their_histograms() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let shard = &run_shards(&throng("-n 20 -c 2").arg(server.url()), 2, &folder);
    let mut runs = [0, 1].map(|index| (index.to_string(), read(&shard[index])));
    for ((_, run), millis) in runs.iter_mut().zip([1..=90, 91..=100]) {
        let mut samples = Distribution::default();
        millis.for_each(|millis| samples.record(millis * 1_000_000, 1));
        run.intervals.truncate(1);
        let record = run.shard.as_mut().unwrap();
        (record.started_unix_s, record.interval_latency_ns) = (0.0, vec![samples.encode()]);
    }
    let latency = throng::results::merge(&runs, false).unwrap().intervals[0].latency_ms;
    assert_eq!([latency.p50, latency.p95].map(|it| it.unwrap().round()), [50.0, 95.0]);
}

#[test]
fn shards_that_ran_one_after_another_do_not_add_their_rates() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let files = [0, 1].map(|index| {
        let file = folder.path(&format!("{index}.json"));
        let flags = ["--shard", &format!("{index}/2"), "-o", &file, &server.url()];
        throng("-R 200 -n 40 -c 2").args(flags).run().exits(0);
        file
    });
    let merged = throng("merge").args(&files).json();
    merged
        .all_ok(40)
        .warns("shards_apart")
        .says("never all ran together")
        .within("ok_per_sec", ..=100.0);
    for interval in merged.get("intervals").as_array().unwrap() {
        let rate = interval["ok"].as_f64().unwrap() / interval["duration_s"].as_f64().unwrap();
        assert!(rate <= 101.0 || merged.figure("elapsed_s") > 1.0, "{interval}");
    }
}

#[test]
fn what_is_not_one_whole_run_is_refused() {
    let (server, folder, other) = (Server::always(Response::ok()), Folder::new(), Folder::new());
    let ours = run_shards(&throng("-n 9").arg(server.url()), 3, &folder);
    let theirs = run_shards(&throng("-n 9 -m PUT").arg(server.url()), 3, &other);
    let whole = folder.path("whole.json");
    throng("-n 1 -o").args([&whole, &server.url()]).run().exits(0);
    let empty = folder.write("empty.json", "");
    let damaged = folder
        .write("damaged.json", folder.read("2.json").replace("\"hdr\": \"", "\"hdr\": \"AAAA"));
    for (last, problem) in [
        (&theirs[2], "shards of different runs"),
        (&ours[1], "shard 1 is given twice"),
        (&whole, "whole.json is not a shard"),
        (&empty, "empty.json: the file is empty"),
        (&damaged, "damaged.json: a histogram in it is damaged"),
    ] {
        throng("merge").args([&ours[0], &ours[1], last]).run().refuses(problem);
    }
    throng("merge").args(&ours[..2]).run().refuses("shard 2");
    throng("merge -o").arg(&ours[0]).args(&ours).run().refuses("is also an input");

    let partial = throng("merge --partial").args([&ours[0], &empty, &ours[2]]).json();
    partial.all_ok(6).warns("partial_result").is("merged.partial", true).is("merged.missing", [1]);
    throng("merge --partial").args(&ours).json().all_ok(9).is("merged.partial", false);
}

#[test]
fn a_shard_that_was_stopped_does_not_pass_for_whole() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let file = folder.path("0.json");
    let running = throng("-d 50s -R 50 --shard 0/1 -o").args([&file, &server.url()]).spawn();
    server.await_requests(3);
    running.signal(Signal::TERM);
    running.wait().exits(143);
    throng("merge").arg(&file).run().refuses("ended early");
    throng("merge --partial").arg(&file).json().warns("partial_result").is("interrupted", true);
}

#[test]
fn a_thousand_shards_merge_with_few_lines_of_warnings() {
    let (server, folder) = (Server::always(Response::status(500)), Folder::new());
    let first = throng("-n 2000 -c 1000 --shard 0/1000").arg(server.url()).json();
    let files = (0..1000).map(|index| {
        let mut shard = first.json.clone();
        shard["shard"]["index"] = index.into();
        folder.write(&format!("{index}.json"), shard.to_string())
    });
    let merged = throng("merge").args(files).json();
    merged.exits(3).has(&[("status.500", 2000)]).says("and 984 more too");
    merged.is("merged.shards.999.warnings.0.code", "error_responses");
    assert!(merged.stderr.lines().count() < 30, "{merged}");
}
