//! The process of `mpirun` or `srun`: its input, its output and its end.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::input;
use super::lines::{MPI_TAG, forward_lines};
use super::wire::{self, Instruction};
use crate::run::RunError;

/// Shards get this long to end when told to, and then so does the launcher.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// How to run one launcher and read its output.
pub struct Program {
    pub name: &'static str,
    package: &'static str,
    /// This pattern marks a rank's output.
    tag: &'static str,
    /// This pattern finds the rank in the launcher's words about one that failed.
    pub blame: &'static str,
    /// It may not copy stdin to ranks on its own machine.
    skips_local_ranks: bool,
}

pub const MPIRUN: Program = Program {
    name: "mpirun",
    package: "Open MPI",
    skips_local_ranks: true,
    tag: MPI_TAG,
    blame: r"(?:process rank |Process name: +\[\S+,)(\d+)",
};
pub const SRUN: Program = Program {
    name: "srun",
    package: "Slurm",
    skips_local_ranks: false,
    tag: r"^ *(\d+): ?",
    blame: r"error: .* tasks? (\d+)",
};

/// A running launcher. If this process dies, the shards see the end of stdin and stop.
pub struct Process {
    pub child: Child,
    input: Sender<String>,
    copy: Option<NamedTempFile>,
    pub lines: Receiver<(Option<u64>, String)>,
    /// While the launcher is being stopped, this is the next signal and its time.
    next_step: Option<(Signal, Instant)>,
    ended: Option<Instant>,
}

impl Process {
    pub fn spawn(program: &Program, arguments: &[String]) -> Result<Self, RunError> {
        let Program { name, package, tag, skips_local_ranks, .. } = *program;
        let copy = (skips_local_ranks.then(input::create_copy).transpose()).map_err(|error| {
            RunError::setup(format!("cannot write a temporary file: {error}; set TMPDIR"))
        })?;
        // In a group of its own, Ctrl-C does not kill the shards before they can report.
        let mut child = (Command::new(name).args(arguments).process_group(0))
            .envs(copy.iter().map(|copy| (input::COPY_VARIABLE, copy.path())))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| cannot_start(name, package, &error))?;
        let (sender, lines) = channel();
        forward_lines(child.stdout.take().expect("it is piped"), tag, sender.clone());
        forward_lines(child.stderr.take().expect("it is piped"), tag, sender);
        let (input, to_write) = channel::<String>();
        let mut stdin = child.stdin.take().expect("it is piped");
        // A job that waits in a queue reads nothing, and Ctrl-C must still work.
        std::thread::spawn(move || {
            to_write.iter().try_for_each(|it| stdin.write_all(it.as_bytes()))
        });
        Ok(Self { child, copy, input, lines, next_step: None, ended: None })
    }

    pub fn send(&self, line: String) {
        // A shard that misses a line fails, and says so.
        let _ = self.copy.as_ref().map(|mut copy| copy.write_all(line.as_bytes()));
        // If it has ended, its output tells why.
        let _ = self.input.send(line);
    }

    pub fn has_long_ended(&mut self) -> bool {
        let has_ended = !matches!(self.child.try_wait(), Ok(None));
        has_ended && self.ended.get_or_insert_with(Instant::now).elapsed() > Duration::from_secs(1)
    }

    /// Call it again and again: it tells the shards to stop, then has the launcher end them, and
    /// then ends the launcher.
    pub fn wind_down(&mut self, gracefully: bool) {
        let now = Instant::now();
        match self.next_step {
            None => {
                self.send(wire::to_line(&Instruction::Stop));
                let wait = if gracefully { STOP_TIMEOUT } else { STOP_TIMEOUT / 10 };
                self.next_step = Some((Signal::TERM, now + wait));
            }
            Some((signal, at)) if at <= now && matches!(self.child.try_wait(), Ok(None)) => {
                let _ = kill_process(Pid::from_child(&self.child), signal);
                self.next_step = Some((Signal::KILL, now + STOP_TIMEOUT));
            }
            Some(_) => {}
        }
    }
}

/// Says why a launcher's program did not start.
pub fn cannot_start(program: &str, package: &str, error: &std::io::Error) -> RunError {
    RunError::setup(format!(
        "cannot start {program}: {}; install {package}, and put it on PATH",
        error.kind()
    ))
}
