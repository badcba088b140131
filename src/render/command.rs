//! The commands behind a result. They are rebuilt from its saved plans, which hold no secret.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::printable;
use crate::analysis::group_by;
use crate::plan::{Flag, Plan, REDACTED, flag_values};
use crate::results::{
    DEFAULT_CASE, Limit, PlanSummary, RunResult, SearchResult, StudyResult, StudyRun, Tool,
};

/// Words for a shell.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Line(Vec<String>);

impl Line {
    fn of(command: &str) -> Self {
        Self(vec![command.into()])
    }

    fn word(&mut self, word: &str) -> &mut Self {
        let word = printable(word);
        self.0.push(shlex::try_quote(&word).expect("printable text has no NUL").into());
        self
    }

    /// Adds the flag once for each value, and so not at all for `None`.
    fn flag(&mut self, name: &str, values: impl IntoIterator<Item: ToString>) -> &mut Self {
        for value in values {
            self.word(name).word(&value.to_string());
        }
        self
    }

    /// Adds the flag with each distinct number, separated by commas.
    fn list(&mut self, name: &str, values: impl Iterator<Item = f64>) -> &mut Self {
        let mut values: Vec<f64> = values.collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        if !values.is_empty() {
            let values: Vec<String> = values.iter().map(f64::to_string).collect();
            self.0.extend([name.into(), values.join(",")]);
        }
        self
    }

    /// Adds the settings that are neither at their defaults nor among `left_out`.
    fn settings(&mut self, run: &RunResult, left_out: &[&str]) -> &mut Self {
        let plan = &run.plan;
        let usual = PlanSummary::from(&Plan::new("localhost").expect("it is a host"));
        let (mut usual, mut settings) = (usual.settings(), plan.settings());
        usual.extend(["connections", "duration"].map(|key| (key, Value::Null)));
        usual["method"] = json!(if plan.body_bytes.is_some() { "POST" } else { "GET" });
        let is_inline = ["body_file", "form"]
            .iter()
            .all(|key| settings.get(key).is_none_or(|value| flag_values(value).is_empty()));
        settings["body"] = json!(plan.body_bytes.filter(|_| is_inline).map(|_| REDACTED));
        // Files of the first format tell this only by its effect.
        settings
            .entry("insecure")
            .or_insert(json!(run.tls.as_ref().is_some_and(|it| !it.verified)));
        settings.retain(|key, value| {
            *key != "threads" && !left_out.contains(key) && usual.get(key) != Some(value)
        });
        for (key, value) in &settings {
            match Flag::named(key) {
                Some(flag) if flag.is_switch() => self.word(&flag.word()),
                Some(flag) => self.flag(&flag.word(), flag_values(value)),
                None => self,
            };
        }
        let given = run.requirements.iter().filter(|check| !check.implied);
        self.flag("--require", given.map(|check| &check.requirement))
    }

    /// The settings of a sweep's run, without what the sweep chose for it.
    fn given(&mut self, saved: &StudyRun, run: &RunResult) -> &mut Self {
        match saved.has_chosen_length() {
            true => self.settings(run, &[&PER_RUN[..], &["duration"]].concat()),
            false => self.settings(run, &PER_RUN),
        }
    }

    fn subject(&mut self, run: &RunResult) -> &mut Self {
        self.flag("--watch", run.server.iter().map(|usage| &usage.name))
            .flag("--label", (run.label != run.url).then_some(&run.label))
            .word(&run.url)
    }

    /// Threads are capped by connections, so the most that ran is what was asked for.
    fn threads<'a>(&mut self, runs: impl IntoIterator<Item = &'a RunResult>) -> &mut Self {
        self.flag("-t", runs.into_iter().map(|run| run.plan.threads).max())
    }

    fn text(&self) -> String {
        self.0.join(" ")
    }
}

fn seconds(time: f64) -> String {
    format!("{time}s")
}

pub fn of_run(run: &RunResult) -> String {
    Line::of("throng").threads([run]).settings(run, &[]).subject(run).text()
}

/// The settings that a sweep or a search chooses for each run.
const PER_RUN: [&str; 4] = ["connections", "rate", "warmup", "seed"];

pub fn of_search(search: &SearchResult) -> Option<String> {
    let mut first = search.runs.first()?.clone();
    // What differs between steps was the search's own choice, and no flag.
    let is_fixed = |of: fn(&RunResult) -> Option<f64>| {
        search.runs.iter().all(|run| of(run) == of(&search.runs[0]))
    };
    first.plan.duration_s = first.plan.duration_s.filter(|_| is_fixed(|run| run.plan.duration_s));
    let connections =
        is_fixed(|run| Some(run.plan.connections as f64)).then_some(first.plan.connections);
    let warmup = is_fixed(|run| Some(run.plan.warmup_s)).then(|| seconds(first.plan.warmup_s));
    // The top of a range is known only if the search reached it.
    let top = search.max_rate.filter(|_| search.limited_by == Some(Limit::Range));
    let top = top.map(|top| format!("..{top}")).unwrap_or_default();
    let mut line = Line::of("throng search");
    line.threads(&search.runs)
        .flag("-c", connections)
        .flag("-R", first.plan.rate.map(|rate| format!("{rate}{top}")))
        .flag("--warmup", warmup);
    Some(line.settings(&first, &PER_RUN).subject(&first).text())
}

/// For a sweep, one command for each case. For a comparison, those of its runs.
pub fn of_study(study: &StudyResult) -> Vec<String> {
    let mut lines = Vec::new();
    for runs in group_by(&study.runs, |run| &run.case) {
        lines.extend((runs[0].case != DEFAULT_CASE).then(|| format!("# case {}", runs[0].case)));
        let whole = runs.iter().filter_map(|run| Some((*run, run.record.whole()?)));
        if study.planned_runs.is_some() {
            let alike = group_by(whole, |(saved, run)| Line::default().given(saved, run).clone());
            lines.extend(alike.iter().map(|runs| sweep(runs, study)));
        } else {
            lines.extend(whole.map(|(_, run)| of_run(run)));
        }
        let imported = runs.iter().filter(|run| run.record.tool() != Tool::Throng);
        lines.extend(imported.map(|run| {
            let url = run.record.url().map(|url| format!(" on {url}")).unwrap_or_default();
            format!("# {}: imported from {}{url}", run.target, run.record.tool())
        }));
    }
    // Repeats have the same command.
    Vec::from_iter(IndexSet::<_>::from_iter(lines))
}

fn sweep(runs: &[(&StudyRun, &RunResult)], study: &StudyResult) -> String {
    let results = || runs.iter().map(|(_, run)| *run);
    let (saved, first) = runs[0];
    let repeats = study.points.iter().map(|point| point.runs).max();
    let precision = study.goal.and_then(|goal| goal.precision);
    let mut line = Line::of("throng sweep");
    line.threads(results())
        .list("-c", results().map(|run| run.plan.connections as f64))
        .list("-R", results().filter_map(|run| run.plan.rate))
        .flag("--repeats", repeats.filter(|_| study.goal.is_none()))
        .flag("--precision", precision.map(|share| format!("{}%", (share * 1e6).round() / 1e4)))
        .flag("--budget", study.goal.map(|goal| seconds(goal.budget_s)))
        .flag("--max-regression", study.regression.iter().flat_map(|gate| &gate.limits))
        .flag("--warmup", (!saved.has_chosen_length()).then(|| seconds(first.plan.warmup_s)))
        .given(saved, first);
    let targets = group_by(runs, |(saved, _)| &saved.target);
    let targets = Vec::from_iter(targets.iter().map(|own| (own[0].0.target.as_str(), own[0].1)));
    // A name like these was made from the URL or a matrix, and would be read as part of the URL.
    let prefix = |name: &str| {
        if name.contains([':', '/', '?', '=']) { String::new() } else { format!("{name}=") }
    };
    let watched: Vec<Vec<&str>> = targets.iter().map(|(name, run)| watched(name, run)).collect();
    let is_common = |tree: &&&str| watched.iter().all(|own| own.contains(tree));
    line.flag("--watch", watched[0].iter().filter(is_common));
    for ((name, _), own) in targets.iter().zip(&watched) {
        let own = own.iter().filter(|tree| !is_common(tree)).map(|tree| prefix(name) + tree);
        line.flag("--watch", own)
            .flag("--price", study.prices.get(*name).map(|price| format!("{name}={price}")));
    }
    for (name, run) in &targets {
        line.word(&(prefix(name) + &run.url));
    }
    line.text()
}

/// What `--watch` was given. A server that the study started is saved under its target's name,
/// which no process has, and a process of that same name gets a suffix.
fn watched<'a>(target: &str, run: &'a RunResult) -> Vec<&'a str> {
    let usages = run.server.iter().filter(|usage| usage.name != target);
    usages.map(|usage| usage.name.trim_end_matches(" (by name)")).collect()
}
