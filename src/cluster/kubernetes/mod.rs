//! Shards as the pods of an indexed Job. The order goes out in Secrets and results come back in logs.

mod manifest;
mod pods;

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use super::launcher::threads_per_shard;
use super::order::Order;
use super::progress::Progress;
use super::streams::Hearing;
use super::{Cluster, Engine, cannot_start, setup, wire};
use crate::engine::{RunError, Stop};
use crate::plan::Plan;
use crate::results::{RunResult, parallel};
use manifest::{Job, PART_SIZE, RUN_LABEL};
use pods::{Pod, State};

const MOST_PARTS: usize = 16;
const POLL: Duration = Duration::from_millis(20);
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);
/// How long after the start a pod may still be waiting, and after the end still running.
const OVERDUE: Duration = Duration::from_secs(60);
/// So many looks in a row may fail before the run does.
const MOST_MISSES: u32 = 5;

pub fn describe(cluster: &Cluster, plan: &Plan, order: Order) -> Result<String, RunError> {
    Ok(format!("{:#}\n", Run::new(cluster, plan, order)?.job.manifest()))
}

pub fn run(
    cluster: &Cluster,
    plan: &Plan,
    order: Order,
    stop: &Stop,
    progress: &mut Progress,
) -> Result<Vec<RunResult>, RunError> {
    let run = Run::new(cluster, plan, order)?;
    let uid = run.create(&run.job.manifest())?;
    let outcome = run.hand_over(&uid).and_then(|()| run.follow(stop, progress));
    if stop.is_requested() {
        (cluster.on_output)(&format!("removing the Job; if that is cut short: {}", run.removal()));
    }
    run.remove();
    outcome
}

struct Run<'a> {
    cluster: &'a Cluster,
    namespace: Option<&'a str>,
    job: Job<'a>,
    packed_order: Vec<u8>,
    created: SystemTime,
    start: SystemTime,
}

impl<'a> Run<'a> {
    fn new(cluster: &'a Cluster, plan: &Plan, mut order: Order) -> Result<Self, RunError> {
        let Engine::Kubernetes { image, namespace } = &cluster.engine else {
            unreachable!("the other engines have a launcher")
        };
        let (created, lead) = (SystemTime::now(), cluster.lead(plan));
        order.terms.start_at = Some(created + lead);
        let packed_order = wire::pack(&order);
        let parts = packed_order.len().div_ceil(PART_SIZE);
        if parts > MOST_PARTS {
            return Err(setup(
                "the run's files are over 16 MB when compressed, too much for Secrets: put them in the image, and use --shard auto/N and throng merge",
            ));
        }
        let job = Job {
            name: format!("throng-{:012x}", fastrand::u64(..1 << 48)),
            image,
            program: cluster.program.as_deref().unwrap_or("throng"),
            shards: cluster.shards,
            cpus: threads_per_shard(cluster, plan),
            parts,
            deadline: plan
                .time_limit()
                .map(|limit| lead + cluster.extra_wait + plan.warmup + limit + 2 * OVERDUE),
        };
        let namespace = namespace.as_deref();
        Ok(Self { cluster, namespace, job, packed_order, created, start: created + lead })
    }

    /// Gives what it printed.
    fn kubectl(&self, arguments: &[&str], input: &str) -> Result<String, RunError> {
        // In a group of its own, so that Ctrl-C does not cut a removal short.
        let mut child = (Command::new("kubectl").process_group(0))
            .args(arguments)
            .arg("--request-timeout=30s")
            .args(self.namespace.map(|namespace| format!("--namespace={namespace}")))
            .args(&self.cluster.engine_args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| cannot_start("kubectl", "it", &error))?;
        // If it has ended, its output tells why.
        let _ = child.stdin.take().expect("it is piped").write_all(input.as_bytes());
        let output = child.wait_with_output().map_err(setup)?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let last = said.lines().last().unwrap_or_default();
            return Err(setup(format!("kubectl {} failed: {last}", arguments[0])));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Gives its uid. `apply` would copy a Secret's content into an annotation.
    fn create(&self, object: &Value) -> Result<String, RunError> {
        self.kubectl(&["create", "-f", "-", "-o", "jsonpath={.metadata.uid}"], &object.to_string())
    }

    /// The pods wait for their volume until this is done.
    fn hand_over(&self, uid: &str) -> Result<(), RunError> {
        let mut parts = self.packed_order.chunks(PART_SIZE).enumerate();
        parts
            .try_for_each(|(part, bytes)| self.create(&self.job.secret(uid, part, bytes)).map(drop))
    }

    fn pods(&self) -> Result<Vec<Pod>, RunError> {
        let selector = format!("{RUN_LABEL}={}", self.job.name);
        let list = self.kubectl(&["get", "pods", "-l", &selector, "-o", "json"], "")?;
        Ok(pods::parse(&serde_json::from_str(&list).map_err(setup)?))
    }

    fn follow(&self, stop: &Stop, progress: &mut Progress) -> Result<Vec<RunResult>, RunError> {
        let (mut seen, mut misses) = (vec![false; self.job.shards as usize], 0);
        loop {
            let next_look = Instant::now() + BETWEEN_LOOKS;
            while Instant::now() < next_look {
                if stop.is_requested() {
                    return Err(RunError::Interrupted);
                }
                progress.advance(self.start);
                std::thread::sleep(POLL);
            }
            let pods = match self.pods() {
                Ok(pods) => pods,
                Err(error) if misses == MOST_MISSES => return Err(error),
                Err(_) => {
                    misses += 1;
                    continue;
                }
            };
            misses = 0;
            if let Some((shard, why)) = self.failure(&pods, &mut seen) {
                let mut hearing = Hearing::new(self.job.shards);
                // A pod that never ran has no log.
                let _ = self.read_logs(pods.iter().filter(|pod| pod.shard == shard), &mut hearing);
                return hearing.conclude(Some(shard), &why, self.cluster.on_output);
            }
            if pods.iter().filter(|pod| pod.state == State::Succeeded).count() >= seen.len() {
                progress.finish();
                let mut hearing = Hearing::new(self.job.shards);
                self.read_logs(pods.iter(), &mut hearing)?;
                return hearing.conclude(None, "the log holds none", self.cluster.on_output);
            }
        }
    }

    /// The shard that will give no result, and why. `seen` marks those that have had a pod.
    fn failure(&self, pods: &[Pod], seen: &mut [bool]) -> Option<(u64, String)> {
        let mut states = vec![None; seen.len()];
        for pod in pods.iter().filter(|pod| pod.shard < self.job.shards) {
            states[pod.shard as usize] = Some(&pod.state);
            seen[pod.shard as usize] = true;
        }
        let failed = pods::first_failure(pods).map(|(pod, why)| {
            let is_cause = matches!(pod.state, State::Failed(Some(_), _));
            (is_cause, (pod.shard, format!("pod {}: {why}", pod.name)))
        });
        let now = SystemTime::now();
        let should_run = now > self.start + self.cluster.extra_wait + OVERDUE;
        let should_end = self.job.deadline.is_some_and(|deadline| now > self.created + deadline);
        let lost = (0..).zip(states).find_map(|(shard, state)| {
            let why = match state {
                None if seen[shard as usize] => "its pod was deleted".into(),
                None if should_run => "the Job made no pod for it: check the namespace's quota and policies".into(),
                Some(State::Waiting(why)) if should_run => {
                    format!("its pod was still waiting a minute after the start ({why}): make room, or raise --start-in")
                }
                Some(State::Running) if should_end => "its pod ran on long after the run's end".into(),
                _ => return None,
            };
            Some((shard, why))
        });
        match failed {
            Some((true, failure)) => Some(failure),
            deleted => lost.or(deleted.map(|(_, failure)| failure)),
        }
    }

    fn read_logs<'p>(
        &self,
        pods: impl Iterator<Item = &'p Pod>,
        hearing: &mut Hearing,
    ) -> Result<(), RunError> {
        let pods = Vec::from_iter(pods);
        let logs =
            parallel::map(&pods, |pod| self.kubectl(&["logs", &pod.name, "-c", "throng"], ""));
        for (pod, log) in pods.iter().zip(logs) {
            let log = log.map_err(|error| setup(format!("shard {}: {error}", pod.shard)))?;
            log.lines().for_each(|line| hearing.hear(Some(pod.shard), line));
        }
        Ok(())
    }

    /// A failure here loses no result, so it is only told.
    fn remove(&self) {
        let job = format!("job/{}", self.job.name);
        let secrets =
            (0..self.job.parts).map(|part| format!("secret/{}", self.job.secret_name(part)));
        let secrets = Vec::from_iter(secrets);
        let mut arguments = vec!["delete", "--ignore-not-found", "--wait=false", &job];
        arguments.extend(secrets.iter().map(String::as_str));
        if let Err(error) = self.kubectl(&arguments, "") {
            let removal = self.removal();
            (self.cluster.on_output)(&format!("{error}; the Job may still be running: {removal}"));
        }
    }

    /// The command for a person. The Job owns its Secrets.
    fn removal(&self) -> String {
        let namespace =
            self.namespace.map(|name| format!(" --namespace={name}")).unwrap_or_default();
        format!("kubectl delete job/{}{namespace}", self.job.name)
    }
}
