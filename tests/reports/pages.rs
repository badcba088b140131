//! What a page holds, read without a browser.

use serde_json::Value;
use throng::render::{self, TextOptions};
use throng::results::{Document, Record, StudyResult, StudyRun, Warning, WarningCode};

use crate::support::Folder;
use crate::{between, chart, report, samples};

fn finding(page: &str) -> &str {
    between(page, "class=\"finding\">", "</p>").next().unwrap()
}

fn dots(chart: &Value, series: usize) -> &[Value] {
    chart["series"][series]["dots"].as_array().unwrap()
}

#[test]
fn a_study_leads_with_its_finding_and_marks_each_knee() {
    let folder = Folder::new();
    let file = samples::study(&folder, &["old", "new"], &[4, 8, 16, 32], 3);
    let page = report("--format html", &file);
    let lead = "new reached 1,616 ok requests a second and old reached 808. \
                new is faster than old at 2 of 4 loads: 2.00x";
    assert!(finding(&page).starts_with(lead), "{}", finding(&page));
    assert!(page.len() < 1_000_000);

    let knees = chart(&page, "Latency against throughput");
    for (series, knee) in [(0, 1), (1, 2)] {
        assert_eq!(dots(&knees, series).iter().position(|dot| dot["marked"] == true), Some(knee));
    }
    for title in ["Throughput", "CPU per request", "Memory per concurrent request", "Cost"] {
        let second = &chart(&page, title)["series"][1];
        assert_eq!(
            (&second["name"], &second["look"]["light"]),
            (&"new".into(), &"#e69f00".into()),
            "{title}"
        );
    }
    assert!(
        dots(&chart(&page, "Throughput as a ratio to old"), 1)[3]["whisker"][0].as_f64()
            > Some(1.9)
    );
}

#[test]
fn single_runs_are_not_called_faster() {
    let folder = Folder::new();
    let page = report("--format html", &samples::study(&folder, &["old", "new"], &[32], 1));
    assert!(finding(&page).ends_with("cannot be told from noise."), "{}", finding(&page));
}

#[test]
fn a_finding_says_when_connections_went_unserved() {
    let mut run = samples::measured();
    run.warnings =
        vec![Warning { code: WarningCode::UnservedConnections, message: "1 of 4".into() }];
    let record = Record::Whole(run.into());
    let study = StudyResult::of(vec![StudyRun::new("a", "b", record)]);
    let folder = Folder::new();
    let page = report("--format html", &folder.write("study.json", study.to_json()));
    assert!(finding(&page).ends_with("At 4 connections, some got no response."));
}

#[test]
fn warnings_come_ahead_of_the_charts() {
    let folder = Folder::new();
    let page = report("--format html", &samples::run_without_ok(&folder));
    assert!(finding(&page).contains("no request with an ok response"));
    assert!(page.split("<figure>").next().unwrap().contains("failed_requests"));
    assert_eq!(dots(&chart(&page, "Statuses and failures"), 0)[0]["y"], 20.0);
}

#[test]
fn a_day_long_run_makes_a_small_page_that_keeps_its_spikes() {
    let run = Document::Run(samples::day_long_run().into());
    let page = render::html(&run, TextOptions::default()).unwrap();
    assert!(page.len() < 1_000_000, "{}", page.len());
    let has = |title, series, y: f64| {
        dots(&chart(&page, title), series).iter().any(|dot| dot["x"] == 50_001.0 && dot["y"] == y)
    };
    assert!(has("Rate over time", 0, 7.0) && has("Latency over time", 1, 4321.0));
}

#[test]
fn a_study_of_a_thousand_runs_makes_a_page_under_5_mb() {
    let (folder, levels) = (Folder::new(), (1..=250).collect::<Vec<_>>());
    let page = report("--format html", &samples::study(&folder, &["a", "b", "c", "d"], &levels, 1));
    assert!(page.len() < 5_000_000, "{}", page.len());
    assert_eq!(dots(&chart(&page, "Throughput"), 3).len(), 250);
}

#[test]
fn a_finding_says_when_its_percentiles_count_error_responses() {
    let folder = Folder::new();
    let mixed = report("--format html", &samples::scenario_run(&folder, "mixed"));
    assert!(finding(&mixed).contains("all responses, errors included"), "{}", finding(&mixed));
    let clean = report("--format html", &folder.write("ok.json", samples::measured().to_json()));
    assert!(finding(&clean).contains("connections, half within"), "{}", finding(&clean));
}

#[test]
fn a_target_whose_runs_all_died_is_not_given_a_rate_of_zero() {
    let folder = Folder::new();
    let file = samples::study(&folder, &["old", "new"], &[32], 2);
    let mut study: Value = serde_json::from_str(&report("--json", &file)).unwrap();
    study["targets"][1]["peak_ok_per_sec"] = Value::Null;
    let page = report("--format html", &folder.write("died.json", study.to_string()));
    let lead = finding(&page);
    assert!(lead.starts_with("old serves 804 ") && lead.ends_with("run of new died."), "{lead}");
}
