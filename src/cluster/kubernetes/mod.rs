//! Shards as the pods of an indexed Job. The order goes out in Secrets and results come back in logs.

mod kubectl;
mod manifest;
mod pods;

use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use super::collector::Collector;
use super::order::Order;
use super::relay::EventRelay;
use super::settings::{Cluster, Launcher};
use super::wire;
use crate::plan::Plan;
use crate::results::{RunResult, parallel};
use crate::run::{RunError, Stop};
use kubectl::{Kubectl, LogStream};
use manifest::{CONTAINER, Job, PART_SIZE, RUN_LABEL};
use pods::{Pod, State};

const MAX_PARTS: usize = 16;
const POLL: Duration = Duration::from_millis(20);
const STATUS_INTERVAL: Duration = Duration::from_secs(1);
/// A pod may still be waiting this long after the start, and still be running this long after the end.
const SHARD_TIMEOUT: Duration = Duration::from_secs(60);
/// A read that fails is tried again for this long.
const RETRY_TIMEOUT: Duration = Duration::from_secs(30);

pub fn describe(cluster: &Cluster, plan: &Plan, order: Order) -> Result<String, RunError> {
    Ok(format!("{:#}\n", Run::new(cluster, plan, order)?.job.manifest()))
}

pub fn run(
    cluster: &Cluster,
    plan: &Plan,
    order: Order,
    stop: &Stop,
    relay: &mut EventRelay,
) -> Result<Vec<RunResult>, RunError> {
    let run = Run::new(cluster, plan, order)?;
    // No load is sent if the run could not be followed.
    run.pods()?;
    let uid = run.create(&run.job.manifest())?;
    let outcome = match run.create_secrets(&uid) {
        Ok(()) => run.follow(stop, relay).map_err(|error| run.keep(&error))?,
        Err(error) => Err(error),
    };
    if stop.is_requested() {
        (cluster.on_output)(&format!("removing the Job; if that is cut short: {}", run.removal()));
    }
    run.delete(&[format!("job/{}", run.job.name)]);
    outcome
}

/// This is how a run ended, as far as Kubernetes could tell.
type ShardResults = Result<Vec<RunResult>, RunError>;

/// Tries a read again, because an API server or a kubelet can be away for a moment.
fn retry<T>(stop: &Stop, read: impl Fn() -> Result<T, RunError>) -> Result<T, RunError> {
    let give_up = Instant::now() + RETRY_TIMEOUT;
    loop {
        match read() {
            Err(_) if Instant::now() < give_up && !stop.is_requested() => {
                std::thread::sleep(STATUS_INTERVAL)
            }
            outcome => return outcome,
        }
    }
}

struct Run<'a> {
    cluster: &'a Cluster,
    kubectl: Kubectl,
    /// This goes into commands for a person, which leave out `--engine-arg` since it may hold a token.
    namespace_option: String,
    job: Job<'a>,
    packed_order: Vec<u8>,
    created: SystemTime,
    start: SystemTime,
}

impl<'a> Run<'a> {
    fn new(cluster: &'a Cluster, plan: &Plan, mut order: Order) -> Result<Self, RunError> {
        let Launcher::Kubernetes { image, namespace } = &cluster.launcher else {
            unreachable!("the other launchers use pipes")
        };
        let (created, start_delay) = (SystemTime::now(), cluster.start_delay(plan));
        order.plan.start_at = Some(created + start_delay);
        let packed_order = wire::pack(&order);
        let parts = packed_order.len().div_ceil(PART_SIZE);
        if parts > MAX_PARTS {
            return Err(RunError::setup(
                "the run's files are over 16 MB when compressed, too much for Secrets: put them in the image, run the shards in a Job of your own, and merge their results",
            ));
        }
        let job = Job {
            // Errors name the Job and its pods, and a longer random part would be masked as a secret.
            name: format!("throng-load-{:09}", fastrand::u32(..1_000_000_000)),
            image,
            program: cluster.program.as_deref().unwrap_or("throng"),
            shards: cluster.shards,
            cpus: cluster.threads_per_shard(plan),
            parts,
            deadline: plan
                .length()
                .map(|length| start_delay + cluster.extra_wait + length + 2 * SHARD_TIMEOUT),
        };
        let namespace = namespace.iter().map(|name| format!("--namespace={name}"));
        let namespace_option = namespace.clone().map(|option| format!(" {option}")).collect();
        let kubectl = Kubectl { options: namespace.chain(cluster.launcher_args.clone()).collect() };
        Ok(Self {
            cluster,
            kubectl,
            namespace_option,
            job,
            packed_order,
            created,
            start: created + start_delay,
        })
    }

    /// Returns the object's uid. `apply` would copy a Secret's content into an annotation.
    fn create(&self, object: &Value) -> Result<String, RunError> {
        self.kubectl
            .call(&["create", "-f", "-", "-o", "jsonpath={.metadata.uid}"], object.to_string())
    }

    /// The pods wait for their volume until this is done.
    fn create_secrets(&self, uid: &str) -> Result<(), RunError> {
        let mut parts = self.packed_order.chunks(PART_SIZE).enumerate();
        parts
            .try_for_each(|(part, bytes)| self.create(&self.job.secret(uid, part, bytes)).map(drop))
    }

    fn selector(&self) -> String {
        format!("{RUN_LABEL}={}", self.job.name)
    }

    fn pods(&self) -> Result<Vec<Pod>, RunError> {
        let list = self
            .kubectl
            .call(&["get", "pods", "-l", &self.selector(), "-o", "json"], String::new())?;
        Ok(pods::parse(&serde_json::from_str(&list).map_err(RunError::setup)?))
    }

    /// Waits for the run's end. It fails if Kubernetes cannot be asked, and the Job may then hold results.
    fn follow(&self, stop: &Stop, relay: &mut EventRelay) -> Result<ShardResults, RunError> {
        let mut seen = vec![false; self.job.shards as usize];
        let (mut stream, mut live) = (None::<LogStream>, Collector::new(self.job.shards));
        loop {
            let next_status = Instant::now() + STATUS_INTERVAL;
            while Instant::now() < next_status && !stop.is_requested() {
                relay.advance(self.start);
                for (shard, line) in stream.iter().flat_map(|stream| stream.lines.try_iter()) {
                    live.feed(shard, &line);
                }
                relay.tell_seconds(&mut live);
                std::thread::sleep(POLL);
            }
            let pods = retry(stop, || self.pods());
            if stop.is_requested() {
                return Ok(Err(RunError::Interrupted));
            }
            let pods = pods?;
            if let Some((shard, why)) = self.failure(&pods, &mut seen) {
                // A pod that never ran has no log.
                let mut collector = Collector::new(self.job.shards);
                let log =
                    pods.iter().find(|pod| pod.shard == shard).and_then(|pod| self.log(pod).ok());
                log.unwrap_or_default().lines().for_each(|line| collector.feed(Some(shard), line));
                return Ok(collector.conclude(Some(shard), &why, self.cluster.on_output));
            }
            if pods.iter().filter(|pod| pod.state == State::Succeeded).count() >= seen.len() {
                relay.finish();
                let mut collector = Collector::new(self.job.shards);
                let logs = parallel::map(&pods, |pod| retry(stop, || self.log(pod)));
                for (pod, log) in pods.iter().zip(logs) {
                    log?.lines().for_each(|line| collector.feed(Some(pod.shard), line));
                }
                relay.tell_seconds(&mut collector);
                let outcome =
                    collector.conclude(None, "the log holds none", self.cluster.on_output);
                return outcome.map(Ok);
            }
            let started = pods.iter().filter(|pod| !matches!(pod.state, State::Waiting(_)));
            if stream.is_none() && started.count() >= seen.len() {
                stream = self.stream_logs().ok();
            }
        }
    }

    /// Finds a shard that will give no result, and why. `seen` marks those that have had a pod.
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
        let should_run = now > self.start + self.cluster.extra_wait + SHARD_TIMEOUT;
        let should_end = self.job.deadline.is_some_and(|deadline| now > self.created + deadline);
        let lost = (0..).zip(states).find_map(|(shard, state)| {
            let why = match state {
                None if seen[shard as usize] => "its pod was deleted".into(),
                None if should_run => "the Job made no pod for it: check the namespace's quota and policies".into(),
                Some(State::Waiting(why)) if should_run => {
                    format!("its pod was still waiting a minute after the start ({why}): make room, or raise Cluster::start_in")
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

    /// Follows every pod's log for the live seconds. A stream can break off, so results are read anew.
    fn stream_logs(&self) -> Result<LogStream, RunError> {
        let (selector, limit) =
            (self.selector(), format!("--max-log-requests={}", self.job.shards));
        let arguments =
            ["logs", "-l", &selector, "-c", CONTAINER, "--follow", "--prefix", "--tail=-1", &limit];
        // The name of an indexed Job's pod holds its index.
        self.kubectl.stream(&arguments, r"^\[pod/throng-load-\d+-(\d+)-\S+ ")
    }

    fn log(&self, pod: &Pod) -> Result<String, RunError> {
        self.kubectl.call(&["logs", &pod.name, "-c", CONTAINER], String::new())
    }

    /// Deletes the Secrets and `others`. A failure here loses no result, so it is only told.
    fn delete(&self, others: &[String]) {
        let secrets =
            (0..self.job.parts).map(|part| format!("secret/{}", self.job.secret_name(part)));
        let secrets = Vec::from_iter(secrets);
        let mut arguments = vec!["delete", "--ignore-not-found", "--wait=false"];
        arguments.extend(others.iter().chain(&secrets).map(String::as_str));
        if let Err(error) = self.kubectl.call(&arguments, String::new()) {
            (self.cluster.on_output)(&format!(
                "{error}; the Job may still be running: {}",
                self.removal()
            ));
        }
    }

    /// Leaves the Job in place, since its logs are the only copy of the results.
    fn keep(&self, error: &RunError) -> RunError {
        self.delete(&[]);
        let (selector, options) = (self.selector(), &self.namespace_option);
        RunError::setup(format!(
            "{error}; the Job is kept for an hour after its end. To get the result: \
             for pod in $(kubectl get pods -o name -l {selector}{options}); \
             do kubectl logs $pod -c {CONTAINER}{options} > ${{pod#pod/}}.log; done; throng merge {}-*.log",
            self.job.name
        ))
    }

    /// Returns the command for a person to type. The Job owns its Secrets.
    fn removal(&self) -> String {
        format!("kubectl delete job/{}{}", self.job.name, self.namespace_option)
    }
}
