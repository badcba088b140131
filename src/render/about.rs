//! What a reader needs to know beside a ranking: the author's notes, versions and pinning.

use super::block::Block;
use super::sentences::listed;
use super::units::counted;
use crate::analysis::group_by;
use crate::results::{RunResult, SearchesResult, ServerUsage, StudyResult, TargetSearch};

/// What is recorded of one target.
struct Recorded<'a> {
    /// The combinations of a matrix share this one.
    family: &'a str,
    name: &'a str,
    version: Option<&'a String>,
    cpus: Option<&'a String>,
    runs: Vec<&'a RunResult>,
}

pub fn of_study(study: &StudyResult) -> Vec<Block> {
    let targets = group_by(&study.runs, |run| &run.target).into_iter().map(|runs| {
        let name = &runs[0].target;
        Recorded {
            family: study.matrix.get(name).map_or(name, |variant| &variant.of),
            name,
            version: study.versions.get(name),
            cpus: study.server_cpus.get(name),
            runs: runs.iter().filter_map(|run| run.record.whole()).collect(),
        }
    });
    blocks(study.notes.as_deref(), &Vec::from_iter(targets))
}

pub fn of_searches(result: &SearchesResult) -> Vec<Block> {
    let targets = group_by(&result.searches, |row| &row.target).into_iter().map(|rows| {
        let TargetSearch { target, version, server_cpus, .. } = rows[0];
        Recorded {
            family: target,
            name: target,
            version: version.as_ref(),
            cpus: server_cpus.as_ref(),
            runs: rows.iter().flat_map(|row| &row.search.runs).collect(),
        }
    });
    blocks(result.notes.as_deref(), &Vec::from_iter(targets))
}

fn blocks(notes: Option<&str>, targets: &[Recorded]) -> Vec<Block> {
    let lines = Vec::from_iter(notes.unwrap_or_default().lines().map(str::trim));
    let paragraphs = lines.split(|line| line.is_empty()).filter(|lines| !lines.is_empty());
    let notes = Block::Sentences(paragraphs.map(|lines| lines.join(" ")).collect());
    let versions = named(targets, |target| Vec::from_iter(target.version.cloned()));
    let mut cores = named(targets, server_cores);
    let runs = || targets.iter().flat_map(|target| &target.runs);
    if !cores.is_empty() || runs().any(|run| pin(run).is_some()) {
        cores.splice(0..0, runs().filter_map(|run| Some(("throng", own_cores(run)?))));
    }
    let lines = [line("Versions", ": ", versions), line("Cores", " on ", cores)];
    let blocks = [notes].into_iter().chain(lines.into_iter().flatten().map(Block::Caption));
    blocks.filter(Block::has_content).collect()
}

/// Each fact with its target's name, or with the matrix's if all its combinations agree.
fn named<'a>(
    targets: &[Recorded<'a>],
    facts: fn(&Recorded) -> Vec<String>,
) -> Vec<(&'a str, String)> {
    let mut named = Vec::new();
    for family in group_by(targets, |target| target.family) {
        let agree = family.iter().all(|target| facts(target) == facts(family[0]));
        for target in family {
            let name = if agree { target.family } else { target.name };
            named.extend(facts(target).into_iter().map(|fact| (name, fact)));
        }
    }
    named
}

/// Makes a line such as `Cores. throng on core 0; a and b on core 1.`
fn line(title: &str, between: &str, facts: Vec<(&str, String)>) -> Option<String> {
    let facts = indexmap::IndexSet::<_>::from_iter(facts);
    let parts = group_by(&facts, |(_, fact)| fact).into_iter().map(|same| {
        let names = Vec::from_iter(same.iter().map(|(name, _)| *name));
        format!("{}{between}{}", listed(&names), same[0].1)
    });
    (!facts.is_empty()).then(|| format!("{title}. {}.", Vec::from_iter(parts).join("; ")))
}

fn pin(run: &RunResult) -> Option<&str> {
    run.plan.other.get("pin")?.as_str()
}

fn pinned(cores: &str) -> String {
    format!("core{} {cores}", if cores.contains([',', '-']) { "s" } else { "" })
}

fn unpinned(count: u64) -> String {
    format!("any of {}", counted(count, "core"))
}

fn own_cores(run: &RunResult) -> Option<String> {
    pin(run).map(pinned).or(run.environment.cpus.map(unpinned))
}

/// What was seen of its processes, or else what its study file asked for.
fn server_cores(target: &Recorded) -> Vec<String> {
    let place = |usage: &ServerUsage| {
        let (cpus, all) = (usage.cpus.as_ref()?, usage.machine_cpus?);
        let is_pinned = (cpus.count() as u64) < all;
        let cores = if is_pinned { pinned(&cpus.to_string()) } else { unpinned(all) };
        Some(cores + if usage.is_remote { " of another machine" } else { "" })
    };
    let seen = target.runs.iter().flat_map(|run| &run.server).filter_map(place);
    match indexmap::IndexSet::<_>::from_iter(seen) {
        seen if seen.is_empty() => Vec::from_iter(target.cpus.map(|cpus| pinned(cpus))),
        seen => Vec::from_iter(seen),
    }
}
