//! What a study file adds to a report: its title and notes, versions, pinning, a matrix and steps.

use serde_json::{Value, json};
use throng::results::{Document, StudyResult, Variant};

use crate::samples::{self, HOSTILE};
use crate::support::{Folder, Response, Server};
use crate::{between, chart, csv_rows, report, throng};

fn edited(folder: &Folder, file: &str, edit: impl Fn(&mut StudyResult)) -> String {
    let saved = Document::from_json(&std::fs::read_to_string(file).unwrap()).unwrap();
    let Document::Study(mut study) = saved else { panic!("{file} is no study") };
    edit(&mut study);
    folder.write("edited.json", study.to_json())
}

/// A plain target, and one with a matrix of `workers` that is saved out of order.
pub fn matrix(folder: &Folder, key: &str) -> String {
    let file = samples::study(folder, &["plain", "app 4", "app 1", "app 2"], &[8, 64], 2);
    edited(folder, &file, |study| {
        for workers in [1, 2, 4] {
            let parameters = [(key.into(), json!(workers)), ("jit".into(), json!("on"))].into();
            let name = format!("app {workers}");
            study.matrix.insert(name.clone(), Variant { of: "app".into(), parameters });
            study.versions.insert(name, format!("{key} 2.1"));
        }
        study.title = Some(format!("How many {key}?"));
        study.notes = Some(format!("One\r\nparagraph.\r\n\r\nOn {key}.\r\n"));
        study.server_cpus.insert("plain".into(), "4-7".into());
        for run in &mut study.runs {
            let throng::results::Record::Whole(run) = &mut run.record else { continue };
            run.plan.other.insert("pin".into(), json!("0"));
        }
    })
}

fn cells(markdown: &str, header: &str) -> Vec<Vec<String>> {
    let table = markdown.split("\n\n").find(|part| part.lines().next().unwrap().contains(header));
    let cells = |row: &str| row.split('|').skip(1).map(|cell| cell.trim().into()).collect();
    table.unwrap_or_else(|| panic!("no {header} in {markdown}")).lines().map(cells).collect()
}

#[test]
fn the_title_notes_versions_and_pinning_come_with_the_ranking() {
    let folder = Folder::new();
    let file = matrix(&folder, "workers");
    for format in ["text", "md", "html"] {
        let shown = report(&format!("--format {format}"), &file);
        let places = [
            "How many workers?",
            "One paragraph.",
            "On workers.",
            "Versions. app: workers 2.1.",
            "Cores. throng on core 0; plain on cores 4-7.",
            "Conns",
        ]
        .map(|text| shown.find(text).unwrap_or_else(|| panic!("no {text} in {format}")));
        assert!(places.is_sorted(), "{format}: {places:?}");
    }
}

#[test]
fn a_parameter_is_a_column_and_an_axis() {
    let folder = Folder::new();
    let file = matrix(&folder, "workers");
    let table = cells(&report("--format md", &file), "Verdict");
    assert_eq!(table[0][..4], ["Target", "workers", "jit", "Conns"]);
    assert_eq!(table[2][..4], ["plain", "", "", "8"]);
    assert_eq!(table[3][..4], ["app", "4", "on", "8"]);
    let row = &csv_rows(&report("--format csv", &file))[1];
    assert_eq!(
        ["matrix_workers", "matrix_jit", "version"].map(|key| &row[key]),
        ["4", "on", "workers 2.1"]
    );

    let page = report("--format html", &file);
    let by_workers = chart(&page, "Throughput by workers");
    let [line] = &by_workers["series"].as_array().unwrap()[..] else { panic!("{by_workers}") };
    assert_eq!(
        (&line["name"], &by_workers["x"]["title"]),
        (&json!("app jit=on"), &json!("workers"))
    );
    let figures = |key: &str| {
        let dots = line["dots"].as_array().unwrap().iter();
        Vec::from_iter(dots.map(|dot: &Value| dot[key].as_f64().unwrap().round()))
    };
    assert_eq!((figures("x"), figures("y")), (vec![1.0, 2.0, 4.0], vec![2412.0, 3216.0, 1608.0]));
    assert!(!page.contains("by jit"));
    assert!(report("--format svg", &file).contains("Throughput by workers"));
}

#[test]
fn a_title_a_note_a_version_and_a_parameter_stay_text() {
    let folder = Folder::new();
    let file = matrix(&folder, HOSTILE);
    for format in ["text", "md", "html", "svg", "csv"] {
        let shown = report(&format!("--format {format}"), &file);
        assert!(shown.contains("onerror") && !shown.contains(['\x1b', '\u{9b}']), "{format}");
        assert!(["text", "csv"].contains(&format) || !shown.contains("<img"), "{format}");
    }
}

#[test]
fn each_step_of_a_scenario_has_a_row() {
    let server = Server::start(|request| match request.path() {
        "/bad" => Response::status(503),
        _ => Response::ok(),
    });
    let folder = Folder::new();
    let steps = "[[step]]\nname='home'\npath='/'\n[[step]]\nname='pay'\npath='/bad'\n";
    let flags = ["--scenario", &folder.write("steps.toml", steps), &server.url()];
    throng("-n 10 -c 1").args(flags).run().prints("\n pay ");

    let file = folder.path("study.json");
    let sweep = throng("sweep -n 10 -c 1 --repeats 2 --warmup 0").args(flags);
    sweep.args(["-o", &file]).run().exits(0).prints(" pay ");
    let table = cells(&report("--format md", &file), "Step");
    assert_eq!(
        [2, 3].map(|row| [&table[row][2], &table[row][7]]),
        [["home", "0%"], ["pay", "100.00%"]]
    );
    let rows = csv_rows(&report("--format csv", &file));
    let rows = rows.iter().map(|row| ["step", "errors", "verdict"].map(|key| row[key].as_str()));
    assert_eq!(
        Vec::from_iter(rows),
        [["", "10", "baseline"], ["home", "0", ""], ["pay", "10", ""]]
    );
}

#[test]
fn rows_of_one_rate_are_told_apart_by_their_connections() {
    let (folder, server) = (Folder::new(), Server::always(Response::ok()));
    let file = folder.path("grid.json");
    let sweep = throng("sweep -n 4 -c 1,2 -R 100,200 --repeats 1 --warmup 0 --require p50<9s");
    let shown = sweep.args(["-o", &file, &format!("a={}", server.url())]).run();
    shown.prints("a on 1 connection peaks").prints("a on 2 connections peaks");
    let junit = report("--format xml", &file);
    let names = std::collections::HashSet::<_>::from_iter(between(&junit, "classname=\"", "\""));
    assert!(names.len() == 5 && names.contains("a at a rate of 200 on 2 connections"), "{names:?}");
    let page = report("--format html", &file);
    assert!(page.contains("class=\"finding\">a on ") && !page.contains("Speed / "));
    assert_eq!(chart(&page, "Median latency (p50)")["series"].as_array().unwrap().len(), 2);
}

#[test]
fn a_sweep_of_short_runs_is_rebuilt_from_its_goal() {
    let (folder, server) = (Folder::new(), Server::always(Response::ok()));
    let (file, url) = (folder.path("short.json"), server.url());
    let sweep = throng("sweep -t 1 -c 2 --precision 0.1% --budget 5s");
    sweep.args(["-o", &file, &format!("a={url}"), &format!("b={url}")]).run().exits(0);
    let markdown = report("--format md", &file);
    let commands = between(&markdown, "\n    throng ", "\n");
    let commands = Vec::from_iter(commands.map(|line| shlex::split(line).unwrap().join(" ")));
    assert_eq!(commands, [format!("sweep -t 1 -c 2 --precision 0.1% --budget 5s a={url} b={url}")]);
    assert!(markdown.contains("p99 / baseline's"));
}
