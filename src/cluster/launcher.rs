//! `mpirun` and `srun`: programs that start the shards, copy stdin to each and bring their output back.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant, SystemTime};

use regex::Regex;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::order::Order;
use super::progress::Progress;
use super::streams::{Hearing, Untagger};
use super::wire::{self, Instruction};
use super::{Cluster, Engine, SHARD_COMMAND, cannot_start, input, setup};
use crate::engine::{RunError, Stop};
use crate::plan::Plan;
use crate::results::RunResult;

pub const MPI_TAG: &str = r"\[[^\s\[\],]+,(\d+)\]<std(?:out|err)>: ?";
const POLL: Duration = Duration::from_millis(20);
/// How long shards get to end when told to, and then the launcher.
const PATIENCE: Duration = Duration::from_secs(5);
/// A shard hangs, or its machine is gone, if it is not ready this long after the first one was,
/// or has not reported this long after the run's end.
const OVERDUE: Duration = Duration::from_secs(60);

/// How one of the programs speaks.
struct Dialect {
    program: &'static str,
    package: &'static str,
    /// Marks a rank's output.
    tag: &'static str,
    /// Finds the rank in its words about one that failed.
    blame: &'static str,
    /// It may not copy stdin to ranks on its own machine.
    skips_local_ranks: bool,
}

const MPI: Dialect = Dialect {
    program: "mpirun",
    package: "Open MPI",
    skips_local_ranks: true,
    tag: MPI_TAG,
    blame: r"(?:process rank |Process name: +\[\S+,)(\d+)",
};
const SLURM: Dialect = Dialect {
    program: "srun",
    package: "Slurm",
    skips_local_ranks: false,
    tag: r"^ *(\d+): ?",
    blame: r"error: .* tasks? (\d+)",
};

pub struct Launcher<'a> {
    cluster: &'a Cluster,
    dialect: Dialect,
    arguments: Vec<String>,
    /// From the start to the end of the load, if that is known.
    length: Option<Duration>,
}

impl<'a> Launcher<'a> {
    /// `None` for an engine of another kind.
    pub fn new(cluster: &'a Cluster, plan: &Plan) -> Result<Option<Self>, RunError> {
        let shards = cluster.shards;
        let (dialect, hosts, options, hosts_option) = match &cluster.engine {
            Engine::Mpi { hosts } => {
                // Left alone, mpirun fills one machine first, and ties each shard to one core.
                let placing = "--map-by node --oversubscribe --bind-to none";
                (MPI, hosts, format!("-n {shards} {placing} --stdin all --tag-output"), "--host")
            }
            Engine::Slurm { hosts } => {
                let cpus = threads_per_shard(cluster, plan);
                let placing = format!("--cpus-per-task={cpus} --distribution=cyclic --chdir=/");
                let streams = "--input=all --label --kill-on-bad-exit=1 --job-name=throng";
                (SLURM, hosts, format!("--ntasks={shards} {placing} {streams}"), "--nodelist")
            }
            Engine::Kubernetes { .. } => return Ok(None),
        };
        let mut arguments: Vec<String> = options.split(' ').map(Into::into).collect();
        if !hosts.is_empty() {
            hosts.iter().try_for_each(|host| check_host(host))?;
            let used = &hosts[..hosts.len().min(shards as usize)];
            arguments.extend([hosts_option.into(), used.join(",")]);
        }
        arguments.extend(cluster.engine_args.iter().cloned());
        arguments.extend([program(cluster)?, SHARD_COMMAND.into(), format!("auto/{shards}")]);
        let length = plan.time_limit().map(|limit| plan.warmup + limit);
        Ok(Some(Self { cluster, dialect, arguments, length }))
    }

    /// As a shell would take it.
    pub fn command_line(&self) -> Result<String, RunError> {
        let arguments =
            shlex::try_join(self.arguments.iter().map(String::as_str)).map_err(setup)?;
        Ok(format!("{} {arguments}\n", self.dialect.program))
    }

    /// The load starts `lead` after the last shard is ready, however long the engine took.
    pub fn run(
        &self,
        order: &Order,
        lead: Duration,
        stop: &Stop,
        progress: &mut Progress,
    ) -> Result<Vec<RunResult>, RunError> {
        let mut process = self.spawn()?;
        let mut hearing = Hearing::new(self.cluster.shards);
        let (mut first_ready, mut start, mut is_overdue) = (None, None, false);
        process.send(wire::to_line(order));
        loop {
            match process.lines.recv_timeout(POLL) {
                Ok((shard, line)) => hearing.hear(shard, &line),
                Err(RecvTimeoutError::Disconnected) => break,
                // What it left behind, such as ssh, may keep its output open.
                Err(RecvTimeoutError::Timeout) if process.has_long_ended() => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
            if stop.is_requested() || hearing.has_failure() || is_overdue {
                // Shards that are under way can still report what they measured.
                process.wind_down(start.is_some() && !hearing.has_failure());
            } else if let Some(start) = start {
                progress.advance(start);
                let overdue_at = self.length.map(|length| start + length + OVERDUE);
                is_overdue = overdue_at.is_some_and(|moment| SystemTime::now() > moment);
            } else if hearing.are_all_ready() {
                let sent = SystemTime::now();
                process.send(wire::to_line(&Instruction::Start { at: sent + lead, sent }));
                start = Some(sent + lead);
            } else if hearing.is_any_ready() {
                is_overdue = first_ready.get_or_insert_with(Instant::now).elapsed() > OVERDUE;
            }
            if hearing.are_all_done() {
                progress.finish();
                process.wind_down(true);
            }
        }
        let status = process.child.wait().map_err(setup)?;
        if stop.is_requested() && !hearing.are_all_done() {
            return Err(RunError::Interrupted);
        }
        let program = self.dialect.program;
        let (blamed, ending) = match is_overdue {
            true if start.is_none() => (None, "not all were ready a minute after the first".into()),
            true => (None, "it had not come a minute after the run's end".into()),
            false => (self.blamed(&hearing), format!("{program} ended with {status}")),
        };
        hearing.conclude(blamed, &ending, self.cluster.on_output)
    }

    fn blamed(&self, hearing: &Hearing) -> Option<u64> {
        let blame = Regex::new(self.dialect.blame).expect("the pattern is valid");
        hearing.engine_output().find_map(|line| blame.captures(line)?[1].parse().ok())
    }

    fn spawn(&self) -> Result<Process, RunError> {
        let Dialect { program, package, tag, .. } = self.dialect;
        let copy = (self.dialect.skips_local_ranks.then(input::create_copy).transpose()).map_err(
            |error| setup(format!("cannot write a temporary file: {error}; set TMPDIR")),
        )?;
        // In a group of its own, Ctrl-C does not kill the shards before they can report.
        let mut child = (Command::new(program).args(&self.arguments).process_group(0))
            .envs(copy.iter().map(|copy| (input::COPY_VARIABLE, copy.path())))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| cannot_start(program, package, &error))?;
        let (heard, lines) = channel();
        listen(child.stdout.take().expect("it is piped"), tag, heard.clone());
        listen(child.stderr.take().expect("it is piped"), tag, heard);
        let (input, to_write) = channel::<String>();
        let mut stdin = child.stdin.take().expect("it is piped");
        // A job that waits in a queue reads nothing, and Ctrl-C must still work.
        std::thread::spawn(move || {
            to_write.iter().try_for_each(|it| stdin.write_all(it.as_bytes()))
        });
        Ok(Process { child, copy, input, lines, next_step: None, ended: None })
    }
}

pub fn threads_per_shard(cluster: &Cluster, plan: &Plan) -> usize {
    plan.threads.min(plan.connections.div_ceil(cluster.shards as usize))
}

/// An engine passes a host's name on to ssh and to a shell.
fn check_host(host: &str) -> Result<(), RunError> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._@:".contains(c);
    if host.is_empty() || host.starts_with('-') || !host.chars().all(is_plain) {
        return Err(setup(format!(
            "--hosts: '{host}' is no host: give names or addresses, as a,b"
        )));
    }
    Ok(())
}

fn program(cluster: &Cluster) -> Result<String, RunError> {
    let own = || std::env::current_exe().ok()?.into_os_string().into_string().ok();
    (cluster.program.clone().or_else(own).filter(|path| !path.starts_with('-')))
        .ok_or_else(|| setup("give the path of throng on the machines with --remote-path"))
}

fn listen(stream: impl Read + Send + 'static, tag: &str, heard: Sender<(Option<u64>, String)>) {
    let mut untagger = Untagger::new(tag);
    std::thread::spawn(move || {
        let mut lines = BufReader::new(stream).split(b'\n').map_while(Result::ok);
        lines.try_for_each(|line| heard.send(untagger.take(&String::from_utf8_lossy(&line))))
    });
}

/// A running launcher. If this process dies, the shards see the end of stdin and stop.
struct Process {
    child: Child,
    input: Sender<String>,
    copy: Option<NamedTempFile>,
    lines: Receiver<(Option<u64>, String)>,
    /// While it winds down, the next signal and its time.
    next_step: Option<(Signal, Instant)>,
    ended: Option<Instant>,
}

impl Process {
    fn send(&self, line: String) {
        // A shard that misses a line fails, and says so.
        let _ = self.copy.as_ref().map(|mut copy| copy.write_all(line.as_bytes()));
        // If it has ended, its output tells why.
        let _ = self.input.send(line);
    }

    fn has_long_ended(&mut self) -> bool {
        let has_ended = !matches!(self.child.try_wait(), Ok(None));
        has_ended && self.ended.get_or_insert_with(Instant::now).elapsed() > Duration::from_secs(1)
    }

    /// Call it again and again: it tells the shards to stop, then has the launcher end them, and
    /// then ends the launcher.
    fn wind_down(&mut self, patiently: bool) {
        let now = Instant::now();
        match self.next_step {
            None => {
                self.send(wire::to_line(&Instruction::Stop));
                let wait = if patiently { PATIENCE } else { PATIENCE / 10 };
                self.next_step = Some((Signal::TERM, now + wait));
            }
            Some((signal, at)) if at <= now && matches!(self.child.try_wait(), Ok(None)) => {
                let _ = kill_process(Pid::from_child(&self.child), signal);
                self.next_step = Some((Signal::KILL, now + PATIENCE));
            }
            Some(_) => {}
        }
    }
}
