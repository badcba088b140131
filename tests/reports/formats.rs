//! Each format against the JSON of the same result.

use serde_json::Value;

use crate::support::{Folder, Response, Server, ms};
use crate::{between, csv_rows, report, samples, throng};

const FORMATS: [&str; 5] = ["html", "md", "csv", "jsonl", "hgrm"];

#[test]
fn a_saved_run_gives_the_files_that_the_live_one_did() {
    let (folder, server) = (Folder::new(), Server::always(Response::ok()));
    let outputs = FORMATS.map(|format| format!("--output={}", folder.path(&format!("a.{format}"))));
    let command = throng("-n 50 -c 2").args(outputs).args(["-o", &folder.path("a.json")]);
    command.arg(server.url()).run().exits(0).prints("50 requests in");
    for format in FORMATS {
        let again = report(&format!("--format {format}"), &folder.path("a.json"));
        assert!(again.len() > 100 && again == folder.read(&format!("a.{format}")), "{format}");
    }
    let json: Value = serde_json::from_str(&folder.read("a.json")).unwrap();
    let ttfb: f64 = csv_rows(&folder.read("a.csv"))[0]["ttfb_p99_ms"].parse().unwrap();
    assert_eq!(ttfb, json["ttfb_ms"]["p99"]);
}

#[test]
fn every_format_has_the_figures_of_a_study() {
    let folder = Folder::new();
    let file = samples::study(&folder, &["old", "new"], &[4, 8, 16, 32], 3);
    let json: Value = serde_json::from_str(&report("--json", &file)).unwrap();
    let rows = csv_rows(&report("--format csv", &file));
    assert_eq!(rows.len(), 8);
    for (row, point) in rows.iter().zip(json["points"].as_array().unwrap()) {
        assert_eq!(
            [&row["target"], &row["verdict"]],
            [&point["target"], &point["verdict"]].map(|text| text.as_str().unwrap())
        );
        for (column, path) in [
            ("connections", "/connections"),
            ("ok_per_sec", "/ok_per_sec/mean"),
            ("ok_per_sec_high", "/ok_per_sec/high"),
            ("p99_ms", "/latency_ms/p99"),
            ("ratio_low", "/ratio/low"),
            ("server_peak_memory_bytes", "/server/0/peak_memory_bytes"),
        ] {
            assert_eq!(row[column].parse().ok(), point.pointer(path).unwrap().as_f64(), "{column}");
        }
    }

    let cost = rows[7]["cost_per_million_at_peak"].parse().ok();
    assert_eq!(cost, Some(json["targets"][1]["cost_per_million"].as_f64().unwrap()));

    let words = |line: &str| -> Vec<String> {
        let words = line.split([' ', '|']).filter(|word| word.contains(char::is_alphanumeric));
        words.map(Into::into).collect()
    };
    let last_row = |text: &str| words(text.lines().rfind(|line| line.contains("1,616 ±")).unwrap());
    let page = report("--format html", &file);
    let cells = between(&page, "<tr>", "</tr>").filter(|row| row.contains("1,616 ±")).last();
    let cells = regex::Regex::new("<[^>]*>").unwrap().replace_all(cells.unwrap(), " ");
    assert_eq!(words(&cells)[..3], ["new", "32", "1,616"]);
    assert_eq!(last_row(&report("", &file)), words(&cells));
    assert_eq!(last_row(&report("--format md", &file)), words(&cells));
}

#[test]
fn the_finding_of_one_target_is_said_once() {
    let folder = Folder::new();
    let file = samples::study(&folder, &["only"], &[4, 8], 2);
    assert_eq!(report("--format md", &file).matches("only peaks at").count(), 1);
}

#[test]
fn figures_that_a_tool_did_not_record_are_empty_cells() {
    let rows = csv_rows(&report("--format csv", &samples::imported(&Folder::new())));
    assert_eq!(rows.len(), 6);
    assert!(rows.iter().all(|row| row["ok_per_sec_low"].is_empty()));
    let oha = rows.iter().find(|row| row["target"] == "oha").unwrap();
    assert!(oha["connections"].is_empty() && oha["ok_per_sec"].starts_with("1418"), "{oha:?}");
}

#[test]
fn a_search_has_a_row_for_each_step() {
    let folder = Folder::new();
    let file = samples::search(&folder);
    let json: Value = serde_json::from_str(&folder.read("search.json")).unwrap();
    let rows = csv_rows(&report("--format csv", &file));
    assert_eq!(rows.len(), json["steps"].as_array().unwrap().len());
    assert_eq!(rows[0]["rate_per_sec"], "20");
    assert!(report("--format md", &file).contains("    throng search "));
}

#[test]
fn json_lines_come_while_the_run_goes_on() {
    let server = Server::always(Response::ok().after(ms(5)));
    let running = throng("-d 1h -c 2 --format jsonl").arg(server.url()).spawn();
    let first: Value = serde_json::from_str(&running.first_line()).unwrap();
    assert_eq!((&first["kind"], &first["start_s"]), (&"interval".into(), &0.0.into()));
    running.signal(rustix::process::Signal::INT);
    running.wait().exits(130);
}

#[test]
fn streamed_json_lines_are_those_of_the_saved_result() {
    let (folder, server) = (Folder::new(), Server::always(Response::ok().after(ms(2))));
    for (command, place) in [
        ("-d 1200ms", r#"{"kind":"interval","requests_per_sec""#),
        ("sweep -n 10 -c 1,2 --repeats 1 --warmup 0", r#""run":1,"target":"#),
        ("search -R 20..40 -d 200ms --warmup 0 --require p50<5s", r#""run":0,"rate":20.0"#),
    ] {
        let file = folder.path("saved.json");
        let live = throng(command).args(["--format", "jsonl", "-o", &file, &server.url()]).run();
        assert_eq!(live.prints(place).stdout, report("--format jsonl", &file));
    }
}

#[test]
fn hgrm_of_several_runs_is_refused_before_any_load() {
    let (folder, server) = (Folder::new(), Server::always(Response::ok()));
    for command in ["sweep", "search --require p99<1s"] {
        let outcome = throng(command).args(["-o", &folder.path("a.hgrm"), &server.url()]).run();
        outcome.refuses("one run");
    }
    assert_eq!((server.seen().requests.len(), folder.names().len()), (0, 0));
    let study = samples::study(&folder, &["a"], &[1], 2);
    throng("report --format hgrm").arg(study).run().refuses("one run");
}

#[test]
fn several_files_make_one_report_and_none_is_overwritten() {
    let folder = Folder::new();
    let run = folder.write("alone.json", samples::measured().to_json());
    let study = samples::study(&folder, &["a", "b"], &[4], 2);
    let rows = csv_rows(&throng("report --format csv").args([&study, &run]).run().exits(0).stdout);
    assert_eq!(rows.iter().map(|row| &row["target"]).collect::<Vec<_>>(), ["a", "b", "alone"]);
    throng("report").args([&study, &run, "-o", &run]).run().refuses("also an input");
    throng("report").args([&study, &folder.write("cut.json", "{")]).run().refuses("cut.json");
}
