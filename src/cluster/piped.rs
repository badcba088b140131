//! `mpirun` and `srun`: programs that start the shards, copy stdin to each and bring their output back.

use std::collections::HashSet;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant, SystemTime};

use regex::Regex;

use super::collector::Collector;
use super::order::Order;
use super::process::{MPIRUN, Process, Program, SRUN};
use super::relay::EventRelay;
use super::settings::{Cluster, Launcher};
use super::wire::{self, Instruction, SHARD_COMMAND};
use crate::plan::Plan;
use crate::results::RunResult;
use crate::run::{RunError, Stop};

const POLL: Duration = Duration::from_millis(20);
/// A shard hangs, or its machine is gone, if it is not ready this long after the first one was,
/// or has not reported this long after the run's end.
const SHARD_TIMEOUT: Duration = Duration::from_secs(60);

pub struct PipedRun<'a> {
    cluster: &'a Cluster,
    program: Program,
    arguments: Vec<String>,
    /// The load takes this long, if that is known.
    length: Option<Duration>,
}

impl<'a> PipedRun<'a> {
    /// Returns `None` for Kubernetes.
    pub fn new(cluster: &'a Cluster, plan: &Plan) -> Result<Option<Self>, RunError> {
        let shards = cluster.shards;
        let (program, hosts, options, hosts_option) = match &cluster.launcher {
            Launcher::Mpi { hosts } => {
                // Left alone, mpirun fills one machine first, and ties each shard to one core.
                let placing = "--map-by node --oversubscribe --bind-to none";
                (MPIRUN, hosts, format!("-n {shards} {placing} --stdin all --tag-output"), "--host")
            }
            Launcher::Slurm { hosts } => {
                let cpus = cluster.threads_per_shard(plan);
                // Left alone, Slurm fills one node first. `plane=1` deals the shards out in turn,
                // where `cyclic` gives each node one and the first node all the rest.
                let named = HashSet::<_>::from_iter(hosts.iter().take(shards as usize)).len();
                let nodes =
                    if named == 0 { "--spread-job".into() } else { format!("--nodes={named}") };
                let placing =
                    format!("{nodes} --cpus-per-task={cpus} --distribution=plane=1 --chdir=/");
                let streams = "--input=all --label --kill-on-bad-exit=1 --job-name=throng";
                (SRUN, hosts, format!("--ntasks={shards} {placing} {streams}"), "--nodelist")
            }
            Launcher::Kubernetes { .. } => return Ok(None),
        };
        let mut arguments: Vec<String> = options.split(' ').map(Into::into).collect();
        if !hosts.is_empty() {
            hosts.iter().try_for_each(|host| check_host(host))?;
            let used = &hosts[..hosts.len().min(shards as usize)];
            arguments.extend([hosts_option.into(), used.join(",")]);
        }
        arguments.extend(cluster.launcher_args.iter().cloned());
        arguments.extend([remote_path(cluster)?, SHARD_COMMAND.into(), format!("auto/{shards}")]);
        let length = plan.length();
        Ok(Some(Self { cluster, program, arguments, length }))
    }

    /// Quotes the command for a shell.
    pub fn command_line(&self) -> Result<String, RunError> {
        let arguments =
            shlex::try_join(self.arguments.iter().map(String::as_str)).map_err(RunError::setup)?;
        Ok(format!("{} {arguments}\n", self.program.name))
    }

    /// The load starts `start_delay` after the last shard is ready, however long the launcher took.
    pub fn run(
        &self,
        order: &Order,
        start_delay: Duration,
        stop: &Stop,
        relay: &mut EventRelay,
    ) -> Result<Vec<RunResult>, RunError> {
        let mut process = Process::spawn(&self.program, &self.arguments)?;
        let mut collector = Collector::new(self.cluster.shards);
        let (mut first_ready, mut start, mut is_overdue) = (None, None, false);
        process.send(wire::to_line(order));
        loop {
            match process.lines.recv_timeout(POLL) {
                Ok((shard, line)) => collector.feed(shard, &line),
                Err(RecvTimeoutError::Disconnected) => break,
                // What the launcher left behind, such as ssh, may keep its output open.
                Err(RecvTimeoutError::Timeout) if process.has_long_ended() => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
            relay.tell_seconds(&mut collector);
            if stop.is_requested() || collector.has_failure() || is_overdue {
                // Shards that are under way can still report what they measured.
                process.wind_down(start.is_some() && !collector.has_failure());
            } else if let Some(start) = start {
                relay.advance(start);
                let overdue_at = self.length.map(|length| start + length + SHARD_TIMEOUT);
                is_overdue = overdue_at.is_some_and(|moment| SystemTime::now() > moment);
            } else if collector.are_all_ready() {
                let sent = SystemTime::now();
                process.send(wire::to_line(&Instruction::Start { at: sent + start_delay, sent }));
                start = Some(sent + start_delay);
            } else if collector.is_any_ready() {
                is_overdue = first_ready.get_or_insert_with(Instant::now).elapsed() > SHARD_TIMEOUT;
            }
            if collector.are_all_done() {
                relay.finish();
                process.wind_down(true);
            }
        }
        let status = process.child.wait().map_err(RunError::setup)?;
        if stop.is_requested() && !collector.are_all_done() {
            return Err(RunError::Interrupted);
        }
        let program = self.program.name;
        let (blamed, ending) = match is_overdue {
            true if start.is_none() => (None, "not all were ready a minute after the first".into()),
            true => (None, "it had not come a minute after the run's end".into()),
            false => (self.blamed(&collector), format!("{program} ended with {status}")),
        };
        collector.conclude(blamed, &ending, self.cluster.on_output)
    }

    fn blamed(&self, collector: &Collector) -> Option<u64> {
        let blame = Regex::new(self.program.blame).expect("the pattern is valid");
        collector.launcher_output().find_map(|line| blame.captures(line)?[1].parse().ok())
    }
}

/// A launcher passes a host's name on to ssh and to a shell.
fn check_host(host: &str) -> Result<(), RunError> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._@:".contains(c);
    if host.is_empty() || host.starts_with('-') || !host.chars().all(is_plain) {
        return Err(RunError::setup(format!(
            "Launcher::hosts: '{host}' is no host: give names or addresses, as a,b"
        )));
    }
    Ok(())
}

fn remote_path(cluster: &Cluster) -> Result<String, RunError> {
    let own = || std::env::current_exe().ok()?.into_os_string().into_string().ok();
    (cluster.program.clone().or_else(own).filter(|path| !path.starts_with('-'))).ok_or_else(|| {
        RunError::setup("give the path of throng on the machines with Cluster::program")
    })
}
