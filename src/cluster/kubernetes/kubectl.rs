//! Calls `kubectl`.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::cluster::lines::forward_lines;
use crate::cluster::process::cannot_start;
use crate::run::RunError;

/// throng keeps this time itself, because `--request-timeout` makes kubectl ignore the service
/// account of the pod that it runs in.
const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Kubectl {
    /// These follow the arguments of every call.
    pub options: Vec<String>,
}

impl Kubectl {
    fn spawn(&self, arguments: &[&str]) -> Result<Child, RunError> {
        // It has a group of its own, so that Ctrl-C does not cut a removal short.
        (Command::new("kubectl").process_group(0).args(arguments).args(&self.options))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| cannot_start("kubectl", "it", &error))
    }

    /// Starts a call that goes on printing. The first group of `tag` finds the shard in each line.
    pub fn stream(&self, arguments: &[&str], tag: &str) -> Result<LogStream, RunError> {
        let (mut child, (sender, lines)) = (self.spawn(arguments)?, channel());
        forward_lines(child.stdout.take().expect("it is piped"), tag, sender);
        Ok(LogStream { child, lines })
    }

    /// Returns what it printed.
    pub fn call(&self, arguments: &[&str], input: String) -> Result<String, RunError> {
        let mut child = self.spawn(arguments)?;
        let (group, (sender, ended)) = (Pid::from_child(&child), channel());
        std::thread::spawn(move || {
            // If it has ended, its output tells why.
            let _ = child.stdin.take().expect("it is piped").write_all(input.as_bytes());
            sender.send(child.wait_with_output())
        });
        let failed = |why: &str| RunError::setup(format!("kubectl {} failed: {why}", arguments[0]));
        let Ok(output) = ended.recv_timeout(TIMEOUT) else {
            let _ = kill_process_group(group, Signal::KILL);
            return Err(failed("no answer came within a minute"));
        };
        let output = output.map_err(RunError::setup)?;
        if !output.status.success() {
            return Err(failed(
                String::from_utf8_lossy(&output.stderr).lines().last().unwrap_or_default(),
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

pub struct LogStream {
    child: Child,
    pub lines: Receiver<(Option<u64>, String)>,
}

impl Drop for LogStream {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}
