//! Each script of `scripts/` has a snapshot of all that can be seen of it: its requests, its counts
//! and its exit code. The ignored test holds the real k6 to the same snapshots.

use std::fmt::Write;

use regex::Regex;
use serde_json::Value;

use crate::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/k6/scripts");

/// The script, and its flags.
const CASES: [(&str, &str); 16] = [
    ("requests.js", ""),
    ("responses.js", ""),
    ("cookies.js", "-i 2"),
    ("html.js", ""),
    ("events.js", ""),
    ("libraries.js", ""),
    ("modules.ts", "-e GREETING=hello"),
    ("common.js", ""),
    ("lifecycle.js", ""),
    ("scenarios.js", ""),
    ("scenarios.js", "-i 3 --tag from=flag --user-agent agent/1 --no-connection-reuse"),
    ("thresholds.js", ""),
    ("endings.js", "-e END=abort"),
    ("endings.js", "-e END=setup"),
    ("endings.js", "-e END=teardown"),
    ("endings.js", "-e END=fail"),
];

fn transcript(tool: Command, script: &str, flags: &str) -> String {
    let (server, folder) = (Server::start(answer), Folder::new());
    let export = folder.write("export.json", "{}");
    let outcome = (tool.args(["run", "--quiet", "--no-usage-report", "--address", ""]))
        .args(["--summary-export", &export, &format!("{FOLDER}/{script}")])
        .args(flags.split_whitespace())
        .env("BASE_URL", &format!("http://{}", server.address()))
        .env("K6_AUTO_EXTENSION_RESOLUTION", "false")
        .run();
    let request = |request: &std::sync::Arc<Request>| {
        let mut lines = Vec::from_iter(request.head.trim_end().lines());
        lines[1..].sort_unstable();
        lines.retain(|line| {
            !line.starts_with("Host: 127") && *line != "User-Agent: Grafana k6/1.2.3"
        });
        format!("{} {}", lines.join(" | "), request.body.escape_ascii())
            .trim_end()
            .replace(" HTTP/1.1", "")
            + "\n"
    };
    let mut requests = Vec::from_iter(server.seen().requests.iter().map(request));
    requests.sort();
    let mut text = format!("exit {:?}\n{}", outcome.code, requests.concat());
    let summary: Value = serde_json::from_str(&folder.read("export.json")).unwrap();
    for (name, metric) in summary["metrics"].as_object().into_iter().flatten() {
        let keys = match name.split(['_', '{']).next() {
            Some("my") => {
                &["count", "value", "passes", "fails", "min", "med", "max", "p(90)", "thresholds"][..]
            }
            Some("data" | "vus") => continue,
            _ => &["count", "passes", "fails", "thresholds"],
        };
        let figure = |key: &&str| {
            let value = metric.get(*key)?;
            Some(
                value
                    .as_f64()
                    .map_or_else(|| format!(" {key} {value}"), |it| format!(" {key} {it:.4}")),
            )
        };
        writeln!(text, "{name}:{}", String::from_iter(keys.iter().filter_map(figure))).unwrap();
    }
    write_checks(&summary["root_group"], &mut text);
    let varying = Regex::new(&format!("[0-9a-f]{{60}}|{}", server.address().port())).unwrap();
    varying.replace_all(&text, "N").into()
}

fn write_checks(group: &Value, text: &mut String) {
    let values = |key: &str| group[key].as_object().into_iter().flat_map(|all| all.values());
    for it in values("checks") {
        writeln!(text, "check {} {} {}/{}", it["path"], it["id"], it["passes"], it["fails"])
            .unwrap();
    }
    values("groups").for_each(|inner| write_checks(inner, text));
}

fn hold_to_snapshots(tool: fn() -> Command) {
    for (script, flags) in CASES {
        let name = format!("{script} {flags}");
        let name = Vec::from_iter(
            name.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).take(5),
        );
        insta::assert_snapshot!(name.join("_"), transcript(tool(), script, flags));
    }
}

#[test]
fn throng_does_what_the_snapshots_say() {
    hold_to_snapshots(|| throng(""));
}

#[test]
#[ignore = "needs k6 1.2.3"]
fn k6_does_what_the_snapshots_say() {
    hold_to_snapshots(|| program("k6"));
}

#[test]
#[ignore = "needs k6 and nginx"]
fn both_speak_http2_where_a_server_offers_it() {
    let identity = Identity::self_signed("127.0.0.1");
    let keys = format!("ssl_certificate {}; ssl_certificate_key {};", identity.cert, identity.key);
    for tool in [throng(""), program("k6")] {
        let nginx =
            Nginx::start("ssl http2", &format!("{keys} location / {{ return 200 hello; }}"));
        let script = Script::new(
            "export const options = { thresholds: { checks: ['rate==1'] } };
            export default () => check([http.get(__ENV.SECURE), ...http.batch([__ENV.SECURE, URL])], {
              protocols: (all) => `${all.map((it) => it.proto)}` === 'HTTP/2.0,HTTP/2.0,HTTP/1.1',
              body: ([it]) => it.body === 'hello' && it.headers['Content-Length'] === '5',
            });",
        );
        let flags = "run -i 3 --no-usage-report --address 127.0.0.1:0 --insecure-skip-tls-verify";
        let command =
            tool.args(flags.split(' ')).arg(script.path()).env("BASE_URL", &script.base());
        command.env("SECURE", &format!("https://{}", nginx.address())).run().exits(0);
        assert_eq!((nginx.finish().len(), script.count("")), (6, 3));
    }
}
