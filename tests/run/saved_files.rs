//! Files that released versions saved still open, whole. They are never rewritten: a new release
//! gets a folder of its own. In `0.1.0`, only the shards' host name was changed.

use serde_json::Value;

use crate::support::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

fn every_file() -> Vec<String> {
    let entries = |folder| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries(std::path::PathBuf::from(FIXTURES)).flat_map(entries);
    let files: Vec<_> = files.map(|file| file.to_str().unwrap().into()).collect();
    assert!(files.len() >= 13);
    files
}

fn released(name: &str) -> String {
    format!("{FIXTURES}/0.1.0/{name}.json")
}

fn json(file: &str) -> Value {
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
}

/// Later versions may add keys, and add to the end of a list.
fn assert_kept(saved: &Value, reopened: &Value, place: &str) {
    match saved {
        Value::Object(members) => {
            for (key, value) in members {
                let place = format!("{place}.{key}");
                let kept = reopened.get(key).unwrap_or_else(|| panic!("{place} is lost"));
                assert_kept(value, kept, &place);
            }
        }
        Value::Array(items) => {
            for (at, item) in items.iter().enumerate() {
                assert_kept(item, &reopened[at], &format!("{place}[{at}]"));
            }
        }
        value => assert_eq!(value, reopened, "{place}"),
    }
}

#[test]
fn every_saved_value_survives_reading_and_writing() {
    for file in every_file() {
        let reopened = throng("report --json").arg(&file).run();
        assert_kept(&json(&file), &reopened.exits(0).json, &file);
    }
}

#[test]
fn every_saved_file_is_reported_in_every_format() {
    for file in every_file() {
        let (saved, folder) = (json(&file), Folder::new());
        let name = saved["runs"][0]["target"].as_str().or(saved["url"].as_str()).unwrap();
        let is_run = saved["kind"] == "run";
        let mut report = throng("report --details").arg(&file);
        for format in ["jsonl", "csv", "md", "html"].into_iter().chain(is_run.then_some("hgrm")) {
            report = report.args(["-o", &folder.path(&format!("report.{format}"))]);
        }
        report.run().exits(0).prints(name);
        assert!(folder.read("report.html").contains(name), "{file}");
        assert!(folder.read("report.md").contains('|'), "{file}");
        assert!(folder.read("report.csv").lines().count() > 1, "{file}");
        assert!(!is_run || folder.read("report.hgrm").contains("#[Mean"), "{file}");
        let runs = saved["runs"].as_array().into_iter().flatten().chain([&saved]);
        let intervals = runs.filter_map(|run| run["intervals"].as_array()).flatten();
        assert_eq!(folder.read("report.jsonl").lines().count(), intervals.count(), "{file}");
    }
}

#[test]
fn saved_shards_merge_into_the_same_run() {
    let shards = [released("shard-0"), released("shard-1")];
    let merged = throng("merge --require p99<1s").args(shards).json();
    assert_kept(&json(&released("merged")), &merged.all_ok(120).json, "merged");
}

#[test]
fn saved_runs_of_every_kind_are_compared() {
    let files = ["run", "scenario", "merged", "search", "study"].map(released);
    let compared = throng("compare").args(files).json();
    assert_eq!(compared.exits(0).get("runs").as_array().unwrap().len(), 1 + 1 + 1 + 3 + 8);
}

#[test]
fn a_killed_sweep_is_reported_and_resumed() {
    let reported = throng("report").arg(released("killed-sweep")).json();
    reported.exits(0).has(&[("points.0.runs", 1), ("points.1.runs", 1)]).is("interrupted", true);

    // The sweep's servers are now on other ports.
    let [old, new] = [(); 2].map(|()| Server::start(|_| Response::new(200, &[], "Hello, world!")));
    let saved = std::fs::read_to_string(released("killed-sweep"))
        .unwrap()
        .replace("http://127.0.0.1:28414/", &old.url())
        .replace("http://127.0.0.1:28415/", &new.url());
    let folder = Folder::new();
    let file = folder.write("sweep.json", saved);
    let before = json(&file);
    let resumed = throng("sweep --resume -c 2 -R 50 --repeats 2 -d 400ms -o")
        .args([file, format!("old={}", old.url()), format!("new={}", new.url())])
        .json();
    resumed.exits(0).has(&[("points.0.runs", 2), ("points.1.runs", 2)]).is("interrupted", false);
    assert_kept(&before["runs"], resumed.get("runs"), "runs");
    // One run is 20 requests, after 4 of warm-up.
    for server in [old, new] {
        assert!((1..40).contains(&server.seen().requests.len()));
    }
}
