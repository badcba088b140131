//! `docs/run.schema.json` describes what is written.

use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::support::*;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/run.schema.json");

fn generated() -> Value {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    generator.into_root_schema_for::<throng::RunResult>().into()
}

#[test]
fn the_published_schema_is_current() {
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(FILE, format!("{:#}\n", generated())).unwrap();
    }
    let published: Value = serde_json::from_slice(&std::fs::read(FILE).unwrap()).unwrap();
    assert!(published == generated(), "run: UPDATE_SCHEMA=1 cargo test --test run schema");
}

#[test]
fn real_results_fit_the_schema() {
    let validator = jsonschema::validator_for(&generated()).unwrap();
    let tls = Identity::self_signed("127.0.0.1").server_config(&rustls::version::TLS13, None);
    let secure = ServerOptions { tls: Some(tls), ..Default::default() };
    for (flags, server) in [
        ("-n 5", Server::always(Response::ok())),
        ("-n 5 --require p99<1s", Server::always(Response::nothing().then_close())),
        ("-d 100ms -R 50..90 --dist exp -H A:b --body c", Server::always(Response::status(500))),
        ("-n 5 --insecure", secure.start(|_| Response::ok())),
    ] {
        let mut run = throng(flags).arg(server.url()).json();
        let errors: Vec<_> = validator.iter_errors(&run.json).map(|e| e.to_string()).collect();
        assert!(errors.is_empty(), "{errors:?}\n{run}");

        run.json["latency_ms"].as_object_mut().unwrap().remove("p99");
        assert!(!validator.is_valid(&run.json), "a figure may be null, but not absent");
    }
}
