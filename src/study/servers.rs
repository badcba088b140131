//! Starts, resets and stops a study's servers.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use super::process::{Job, POLL};
use super::settling::SettlingRunner;
use super::{StudyError, Target};
use crate::engine::on_cores;
use crate::plan::Plan;
use crate::run::{RunError, Stop};
use crate::watch::{self, Tree};

/// How long a proxy may answer 502 for the server behind it before that counts as its answer.
const UNAVAILABLE_FOR: Duration = Duration::from_secs(5);
const BETWEEN_TRIES: Duration = Duration::from_millis(20);

/// Dropping it stops every server that it started.
pub struct Servers<'a> {
    folder: &'a Path,
    /// By target: the `start` job if it has one, then `reset` jobs that left processes behind.
    running: HashMap<&'a str, (&'a Target, Vec<Job>)>,
    has_stuck_reset: bool,
}

pub fn check_watched(trees: &[Tree], plan: &Plan) -> Result<(), StudyError> {
    Ok(trees.iter().try_for_each(Tree::check).map_err(|why| plan.error(why))?)
}

fn failure(target: &Target, reason: impl ToString, job: Option<&mut Job>) -> StudyError {
    StudyError::Target {
        target: target.name.clone(),
        reason: reason.to_string(),
        output: job.map(Job::output).unwrap_or_default(),
    }
}

impl<'a> Servers<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { folder, running: HashMap::new(), has_stuck_reset: false }
    }

    /// Whether a `reset` command had to be ended.
    pub fn has_stuck_reset(&self) -> bool {
        self.has_stuck_reset
    }

    fn spawn(&self, target: &Target, script: &str) -> Result<Job, StudyError> {
        // A `reset` may restart the server, so it gets the server's cores too.
        on_cores(target.server_cpus.as_ref(), || Job::spawn(script, self.folder))
            .map_err(|why| failure(target, format!("server_cpus: {why}"), None))?
            .map_err(|error| failure(target, format!("cannot run its command: {error}"), None))
    }

    /// Finds a wrong URL, command or process name before any load, and gives the target's version.
    pub fn check(
        &mut self,
        target: &'a Target,
        plan: &Plan,
        runner: &mut SettlingRunner,
    ) -> Result<Option<String>, StudyError> {
        self.start(target, plan, runner)?;
        match runner.at_rest(plan) {
            Err(RunError::Unreachable(why)) => return Err(failure(target, why, None)),
            other => other?,
        };
        check_watched(&target.watch, plan)?;
        self.version(target, runner.stop)
    }

    /// Gets the target ready for a run, and gives what to watch in it.
    pub fn prepare(
        &mut self,
        target: &'a Target,
        plan: &Plan,
        runner: &mut SettlingRunner,
    ) -> Result<Vec<Tree>, StudyError> {
        self.start(target, plan, runner)?;
        self.reset(target, plan, runner)?;
        Ok(self.trees(target))
    }

    /// The first line that the `version` command prints on either stream, as nginx uses stderr.
    pub fn version(&self, target: &Target, stop: &Stop) -> Result<Option<String>, StudyError> {
        const MOST_PRINTED: u64 = 1 << 20;
        const LONGEST: usize = 200;
        let Some(script) = &target.version else { return Ok(None) };
        let (mut job, began) = (self.spawn(target, script)?, Instant::now());
        let problem = loop {
            match job.status() {
                _ if stop.is_requested() => return Err(RunError::Interrupted.into()),
                _ if job.printed() > MOST_PRINTED => break "printed over 1 MiB".into(),
                Some(status) if !status.success() => break format!("failed ({status})"),
                Some(_) => match job.first_line() {
                    Some(line) => return Ok(Some(line.chars().take(LONGEST).collect())),
                    None => break "printed nothing".into(),
                },
                None if began.elapsed() >= target.start_timeout => {
                    let limit = humantime::format_duration(target.start_timeout);
                    break format!("did not end within start_timeout, {limit}");
                }
                None => std::thread::sleep(POLL),
            }
        };
        let reason = format!("its version command {problem}; give one such as \"nginx -v\"");
        Err(failure(target, reason, Some(&mut job)))
    }

    /// Starts the target's server, unless it has no `start` or is up. Targets that share an
    /// address take turns at it.
    pub fn start(
        &mut self,
        target: &'a Target,
        plan: &Plan,
        runner: &mut SettlingRunner,
    ) -> Result<(), StudyError> {
        let Some(script) = &target.start else { return Ok(()) };
        if let Some((_, jobs)) = self.running.get_mut(target.name.as_str())
            && jobs.iter_mut().any(Job::is_alive)
        {
            jobs.iter().for_each(Job::forget_output);
            return Ok(());
        }
        self.running.retain(|_, (other, _)| {
            other.start.is_none() || other.url.endpoint() != target.url.endpoint()
        });
        // A proxy takes connections whether or not the server is up.
        if plan.route.proxy.is_none() && runner.probe(plan, Duration::from_secs(1)).is_ok() {
            let reason = format!(
                "something already listens on {}, and would be measured in its place: stop that, or remove start",
                target.url.endpoint()
            );
            return Err(failure(target, reason, None));
        }
        let mut job = self.spawn(target, script)?;
        await_answer(target, plan, runner, &mut job, "start")?;
        self.running.insert(&target.name, (target, vec![job]));
        Ok(())
    }

    /// Stops the server, so that the next `start` starts it afresh, and gives its last output.
    pub fn stop(&mut self, target: &Target) -> Vec<String> {
        let jobs = self.running.remove(target.name.as_str()).into_iter().flat_map(|(_, jobs)| jobs);
        jobs.flat_map(|mut job| job.output()).collect()
    }

    fn reset(
        &mut self,
        target: &'a Target,
        plan: &Plan,
        runner: &mut SettlingRunner,
    ) -> Result<(), StudyError> {
        let Some(script) = &target.reset else { return Ok(()) };
        let mut job = self.spawn(target, script)?;
        let began = Instant::now();
        while job.status().is_none() && !runner.stop.is_requested() {
            if began.elapsed() >= target.start_timeout {
                self.has_stuck_reset = true;
                job.claim_daemons();
                let reason = format!(
                    "its reset command did not end within {}; mend it, or raise start_timeout",
                    humantime::format_duration(target.start_timeout)
                );
                return Err(failure(target, reason, Some(&mut job)));
            }
            std::thread::sleep(POLL);
        }
        // It may have restarted the server.
        await_answer(target, plan, runner, &mut job, "reset")?;
        if job.is_alive() {
            let (_, jobs) = self.running.entry(&target.name).or_insert((target, Vec::new()));
            jobs.retain_mut(Job::is_alive);
            jobs.push(job);
        }
        Ok(())
    }

    /// What to watch in a run of the target: what was started for it, and what it names.
    fn trees(&self, target: &Target) -> Vec<Tree> {
        let started = self.running.get(target.name.as_str()).filter(|_| watch::is_visible());
        let started = started
            .map(|(_, jobs)| Tree::new(&target.name, jobs.iter().flat_map(Job::roots).collect()));
        let named = target.watch.iter().map(|tree| {
            let part = started.as_ref().and_then(|started| tree.within(started));
            let mut tree = part.unwrap_or_else(|| tree.clone());
            if started.as_ref().is_some_and(|started| started.name == tree.name) {
                tree.name += " (by name)";
            }
            tree
        });
        started.clone().into_iter().chain(named).collect()
    }
}

/// A command that ends well may have left a daemon, or a container, to answer in its place.
fn await_answer(
    target: &Target,
    plan: &Plan,
    runner: &mut SettlingRunner,
    job: &mut Job,
    command: &str,
) -> Result<(), StudyError> {
    let began = Instant::now();
    let mut first_answer = None;
    loop {
        let answer = runner.probe(plan, target.start_timeout);
        job.claim_daemons();
        if let Some(status) = job.status().filter(|status| !status.success()) {
            return Err(failure(
                target,
                format!("its {command} command failed ({status})"),
                Some(job),
            ));
        }
        let last = match answer {
            _ if runner.stop.is_requested() => return Err(RunError::Interrupted.into()),
            Ok(Some(answer)) => {
                let waited = first_answer.get_or_insert_with(Instant::now).elapsed();
                if !answer.is_unavailable() || waited >= UNAVAILABLE_FOR {
                    return Ok(());
                }
                format!("status {}", answer.status)
            }
            Ok(None) => "no reply".into(),
            Err(RunError::Unreachable(why)) => why,
            Err(other) => return Err(other.into()),
        };
        if began.elapsed() >= target.start_timeout {
            let reason = format!(
                "it did not answer within {} of its {command} command ({last}); check its url, or raise start_timeout",
                humantime::format_duration(target.start_timeout)
            );
            return Err(failure(target, reason, Some(job)));
        }
        std::thread::sleep(BETWEEN_TRIES);
    }
}
