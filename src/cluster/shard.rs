//! A shard's side of a cluster run. It unpacks its order into a private folder, and then starts
//! itself again there: that is the only safe way for a process to get new environment values.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::input;
use super::order::{Order, ShardPlan, VERSION};
use super::wire::{self, Instruction, Message, SHARD_COMMAND, check_clock};
use crate::plan::{Plan, Shard, Workload};
use crate::results::RunResult;
use crate::run::{Event, RunError, Stop};

const FOLDER_PREFIX: &str = "throng-shard-";
const PLAN_FILE: &str = ".plan";

/// Takes the order from the files in `mounted`, or from stdin. It returns only if it fails.
pub fn unpack(shard: Shard, mounted: Option<&Path>) -> RunError {
    let restart = || {
        let Order { plan, bundle, .. } = read_order(mounted)?;
        let unwritable =
            |error| RunError::setup(format!("cannot write its files: {error}; set TMPDIR"));
        let folder = (tempfile::Builder::new().prefix(FOLDER_PREFIX))
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir()
            .map_err(unwritable)?;
        bundle.write_into(folder.path()).map_err(unwritable)?;
        std::fs::write(folder.path().join(PLAN_FILE), wire::pack(&plan)).map_err(unwritable)?;
        let error = Command::new(std::env::current_exe().map_err(RunError::setup)?)
            .args([SHARD_COMMAND, &shard.to_string(), "--unpacked"])
            .current_dir(folder.path())
            .envs(bundle.environment)
            .env("THRONG_SHARD", shard.to_string())
            .exec();
        Err::<std::convert::Infallible, _>(RunError::setup(format!("cannot start again: {error}")))
    };
    let Err(error) = restart();
    report_failure(&error, &mut io::stdout());
    error
}

fn read_order(mounted: Option<&Path>) -> Result<Order, RunError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: String,
    }
    let packed = match mounted {
        Some(folder) => read_parts(folder),
        None => input::order().map(|line| wire::from_base64(&line).unwrap_or_default()),
    };
    let packed =
        packed.map_err(|error| RunError::setup(format!("cannot read its order: {error}")))?;
    let damaged =
        || RunError::setup("its order is missing or damaged: start shards with throng cluster");
    let Versioned { version } = wire::unpack(&packed).ok_or_else(damaged)?;
    if version != VERSION {
        return Err(RunError::setup(format!("it runs throng {VERSION}: install {version} there")));
    }
    wire::unpack(&packed).ok_or_else(damaged)
}

fn read_parts(folder: &Path) -> io::Result<Vec<u8>> {
    let mut packed = Vec::new();
    for path in (0..).map(|part| folder.join(wire::part_name(part))).take_while(|it| it.exists()) {
        File::open(path)?.read_to_end(&mut packed)?;
    }
    Ok(packed)
}

/// The unpacked order, which is removed with its secrets as soon as it can be.
struct Folder(PathBuf);

impl Folder {
    fn current() -> Result<(Self, ShardPlan), RunError> {
        let path = std::env::current_dir().map_err(RunError::setup)?;
        let is_ours =
            path.file_name().unwrap_or_default().to_string_lossy().starts_with(FOLDER_PREFIX);
        let plan = std::fs::read(PLAN_FILE).ok().filter(|_| is_ours);
        let plan = plan.and_then(|packed| wire::unpack(&packed));
        let plan =
            plan.ok_or_else(|| RunError::setup("there is no order here: use throng cluster"))?;
        let _ = std::fs::remove_file(PLAN_FILE);
        Ok((Self(path), plan))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

/// Runs the order in the current folder, and reports on stdout. A shard that `signalled` stops
/// reports no result: only `throng cluster` may end a run early, and then it ends all shards.
pub fn run(shard: Shard, signalled: &Stop) -> Result<(), RunError> {
    let mut reports =
        File::from(io::stdout().as_fd().try_clone_to_owned().map_err(RunError::setup)?);
    // What a script prints must not fall into a report.
    rustix::stdio::dup2_stdout(io::stderr()).map_err(RunError::setup)?;
    let outcome = measure(shard, signalled, &mut reports);
    outcome
        .and_then(|result| Message::Done(result.into()).send(&mut reports).map_err(RunError::setup))
        .inspect_err(|error| report_failure(error, &mut reports))
}

fn report_failure(error: &RunError, reports: &mut impl Write) {
    if !matches!(error, RunError::Interrupted) {
        let unreachable = matches!(error, RunError::Unreachable(_));
        // If nobody listens any more, the exit code still tells.
        let _ = Message::Failed { unreachable, message: error.to_string() }.send(reports);
    }
}

fn measure(shard: Shard, stop: &Stop, reports: &mut File) -> Result<RunResult, RunError> {
    let (folder, plan) = Folder::current()?;
    let mut plan = Plan { shard: Some(shard), ..plan.into_plan()? };
    let instructed = Stop::default();
    if plan.start_at.is_none() {
        Message::Ready { sent: SystemTime::now() }.send(reports).map_err(RunError::setup)?;
        plan.start_at = Some(await_start(stop, &instructed)?);
    }
    let brought = file_names();
    let (mut folder, mut seconds) = (Some(folder), 0);
    let finished = std::thread::scope(|scope| {
        // A launcher that does not read must not keep this thread from ending the load.
        let (sender, packed_seconds) = channel::<Vec<u8>>();
        // If nobody reads any more, sending the result fails too, and says so.
        scope.spawn(move || packed_seconds.iter().try_for_each(|lines| reports.write_all(&lines)));
        crate::run_with(&plan, stop, |event| match event {
            // A script may open a file at any time.
            Event::Starting if !matches!(plan.workload, Workload::Script(_)) => folder = None,
            Event::Snapshot(second) => {
                let mut lines = Vec::new();
                let _ = Message::Second(seconds, second.clone().into()).send(&mut lines);
                let _ = sender.send(lines);
                seconds += 1;
            }
            _ => {}
        })
    })?;
    if finished.result.interrupted && !instructed.is_requested() {
        return Err(RunError::Interrupted);
    }
    let result = finished.conclude();
    for name in file_names().difference(&brought) {
        eprintln!(
            "the script's file {} is not carried back: print it, or give it an absolute path",
            name.display()
        );
    }
    result
}

/// Lists the current folder.
fn file_names() -> BTreeSet<OsString> {
    std::fs::read_dir(".").into_iter().flatten().flatten().map(|entry| entry.file_name()).collect()
}

/// Waits for the start, and goes on listening. Anything but a start, and the end of stdin, requests both stops.
fn await_start(stop: &Stop, instructed: &Stop) -> Result<SystemTime, RunError> {
    let (sender, starts) = channel();
    let stops = [instructed.clone(), stop.clone()];
    std::thread::spawn(move || {
        let mut lines = input::instructions().map_while(Result::ok);
        while let Some(Instruction::Start { at, sent }) =
            lines.next().and_then(|line| wire::from_line(&line))
        {
            let _ = sender.send((at, sent));
        }
        stops.iter().for_each(Stop::request);
    });
    loop {
        match starts.recv_timeout(Duration::from_millis(20)) {
            Ok((at, sent)) => return check_clock(sent, "behind").map(|()| at),
            Err(RecvTimeoutError::Timeout) if !stop.is_requested() => {}
            Err(_) => return Err(RunError::Interrupted),
        }
    }
}
