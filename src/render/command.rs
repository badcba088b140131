//! The commands behind a result. They are rebuilt from its saved plans, which hold no secret.

use super::printable;
use crate::analysis::group_by;
use crate::plan::{Arrivals, Plan, REDACTED};
use crate::results::{
    DEFAULT_CASE, Limit, PlanSummary, RunResult, SearchResult, StudyResult, Tool,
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

    fn words(&mut self, words: &[&str]) -> &mut Self {
        words.iter().fold(self, |line, word| line.word(word))
    }

    /// The flag once for each value, so not at all for `None`.
    fn flag(&mut self, name: &str, values: impl IntoIterator<Item: ToString>) -> &mut Self {
        for value in values {
            self.word(name).word(&value.to_string());
        }
        self
    }

    fn switch(&mut self, name: &str, is_on: bool) -> &mut Self {
        if is_on { self.word(name) } else { self }
    }

    /// Numbers with commas between, each once.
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

    /// All that is not the load level, the warm-up or the server's name.
    fn settings(&mut self, run: &RunResult) -> &mut Self {
        let plan = &run.plan;
        let usual_method = if plan.body_bytes.is_some() { "POST" } else { "GET" };
        let usual_timeout = Plan::new("localhost").map(|usual| usual.timeout.as_secs_f64());
        self.flag("-d", plan.duration_s.map(seconds))
            .flag("-n", plan.requests)
            .flag("-T", (usual_timeout != Ok(plan.timeout_s)).then(|| seconds(plan.timeout_s)))
            .flag("-D", (plan.arrivals == Some(Arrivals::Poisson)).then_some("exp"))
            .flag("-m", (plan.method != usual_method).then_some(&plan.method))
            .flag("-H", &plan.headers)
            .flag("--body", plan.body_bytes.map(|_| REDACTED))
            .flag("-s", &plan.script)
            .flag("--scenario", &plan.scenario)
            .flag("--urls", &plan.urls)
            .transport(plan)
            .switch("--insecure", run.tls.as_ref().is_some_and(|tls| !tls.verified))
            .flag("--require", run.requirements.iter().map(|check| &check.requirement))
    }

    fn transport(&mut self, plan: &PlanSummary) -> &mut Self {
        self.switch("--no-keepalive", !plan.keepalive)
            .flag("--pipeline", (plan.pipeline > 1).then_some(plan.pipeline))
            .switch("--batch_latency", plan.batch_latency)
            .words(plan.client.flags())
            .flag("--streams", (plan.streams > 1).then_some(plan.streams))
            .flag("--unix-socket", &plan.unix_socket)
            .flag("--connect-to", &plan.connect_to)
            .flag("--proxy", &plan.proxy)
            .flag("--bind", &plan.bind)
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
    let plan = &run.plan;
    let rate = plan.rate.map(|start| match plan.rate_end {
        Some(end) => format!("{start}..{end}"),
        None => start.to_string(),
    });
    Line::of("throng")
        .threads([run])
        .flag("-c", [plan.connections])
        .flag("-R", rate)
        .flag("--warmup", (plan.warmup_s > 0.0).then(|| seconds(plan.warmup_s)))
        .flag("--seed", plan.seed)
        .settings(run)
        .subject(run)
        .text()
}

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
    Some(line.settings(&first).subject(&first).text())
}

/// For a sweep, one command for each case. For a comparison, those of its runs.
pub fn of_study(study: &StudyResult) -> Vec<String> {
    let mut lines = Vec::new();
    for runs in group_by(&study.runs, |run| &run.case) {
        lines.extend((runs[0].case != DEFAULT_CASE).then(|| format!("# case {}", runs[0].case)));
        let whole = runs.iter().filter_map(|run| Some((run.target.as_str(), run.record.whole()?)));
        if study.planned_runs.is_some() {
            let alike = group_by(whole, |(_, run)| Line::default().settings(run).clone());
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
    group_by(lines, String::clone).into_iter().map(|mut same| same.swap_remove(0)).collect()
}

fn sweep(runs: &[(&str, &RunResult)], study: &StudyResult) -> String {
    let results = || runs.iter().map(|(_, run)| *run);
    let first = runs[0].1;
    let mut line = Line::of("throng sweep");
    line.threads(results())
        .list("-c", results().map(|run| run.plan.connections as f64))
        .list("-R", results().filter_map(|run| run.plan.rate))
        .flag("--repeats", study.points.iter().map(|point| point.runs).max())
        .flag("--warmup", [seconds(first.plan.warmup_s)])
        .settings(first);
    let targets: Vec<_> = group_by(runs, |(name, _)| *name).iter().map(|own| *own[0]).collect();
    // A name like these was made from the URL, and would be read as part of it.
    let prefix = |name: &str| {
        if name.contains([':', '/', '?']) { String::new() } else { format!("{name}=") }
    };
    for (name, run) in &targets {
        line.flag("--watch", run.server.iter().map(|usage| prefix(name) + &usage.name))
            .flag("--price", study.prices.get(*name).map(|price| format!("{name}={price}")));
    }
    for (name, run) in &targets {
        line.word(&(prefix(name) + &run.url));
    }
    line.text()
}
