//! The schemas in `docs` describe what is written.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;
use throng::RunResult;
use throng::results::{SearchResult, SearchesResult, StudyResult};

use crate::support::*;

fn generated<T: JsonSchema>() -> Value {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    generator.into_root_schema_for::<T>().into()
}

/// It must fit, and no longer once the key at the JSON pointer `needed` is gone.
fn assert_fits<T: JsonSchema>(mut result: Value, needed: &str) {
    let validator = jsonschema::validator_for(&generated::<T>()).unwrap();
    let errors: Vec<_> = validator.iter_errors(&result).map(|e| e.to_string()).collect();
    assert!(errors.is_empty(), "{errors:?}\n{result}");

    let (parent, key) = needed.rsplit_once('/').unwrap();
    result.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(key).unwrap();
    assert!(!validator.is_valid(&result), "a figure may be null, but not absent");
}

#[test]
fn the_published_schemas_are_current() {
    for (name, schema) in [
        ("run", generated::<RunResult>()),
        ("study-result", generated::<StudyResult>()),
        ("search-result", generated::<SearchResult>()),
        ("searches-result", generated::<SearchesResult>()),
    ] {
        let file = format!("{}/docs/{name}.schema.json", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(&file, format!("{schema:#}\n")).unwrap();
        }
        let published: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        assert!(published == schema, "{name}: run UPDATE_SCHEMA=1 cargo test --test run schema");
    }
}

#[test]
fn real_runs_fit_their_schema() {
    let tls = Identity::self_signed("127.0.0.1").server_config(&rustls::version::TLS13, None);
    let secure = ServerOptions { tls: Some(tls), ..Default::default() };
    for (flags, server) in [
        ("-n 5", Server::always(Response::ok())),
        ("-n 5 --require p99<1s", Server::always(Response::nothing().then_close())),
        ("-d 100ms -R 50..90 --dist exp -H A:b --body c", Server::always(Response::status(500))),
        ("-n 5 --insecure", secure.start(|_| Response::ok())),
    ] {
        let run = throng(flags).arg(server.url()).json();
        assert_fits::<RunResult>(run.json.clone(), "/latency_ms/p99");
    }
}

#[test]
fn real_sweeps_comparisons_and_searches_fit_their_schemas() {
    let (folder, server) = (Folder::new(), Server::always(Response::ok()));
    let result = |flags: &str, words: &[String]| {
        throng(flags).env("XDG_STATE_HOME", &folder.path("state")).args(words).json().json.clone()
    };
    let targets = ["a", "b"].map(|name| format!("{name}={}", server.url()));
    let imported = ["wrk.txt", "ab.txt", "oha.json", "k6-export.json"]
        .map(|name| format!("{}/tests/study/fixtures/{name}", env!("CARGO_MANIFEST_DIR")));
    for study in [
        result("sweep -n 5 -c 1,2 --repeats 2 --warmup 0 --price a=5 --require p99<9s", &targets),
        result("sweep -n 5 -R 200 --repeats 2 --warmup 0 --max-regression 5%", &targets),
        result("sweep -c 2 --budget 3s", &targets[..1]),
        result("compare", &imported),
    ] {
        assert_fits::<StudyResult>(study, "/points/0/ratio/low");
    }
    let search = "search -R 20..40 -d 200ms --warmup 0 --require p50<5s";
    assert_fits::<SearchResult>(result(search, &[server.url()]), "/max_rate");
    assert_fits::<SearchesResult>(result(search, &targets), "/searches/1/search/max_rate");
}
