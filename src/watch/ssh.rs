//! Reads another machine's `/proc` through the user's own `ssh`, with `sh` and `grep` there.
//!
//! Only paths that throng made are sent. A process's name never leaves this machine.

use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

/// It leaves time to type a password. A silent host is given up sooner, by `ConnectTimeout`.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
/// Ends each answer. Every line of a file comes after its path, so none can pass for this.
const END: &str = "throng:end";

/// A machine that is reached by ssh. Its connection opens at first use, and ends with its last tree.
#[derive(Debug)]
pub struct Ssh {
    /// `HOST` or `USER@HOST`.
    destination: String,
    port: Option<u16>,
    /// The error says why it is lost, which is for good.
    session: Mutex<Option<Result<Session, String>>>,
}

impl PartialEq for Ssh {
    fn eq(&self, other: &Self) -> bool {
        (&self.destination, self.port) == (&other.destination, other.port)
    }
}

impl Eq for Ssh {}

impl Ssh {
    /// Takes `[USER@]HOST[:PORT]`. All trees on one machine get the same connection.
    pub fn at(authority: &str) -> Option<Arc<Self>> {
        static KNOWN: Mutex<Vec<Weak<Ssh>>> = Mutex::new(Vec::new());
        let (login, port) = match authority.rsplit_once(':') {
            Some((login, port)) if !port.ends_with(']') => (login, Some(port.parse().ok()?)),
            _ => (authority, None),
        };
        let (user, host) = login.rsplit_once('@').map_or((None, login), |(u, h)| (Some(u), h));
        // ssh hands both to a shell in `ProxyCommand`, so they may hold nothing that one expands.
        let is_plain = |word: &str, more: &str| {
            word.starts_with(|c: char| c != '-')
                && word
                    .chars()
                    .all(|c| c.is_alphanumeric() || "._-".contains(c) || more.contains(c))
        };
        let ipv6 = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let (host, more) = ipv6.map_or((host, ""), |address| (address, ":%"));
        if !is_plain(host, more) || user.is_some_and(|user| !is_plain(user, "@")) {
            return None;
        }
        let destination = user.map_or(host.into(), |user| format!("{user}@{host}"));
        let new = Arc::new(Self { destination, port, session: Mutex::new(None) });
        let mut known = lock(&KNOWN);
        known.retain(|ssh| ssh.strong_count() > 0);
        let same = known.iter().filter_map(Weak::upgrade).find(|ssh| *ssh == new);
        Some(same.unwrap_or_else(|| {
            known.push(Arc::downgrade(&new));
            new
        }))
    }

    fn with_session<T>(
        &self,
        act: impl FnOnce(&mut Session) -> Result<T, String>,
    ) -> Result<T, String> {
        let mut session = lock(&self.session);
        act(session
            .get_or_insert_with(|| Session::open(self))
            .as_mut()
            .map_err(|why| why.clone())?)
    }

    /// Runs a command in `/proc` there, and gives the lines of its output and its errors.
    pub fn run(&self, command: &str) -> Result<Vec<String>, String> {
        self.with_session(|session| session.ask(command, ANSWER_TIMEOUT))
    }

    /// The time that an answer spends on the network.
    pub fn round_trip(&self) -> Result<Duration, String> {
        self.with_session(|session| Ok(session.round_trip))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug)]
struct Session {
    ssh: Child,
    errors: std::fs::File,
    commands: Sender<String>,
    answers: Receiver<Vec<String>>,
    /// An answer that did not come in time is still owed.
    is_stalled: bool,
    round_trip: Duration,
}

impl Session {
    fn open(host: &Ssh) -> Result<Self, String> {
        let cannot_run = |error| format!("cannot run ssh: {error}");
        let errors = tempfile::tempfile().map_err(cannot_run)?;
        // ssh stays in throng's process group, where it may ask for a password. It ignores Ctrl-C,
        // so that an interrupted run still gets its last sample.
        let mut ssh = Command::new("/bin/sh")
            .args(["-c", r#"trap '' INT; exec ssh "$@""#, "sh"])
            .args(["-T", "-o", "ConnectTimeout=10", "-o", "RemoteCommand=none"])
            .args(host.port.iter().flat_map(|port| ["-p".into(), port.to_string()]))
            .args(["--", &host.destination, "sh"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(errors.try_clone().map_err(cannot_run)?)
            .spawn()
            .map_err(cannot_run)?;
        // A long command would fill the pipe of a stalled ssh, so a thread of its own writes.
        let (mut input, (commands, pending)) = (ssh.stdin.take().expect("it is piped"), channel());
        std::thread::spawn(move || {
            pending.iter().try_for_each(|command: String| input.write_all(command.as_bytes()))
        });
        let (output, (sender, answers)) = (ssh.stdout.take().expect("it is piped"), channel());
        std::thread::spawn(move || {
            let mut answer = Vec::new();
            for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
                match String::from_utf8_lossy(&line) {
                    line if line == END => drop(sender.send(std::mem::take(&mut answer))),
                    line => answer.push(line.into_owned()),
                }
            }
        });
        let mut session =
            Self { ssh, errors, commands, answers, is_stalled: false, round_trip: Duration::MAX };
        // The first answer takes with it whatever the login printed.
        session.ask("cd /proc; export LC_ALL=C; echo", LOGIN_TIMEOUT)?;
        for _ in 0..3 {
            let asked = Instant::now();
            session.ask(":", ANSWER_TIMEOUT)?;
            session.round_trip = session.round_trip.min(asked.elapsed());
        }
        Ok(session)
    }

    /// A stall costs one timeout. After that this fails at once, until the late answer has come.
    fn ask(&mut self, command: &str, timeout: Duration) -> Result<Vec<String>, String> {
        if self.is_stalled {
            self.receive(Duration::ZERO)?;
        }
        // A failure shows when the answer does not come.
        let _ = self.commands.send(format!("{{ {command}; }} 2>&1; echo {END}\n"));
        self.receive(timeout)
    }

    fn receive(&mut self, timeout: Duration) -> Result<Vec<String>, String> {
        let answer = self.answers.recv_timeout(timeout);
        self.is_stalled = answer.is_err();
        answer.map_err(|error| match error {
            RecvTimeoutError::Timeout => "ssh does not answer".into(),
            RecvTimeoutError::Disconnected => {
                let mut said = String::new();
                let _ = self.errors.rewind().and_then(|()| self.errors.read_to_string(&mut said));
                let last = said.lines().map(str::trim).rfind(|line| !line.is_empty());
                last.map_or("ssh ended".into(), |line| format!("ssh ended ({line})"))
            }
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.ssh.kill();
        let _ = self.ssh.wait();
    }
}
