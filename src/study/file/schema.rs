//! Makes the published schema of study files from the flags that a plan declares.

use serde_json::{Map, Value, json};

use crate::plan::Flag;

fn property(description: &str, is_list: bool) -> Value {
    match is_list {
        true => json!({
            "description": description,
            "type": ["string", "number", "array"],
            "items": { "type": ["string", "number"] },
        }),
        false => json!({ "description": description, "type": ["string", "number"] }),
    }
}

/// A table with its own keys and every setting of a run.
fn table(description: &str, required: &[&str], own: &[(&str, &str)]) -> Value {
    let mut keys = Map::new();
    for flag in Flag::all().filter(super::is_key) {
        let mut setting = property(&flag.0.get_help().unwrap().to_string(), flag.is_list());
        if flag.is_switch() {
            // A matrix fills a string.
            setting["type"] = json!(["boolean", "string"]);
            setting["pattern"] = json!(r"^(true|false|\{\{.+\}\})$");
        }
        if flag.long() == "expect" {
            setting["type"] = json!("object");
        }
        keys.extend([(flag.long().into(), setting.clone()), (flag.key(), setting)]);
    }
    let headers = json!({
        "description": "Headers by name, added to every request",
        "type": "object",
        "additionalProperties": { "type": "string" },
    });
    keys.insert("headers".into(), headers);
    for (key, description) in own {
        keys.insert(
            (*key).into(),
            property(description, matches!(*key, "watch" | "max_regression")),
        );
    }
    json!({
        "description": description,
        "type": "object",
        "required": required,
        "properties": keys,
        "additionalProperties": false,
    })
}

#[test]
fn the_published_schema_is_current() {
    let target = [
        ("name", "Its name in tables"),
        ("url", "A case's path is added to it"),
        ("start", "A shell command that starts the server. It is awaited, watched and stopped"),
        ("start_timeout", "How long reset may take, and the server to answer after it or start"),
        ("reset", "A shell command to run before each run"),
        ("server_cpus", "The cores of what start and reset run, such as 4-7"),
        ("version", "A shell command, whose first line of output goes into the report"),
        ("price", "Per month"),
        ("watch", "Names or ids of processes to watch, or ssh://HOST/NAME"),
    ];
    let case = [("name", "Its name in tables"), ("path", "Added to the target's URL")];
    let top = [
        ("title", "The heading of the report"),
        ("notes", "What a reader of the report should know"),
        ("repeats", "Runs per point"),
        ("precision", "Adds rounds to a row until its interval is within this, such as \"2%\""),
        ("budget", "The most that the whole sweep may take, such as \"10m\""),
        ("max_regression", "How much worse than the baseline a target may be, such as \"5%\""),
    ];
    let mut target = table("A server. The first is the baseline", &["name", "url"], &target);
    target["properties"]["matrix"] = json!({
        "description": "Makes one target for each combination, with {{ name }} filled in its strings",
        "type": "object",
        "minProperties": 1,
        "additionalProperties": {
            "type": "array",
            "minItems": 1,
            "items": { "type": ["string", "number", "boolean"] },
        },
    });
    let case = table("One kind of request", &["name"], &case);
    let mut schema = table("A throng study: targets x cases x load levels x repeats", &[], &top);
    schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    schema["properties"]["target"] = json!({ "type": "array", "items": target });
    schema["properties"]["case"] = json!({ "type": "array", "items": case });

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/study.schema.json");
    let schema = serde_json::to_string_pretty(&schema).unwrap() + "\n";
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(path, &schema).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == schema, "run with UPDATE_SCHEMA=1");
}
