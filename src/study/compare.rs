//! Sorts saved results into the targets and cases of one study.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::{StudyError, invalid};
use crate::analysis::{self, group_by};
use crate::import::Found;
use crate::plan;
use crate::results::{DEFAULT_CASE, Document, Record, StudyResult, StudyRun, Warning, WarningCode};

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

/// Sets saved results side by side. The first is the baseline, and those of one name are repeats.
///
/// `prices` are per month, by target. `max_regression` is a share from 0 to 1.
pub fn compare(
    files: Vec<Saved>,
    prices: &[(String, f64)],
    max_regression: Option<f64>,
) -> Result<StudyResult, StudyError> {
    let file_names = file_names(&files);
    let studies_overlap = studies_overlap(&files);
    let targets_are_cases = studies(&files).any(|(_, study)| targets(study).len() > 1);
    let unfinished: Vec<Warning> = studies(&files).filter_map(unfinished).collect();
    let mut result = StudyResult::of(Vec::new());
    for (Saved { name, found, .. }, file_name) in files.into_iter().zip(file_names) {
        let mut records = Vec::new();
        for found in found {
            match found {
                Found::Foreign(run) => records.push(Record::Partial(run)),
                Found::Own(Document::Run(run)) => records.push(Record::Whole(run)),
                Found::Own(Document::Search(search)) => {
                    records.extend(search.runs.into_iter().map(Box::new).map(Record::Whole));
                }
                Found::Own(Document::Study(study)) => {
                    match name.as_ref().or(studies_overlap.then_some(&file_name)) {
                        Some(name) => {
                            result.runs.extend(as_one_target(study.runs, name, targets_are_cases))
                        }
                        None => {
                            result.runs.extend(study.runs);
                            result.prices.extend(study.prices);
                        }
                    }
                }
            }
        }
        result.runs.extend(place(records, name.as_deref(), &file_name));
    }
    for (target, price) in prices {
        if !result.runs.iter().any(|run| run.target == *target) {
            return invalid(format!(
                "--price {target}: no target has that name; name one with NAME=FILE"
            ));
        }
        result.prices.insert(target.clone(), *price);
    }
    analysis::conclude(&mut result)?;
    result.warnings.extend(unfinished);
    if let Some(limit) = max_regression {
        result.regression = analysis::check_regression(&result.points, limit);
        if result.regression.is_none() {
            return invalid(
                "--max-regression has nothing to check: give two targets that share a case and a load level, the first with ok requests",
            );
        }
    }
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

/// Its missing rows are compared with nothing, so a gate would pass them in silence.
fn unfinished((path, study): (&Path, &StudyResult)) -> Option<Warning> {
    let planned = study.planned_runs.filter(|_| study.interrupted)?;
    let message = format!(
        "{} holds {} of its sweep's {planned} runs, so rows may be missing; finish it with --resume",
        path.display(),
        study.runs.len()
    );
    Some(Warning::new(WarningCode::PartialResult, message))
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
    runs.into_iter().map(move |StudyRun { target, case, record }| {
        let case = match case.as_str() {
            _ if !targets_are_cases => case,
            DEFAULT_CASE => target,
            _ => format!("{target}: {case}"),
        };
        StudyRun { target: name.into(), case, record }
    })
}

/// Runs of different paths in one file are different cases, not repeats.
fn place(records: Vec<Record>, name: Option<&str>, file_name: &str) -> Vec<StudyRun> {
    let path = |record: &Record| Some(record.url()?.parse::<plan::Target>().ok()?.path());
    let has_several = group_by(records.iter().filter_map(path), String::clone).len() > 1;
    let place = |record: Record| {
        let label = record.whole().filter(|run| run.label != run.url).map(|run| run.label.as_str());
        StudyRun {
            target: name.or(label).unwrap_or(file_name).into(),
            case: path(&record).filter(|_| has_several).unwrap_or_else(|| DEFAULT_CASE.into()),
            record,
        }
    };
    records.into_iter().map(place).collect()
}
