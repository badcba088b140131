//! Requirements and `--max-regression` as JUnit XML, which CI systems show as tests.

use maud::{PreEscaped, html};

use super::notes::Note;
use super::sentences::place_among;
use super::{printable, search};
use crate::results::{
    Document, Outcome, RegressionCheck, RequirementCheck, RunResult, SearchResult, StudyResult,
};

struct Test {
    /// What was tested. CI systems group by it.
    subject: String,
    name: String,
    outcome: Outcome,
    message: String,
}

/// `notes` is what was said on stderr.
pub fn text(document: &Document, notes: &str) -> String {
    let tests = match document {
        Document::Run(run) => of_run(run),
        Document::Study(study) => of_study(study),
        Document::Search(search) => vec![of_search(search)],
        Document::Searches(all) => (all.searches.iter())
            .map(|row| Test { subject: super::searches::name(row), ..of_search(&row.search) })
            .collect(),
    };
    let count = |outcome| tests.iter().filter(|test| test.outcome == outcome).count();
    let (failures, errors) = (count(Outcome::Fail), count(Outcome::Undecided));
    let xml = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites tests=(tests.len()) failures=(failures) errors=(errors) {
            testsuite name="throng" tests=(tests.len()) failures=(failures) errors=(errors) {
                @for test in &tests {
                    @let message = printable(&test.message);
                    "\n" testcase classname=(printable(&test.subject)) name=(printable(&test.name)) {
                        @match test.outcome {
                            Outcome::Pass => system-out { (message) },
                            // A skipped test would show as green, where the exit code is not 0.
                            Outcome::Undecided => error type="undecided" message=(message) { (message) },
                            Outcome::Fail => failure type="failed" message=(message) { (message) },
                        }
                    }
                }
                "\n" system-err { (notes) }
            }
        }
    };
    xml.into_string() + "\n"
}

/// Every result has this test, so that a file is never empty, and never green for half a run.
fn completion(subject: &str, has_ok: bool, ended_early: Option<Outcome>) -> Test {
    let (outcome, message) = match ended_early {
        _ if !has_ok => (Outcome::Fail, "no request was ok"),
        Some(outcome) => (outcome, "it ended early"),
        None => (Outcome::Pass, "it came to its end"),
    };
    let name = "completes with ok requests".into();
    Test { subject: subject.into(), name, outcome, message: message.into() }
}

fn requirement(subject: &str, check: &RequirementCheck) -> Test {
    Test {
        subject: subject.into(),
        name: check.requirement.clone(),
        outcome: if check.passed { Outcome::Pass } else { Outcome::Fail },
        message: Note::of_check(check, "").text(),
    }
}

fn of_run(run: &RunResult) -> Vec<Test> {
    let ended_early =
        run.aborted.then_some(Outcome::Fail).or(run.interrupted.then_some(Outcome::Undecided));
    let checks = run.requirements.iter().map(|check| requirement(&run.label, check));
    [completion(&run.label, run.requests.ok > 0, ended_early)].into_iter().chain(checks).collect()
}

fn of_study(study: &StudyResult) -> Vec<Test> {
    let has_ok = study.points.iter().any(|point| point.ok_per_sec.mean > Some(0.0));
    let mut tests =
        vec![completion("study", has_ok, study.interrupted.then_some(Outcome::Undecided))];
    for point in &study.points {
        let subject = place_among(point, &study.points);
        tests.extend(point.requirements.iter().map(|check| requirement(&subject, check)));
        tests.extend(point.regression.iter().map(|check| Test {
            subject: subject.clone(),
            name:
                format!("--max-regression {}", check.limit.as_deref().unwrap_or("")).trim().into(),
            outcome: check.outcome,
            message: check.reason.clone(),
        }));
    }
    // A file from 0.1.0 has only the outcome of the whole gate.
    let has_rows = study.points.iter().any(|point| !point.regression.is_empty());
    let whole = study.regression.as_ref().filter(|_| !has_rows).map(RegressionCheck::outcome);
    tests.extend(whole.map(|outcome| Test {
        subject: "study".into(),
        name: "--max-regression".into(),
        outcome,
        message: super::cells::outcome(outcome).into(),
    }));
    tests
}

/// Failed steps are how a search works, so its answer is the one test.
fn of_search(result: &SearchResult) -> Test {
    let outcome = match (result.confirmed, result.interrupted) {
        (true, _) => Outcome::Pass,
        (false, true) => Outcome::Undecided,
        (false, false) => Outcome::Fail,
    };
    Test {
        subject: result.url.clone(),
        name: format!("some rate meets {}", result.requirements.join(" and ")),
        outcome,
        message: search::findings(result).join(" "),
    }
}
