//! `throng compare` on throng's own results.

use throng::Plan;

use crate::simulator::{answered, simulate, study};
use crate::support::{Command, Folder, Outcome};
use crate::{saved_json, throng};

pub fn compare(contents: &[&str]) -> Outcome {
    let folder = Folder::new();
    let files = contents
        .iter()
        .zip('a'..)
        .map(|(content, name)| folder.write(&format!("{name}.txt"), content));
    saved_json(throng("compare").args(files))
}

/// Saves a run at each rate, as repeats of a target.
pub fn with_runs(command: Command, folder: &Folder, name: &str, rates: &[f64]) -> Command {
    let plan = Plan::new("server.invalid").unwrap();
    command.args(rates.iter().enumerate().map(|(number, rate)| {
        let run = answered(&plan, 200, *rate, 1.0);
        format!("{name}={}", folder.write(&format!("{name}{number}.json"), run.to_json()))
    }))
}

#[test]
fn two_sweeps_of_the_same_targets_are_compared_and_not_pooled() {
    let folder = Folder::new();
    let files = [("before.json", 436.0), ("after.json", 808.0)].map(|(name, rate)| {
        folder.write(
            name,
            simulate(&study(&["x", "y"], &[10]), |plan| answered(plan, 200, rate, 1.0)).to_json(),
        )
    });
    throng("compare")
        .args(&files)
        .run()
        .exits(0)
        .prints("Case: y")
        .prints("1.85x")
        .prints("faster");
}

#[test]
fn a_thousand_runs_are_compared() {
    let (folder, rates) =
        (Folder::new(), (0..500).map(|n| 1000.0 + f64::from(n % 7)).collect::<Vec<_>>());
    let command =
        with_runs(with_runs(throng("compare"), &folder, "a", &rates), &folder, "b", &rates);
    saved_json(command).exits(0).has(&[("points.1.runs", 500)]).is("points.1.ratio.value", 1.0);
}

#[test]
fn a_sweep_that_stopped_early_meets_its_like_and_is_pointed_out() {
    let whole = simulate(&study(&["x", "y"], &[10]), |plan| answered(plan, 200, 10.0, 1.0));
    let mut stopped = whole.clone();
    stopped.runs.truncate(1);
    stopped.interrupted = true;
    let compared = compare(&[&whole.to_json(), &stopped.to_json()]);
    compared.is("points.1.case", "x").is("points.1.ratio.value", 1.0);
    compared.warns("partial_result").says("b.txt is of a sweep that stopped after run 1");
}
