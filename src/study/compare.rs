//! Sorts saved results into the targets and cases of one study.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::design::NOTHING_TO_GATE;
use super::{StudyError, invalid};
use crate::analysis::{self, RegressionLimit, group_by, repeats_differ};
use crate::import::Found;
use crate::results::{
    DEFAULT_CASE, Document, Record, RunResult, StudyResult, StudyRun, Warning, WarningCode,
};

/// The results in one file.
#[derive(Debug, Clone)]
pub struct Saved {
    /// The target that they belong to. The default is a run's label, or else the file's name.
    pub name: Option<String>,
    /// The file.
    pub path: PathBuf,
    /// What [`import::read`](crate::import::read) found in it.
    pub found: Vec<Found>,
}

/// Sets saved results side by side. Those of one name are repeats.
///
/// The `baseline` is the first target unless it names another. `prices` are per month, by target.
pub fn compare(
    files: Vec<Saved>,
    baseline: Option<&str>,
    prices: &[(String, f64)],
    max_regression: &[RegressionLimit],
) -> Result<StudyResult, StudyError> {
    let file_names = file_names(&files);
    let studies_overlap = studies_overlap(&files);
    let targets_are_cases = studies(&files).any(|(_, study)| targets(study).len() > 1);
    let mut result = StudyResult::of(Vec::new());
    result.warnings = studies(&files).filter_map(unfinished).collect();
    if let [Saved { found, .. }] = &files[..]
        && let [Found::Own(Document::Study(study))] = &found[..]
    {
        (result.planned_runs, result.goal) = (study.planned_runs, study.goal);
        (result.title, result.notes) = (study.title.clone(), study.notes.clone());
    }
    // The places of the runs that came from no study, and so have no case yet.
    let mut single = Vec::new();
    for (Saved { name, found, .. }, file_name) in files.into_iter().zip(file_names) {
        let mut records = Vec::new();
        for found in found {
            match found {
                Found::Foreign(run) => records.push(Record::Partial(run)),
                Found::Own(Document::Run(run)) => records.push(Record::Whole(run)),
                Found::Own(Document::Search(search)) => {
                    records.extend(search.runs.into_iter().map(Box::new).map(Record::Whole));
                }
                Found::Own(Document::Searches(all)) => {
                    let runs = all.searches.into_iter().flat_map(|row| {
                        let place = move |run: RunResult| {
                            StudyRun::new(&row.target, &row.case, Record::Whole(run.into()))
                        };
                        row.search.runs.into_iter().map(place)
                    });
                    match &name {
                        Some(name) => result.runs.extend(as_one_target(runs.collect(), name, true)),
                        None => result.runs.extend(runs),
                    }
                }
                Found::Own(Document::Study(study)) => {
                    match name.as_ref().or(studies_overlap.then_some(&file_name)) {
                        Some(name) => {
                            result.runs.extend(as_one_target(study.runs, name, targets_are_cases))
                        }
                        None => {
                            result.runs.extend(study.runs);
                            result.prices.extend(study.prices);
                            result.versions.extend(study.versions);
                            result.server_cpus.extend(study.server_cpus);
                            result.matrix.extend(study.matrix);
                        }
                    }
                }
            }
        }
        single.extend(result.runs.len()..result.runs.len() + records.len());
        result.runs.extend(name_targets(records, name.as_deref(), &file_name));
    }
    name_cases(&mut result.runs, &single);
    result.warnings.extend(separate_unlike_repeats(&mut result.runs));
    for (target, price) in prices {
        if !result.runs.iter().any(|run| run.target == *target) {
            return invalid(format!(
                "compare::prices {target}: no target has that name; name one with NAME=FILE"
            ));
        }
        result.prices.insert(target.clone(), *price);
    }
    if !max_regression.is_empty() && targets(&result).len() < 2 {
        return invalid(format!("compare::max_regression {NOTHING_TO_GATE}"));
    }
    if let Some(name) = baseline {
        result.put_first(name).or_else(invalid)?;
    }
    analysis::conclude(&mut result, max_regression)?;
    Ok(result)
}

/// Each file's stem, or its whole path where stems clash, so that no two are pooled by accident.
fn file_names(files: &[Saved]) -> Vec<String> {
    let mut stems: HashMap<_, usize> = HashMap::new();
    files.iter().for_each(|file| *stems.entry(file.path.file_stem()).or_default() += 1);
    let mut uses: HashMap<_, usize> = HashMap::new();
    let name = |file: &Saved| {
        let used = uses.entry(file.path.clone()).and_modify(|used| *used += 1).or_insert(1);
        match file.path.file_stem() {
            stem @ Some(name) if stems[&stem] == 1 => name.to_string_lossy().into_owned(),
            _ if *used == 1 => file.path.display().to_string(),
            _ => format!("{} ({used})", file.path.display()),
        }
    };
    files.iter().map(name).collect()
}

fn studies(files: &[Saved]) -> impl Iterator<Item = (&Path, &StudyResult)> {
    files.iter().flat_map(|file| {
        file.found.iter().filter_map(|found| match found {
            Found::Own(Document::Study(study)) => Some((file.path.as_path(), &**study)),
            _ => None,
        })
    })
}

fn targets(study: &StudyResult) -> HashSet<&str> {
    study.runs.iter().map(|run| run.target.as_str()).collect()
}

/// The rows that an unfinished sweep lacks are compared with nothing, so a gate would pass them in
/// silence.
fn unfinished((path, study): (&Path, &StudyResult)) -> Option<Warning> {
    let message = format!(
        "{} is of a sweep that stopped after run {}, so rows may be missing; finish it with --resume",
        path.display(),
        study.runs_made()
    );
    study.lacks_runs().then(|| Warning::new(WarningCode::PartialResult, message))
}

/// Whether two studies have a target in common, as one sweep does before and after a change.
fn studies_overlap(files: &[Saved]) -> bool {
    let mut seen = HashSet::new();
    studies(files).flat_map(|(_, study)| targets(study)).any(|target| !seen.insert(target))
}

/// The study's own targets can become cases, so that each meets its like in another study.
fn as_one_target(
    runs: Vec<StudyRun>,
    name: &str,
    targets_are_cases: bool,
) -> impl Iterator<Item = StudyRun> {
    runs.into_iter().map(move |StudyRun { target, case, turn, record }| {
        let case = match case.as_str() {
            _ if !targets_are_cases => case,
            DEFAULT_CASE => target,
            _ => format!("{target}: {case}"),
        };
        StudyRun { target: name.into(), case, turn, record }
    })
}

fn varies(values: impl IntoIterator<Item = Option<String>>) -> bool {
    values.into_iter().flatten().collect::<HashSet<_>>().len() > 1
}

/// Runs of different servers in one file are different targets, not repeats.
fn name_targets(records: Vec<Record>, name: Option<&str>, file_name: &str) -> Vec<StudyRun> {
    let has_several = varies(records.iter().map(Record::server));
    let place = |record: Record| {
        let label = record.whole().filter(|run| run.label != run.url).map(|run| run.label.as_str());
        let server = record.server().filter(|_| has_several);
        let server = server.map(|server| format!(" ({server})")).unwrap_or_default();
        let target = format!("{}{server}", name.or(label).unwrap_or(file_name));
        StudyRun::new(target, DEFAULT_CASE, record)
    };
    records.into_iter().map(place).collect()
}

/// Different requests to one target are different cases. Every target's runs are named by the same
/// parts of the request, so that like meets like.
fn name_cases(runs: &mut [StudyRun], places: &[usize]) {
    let mut parts: Vec<fn(&Record) -> Option<String>> = vec![Record::path, request_flags];
    let by_target = group_by(places.iter().map(|place| &runs[*place]), |run| &run.target);
    parts
        .retain(|part| by_target.iter().any(|own| varies(own.iter().map(|run| part(&run.record)))));
    for place in places {
        let words: Vec<_> = parts.iter().filter_map(|part| part(&runs[*place].record)).collect();
        let case = words.join(" ");
        if !case.trim().is_empty() {
            runs[*place].case = case.trim().into();
        }
    }
}

/// The flags that shape a run's requests, such as `-s post.lua`. A plain GET has none.
fn request_flags(record: &Record) -> Option<String> {
    let plan = match record {
        Record::Whole(run) => &run.plan,
        Record::Partial(run) => return Some(run.plan.request_flags.clone().unwrap_or_default()),
    };
    let files = [("-s", &plan.script), ("--scenario", &plan.scenario), ("--urls", &plan.urls)];
    let files = files.iter().filter_map(|(flag, file)| {
        Some(format!("{flag} {}", Path::new(file.as_ref()?).file_name()?.display()))
    });
    let method = (plan.method != "GET").then(|| format!("-m {}", plan.method));
    Some(Vec::from_iter(method.into_iter().chain(files)).join(" "))
}

/// Runs of one target and case that differ in any other setting become another target.
fn separate_unlike_repeats(runs: &mut [StudyRun]) -> Option<Warning> {
    let mut warning = None;
    for mut own in group_by(runs, |run| (run.target.clone(), run.case.clone())) {
        let mut firsts = vec![0];
        for place in 1..own.len() {
            let differs = |first: usize| repeats_differ(&own[place].record, &own[first].record);
            let Some(how) = differs(0) else { continue };
            let like = firsts.iter().position(|first| differs(*first).is_none());
            let name = format!("{} #{}", own[0].target, like.unwrap_or(firsts.len()) + 1);
            firsts.extend(like.is_none().then_some(place));
            warning.get_or_insert(format!(
                "some runs of {} have other settings ({how}), so they are no repeats and appear as {name}",
                own[0].target
            ));
            own[place].target = name;
        }
    }
    warning.map(|message| Warning::new(WarningCode::UnlikeRuns, message))
}
