//! Who a report calls the winner, and when it calls none.

use throng::RunResult;
use throng::results::{Warning, WarningCode};

use crate::support::Folder;
use crate::{chart, report, samples, throng};

/// The finding, and the cells of each row of the ranking.
fn overview(file: &str) -> (String, Vec<Vec<String>>) {
    let markdown = report("--format md", file);
    let rows = markdown.lines().skip(6).take_while(|line| line.starts_with('|'));
    let cells =
        |row: &str| row.trim_matches('|').split('|').map(|cell| cell.trim().into()).collect();
    (markdown.lines().nth(2).unwrap().into(), rows.map(cells).collect())
}

fn places(rows: &[Vec<String>]) -> Vec<String> {
    rows.iter().map(|row| format!("{} {}", row[0], row[1])).collect()
}

fn warn(run: &mut RunResult, code: WarningCode) {
    run.warnings.push(Warning { code, message: "as seen".into() });
}

const CLEAR: [(&str, &[f64]); 3] =
    [("a", &[100.0, 100.0]), ("b", &[200.0, 800.0]), ("c", &[400.0, 100.0])];

#[test]
fn the_first_screen_says_who_won_by_how_much_and_at_what_cost() {
    let folder = Folder::new();
    let file = samples::cases(&folder, &CLEAR, |_, _| {});
    let (finding, rows) = overview(&file);
    assert_eq!(places(&rows), ["1 b", "2 c", "3 a"]);
    // The geometric mean of 2 and 8 is 4.
    assert!(rows[0][2].starts_with("4.00x (3.9"), "{rows:?}");
    assert_eq!(rows[0][rows[0].len() - 2..], ["2", "1"]);
    assert_eq!(rows[2][rows[2].len() - 2..], ["3", "2-3"]);
    assert!(finding.starts_with("b is the fastest over 2 cases: 2.00x ("), "{finding}");
    assert!(finding.contains("as fast as a. b takes 1.00ms of CPU a request and 12.0MiB"));
    assert!(finding.ends_with("c wins case0. b wins case1."), "{finding}");
    assert!(report("", &file).contains("Speed / a"));
    let bars = chart(&report("--format html", &file), "case0");
    assert_eq!([0, 1, 2].map(|at| &bars["series"][at]["name"]), ["c", "b", "a"]);
}

#[test]
fn targets_that_the_runs_do_not_tell_apart_share_their_places() {
    let rates: [(&str, &[f64]); 3] =
        [("a", &[100.0, 100.0]), ("b", &[400.0, 201.0]), ("c", &[200.0, 400.0])];
    let (finding, rows) = overview(&samples::cases(&Folder::new(), &rates, |_, _| {}));
    assert_eq!(places(&rows), ["1-2 b", "1-2 c", "3 a"]);
    assert!(finding.contains("b and c tie for first place"), "{finding}");
}

#[test]
fn nothing_beats_a_target_that_throng_held_back() {
    let bound = |name: &'static str| {
        overview(&samples::cases(&Folder::new(), &CLEAR, |run, (target, case)| {
            if (target, case) == (name, 1) {
                warn(run, WarningCode::GeneratorBound);
            }
        }))
    };
    let (finding, rows) = bound("c");
    assert_eq!(places(&rows), ["1-2 b", "1-2 c", "3 a"]);
    assert!(
        finding
            .starts_with("No target was clearly ahead over 2 cases: throng was the limit for c.")
    );
    assert!(!finding.contains("tie") && !finding.contains("b wins"), "{finding}");
    // The fastest can only be faster still.
    assert!(bound("b").0.starts_with("b is the fastest over 2 cases: at least 1.9"));
}

#[test]
fn a_target_that_is_unlike_or_died_has_no_place_however_fast() {
    let redirect = |run: &mut RunResult| run.status = [(301, run.requests.ok)].into();
    let die = |run: &mut RunResult| warn(run, WarningCode::TargetDied);
    for (spoil, reason) in
        [(redirect as fn(&mut RunResult), "unlike in case1"), (die, "died in case1")]
    {
        let spoiled = |rates| {
            overview(&samples::cases(&Folder::new(), rates, |run, place| {
                if place == ("b", 1) {
                    spoil(run);
                }
            }))
        };
        let (finding, rows) = spoiled(&CLEAR);
        assert_eq!(places(&rows), ["1 c", "2 a", "- b"]);
        assert_eq!(rows[2][2], reason);
        assert!(finding.contains("b (case1) cannot be ranked") && !finding.contains("wins case1"));
        // Nor does the one that is left win by default.
        assert!(spoiled(&CLEAR[..2]).0.starts_with("No two targets can be ranked"));
    }
}

#[test]
fn a_warning_of_many_rows_is_given_once() {
    let folder = Folder::new();
    let file = samples::cases(&folder, &CLEAR, |run, _| warn(run, WarningCode::NoisyMachine));
    let shown = throng("report --format html").arg(file).run();
    shown
        .says("other processes took CPU, in 6 rows of a, b and c. For a (case0) at 4 connections:");
    assert_eq!((shown.stderr.lines().count(), shown.stdout.matches("warning[").count()), (1, 1));
}
