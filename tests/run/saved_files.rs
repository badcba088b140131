//! Files that released versions saved still open, whole. They are never rewritten: a new format
//! gets a folder of its own.

use serde_json::Value;

use crate::support::*;

/// Later versions may add keys.
fn assert_kept(saved: &Value, reopened: &Value, place: &str) {
    match saved {
        Value::Object(members) => members
            .iter()
            .for_each(|(key, value)| assert_kept(value, &reopened[key], &format!("{place}.{key}"))),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(at, item)| assert_kept(item, &reopened[at], &format!("{place}[{at}]"))),
        value => assert_eq!(value, reopened, "{place}"),
    }
}

#[test]
fn every_saved_format_opens_whole() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
    let files: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(files.len() >= 3);
    for file in files {
        let saved = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        let reopened = throng("report --json").arg(&file).run();
        assert_kept(
            &saved,
            &serde_json::from_str(&reopened.exits(0).stdout).unwrap(),
            &file.to_string_lossy(),
        );
        throng("report --details").arg(&file).run().exits(0);
    }
}
