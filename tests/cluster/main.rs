//! Shards, merging, and the engines that start shards.

#[path = "../support/mod.rs"]
mod support;

mod control_plane;
mod kubernetes;
mod launching;
mod merging;
mod mpi;
mod shares;
mod slurm;

use std::time::{SystemTime, UNIX_EPOCH};

use support::*;
use throng::RunResult;
use throng::metrics::Distribution;

/// A value for `--start-at`.
fn in_seconds(seconds: f64) -> String {
    (SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64() + seconds).to_string()
}

/// Runs all shards of `command` at once, and gives the files of their results.
fn run_shards(command: &Command, count: usize, folder: &Folder) -> Vec<String> {
    let files: Vec<String> =
        (0..count).map(|index| folder.path(&format!("{index}.json"))).collect();
    let start = |(index, file): (usize, &String)| {
        command.clone().args(["--shard", &format!("{index}/{count}"), "-o", file]).spawn()
    };
    let running: Vec<Running> = files.iter().enumerate().map(start).collect();
    for shard in running {
        shard.wait().exits(0);
    }
    files
}

fn read(file: &str) -> RunResult {
    RunResult::from_json(&std::fs::read_to_string(file).unwrap()).unwrap()
}

/// Holds the merged percentiles against all the shards' samples, sorted here.
#[track_caller]
fn assert_percentiles_of_all_samples(merged: &Outcome, files: &[String]) {
    let mut samples = Vec::new();
    for file in files {
        let own = Distribution::decode(&read(file).histograms.latency_ns).unwrap();
        samples.extend(own.values().flat_map(|(value, count)| vec![value; count as usize]));
    }
    samples.sort();
    merged.has(&[("histograms.latency_ns.count", samples.len() as u64)]);
    for rank in [50, 75, 90, 95, 99] {
        let exact = samples[(rank * samples.len()).div_ceil(100) - 1] as f64 / 1e6;
        // A histogram keeps three digits.
        merged.within(&format!("latency_ms.p{rank}"), exact * 0.999..=exact * 1.001);
    }
    merged.is("latency_ms.max", samples[samples.len() - 1] as f64 / 1e6);
}

/// Each secret in these tests holds this word.
const SECRET: &str = "hunter2";

/// The flags of 12 requests that need a data file, a body file, an environment value and a header.
fn carried_scenario(folder: &Folder, command: Command, server: &Server) -> Command {
    let rows = String::from_iter((0..12).map(|row| format!("row{row}\n")));
    let data = folder.write("users.csv", format!("name\n{rows}"));
    folder.write("body.bin", noise(300_000));
    let scenario = format!(
        "[data.users]\nfile = '{data}'\nper = 'iteration'\n\
         [[step]]\nname = 'upload'\npath = '/{{{{ users.name }}}}'\nbody_file = 'body.bin'\n\
         headers = {{ X-Token = '{{{{ env.TOKEN }}}}' }}\n"
    );
    (command.env("TOKEN", &format!("token-{SECRET}")))
        .args(["--", "-n12", "-c2", "-t1", "--scenario", &folder.write("load.toml", scenario)])
        .args(["-H", &format!("X-Key: key-{SECRET}")])
        .arg(server.url().replace("://", &format!("://ann:{SECRET}@")))
}

#[track_caller]
fn assert_scenario_arrived(run: &Outcome, server: &Server) {
    run.all_ok(12).has(&[("steps.upload.requests.ok", 12)]);
    assert!(!run.stdout.contains(SECRET) && !run.stderr.contains(SECRET), "{run}");
    let requests = server.seen().requests;
    let rows = std::collections::BTreeSet::from_iter(requests.iter().map(|request| request.path()));
    assert_eq!((requests.len(), rows.len()), (12, 12), "{rows:?}");
    for request in &requests {
        assert_eq!(request.header("x-token"), Some("token-hunter2"));
        assert_eq!(request.header("x-key"), Some("key-hunter2"));
        assert_eq!(request.header("authorization"), Some("Basic YW5uOmh1bnRlcjI="));
        assert!(request.body == noise(300_000));
    }
}

/// A script that has each shard write its process id to `pid-INDEX` in the folder.
fn pid_script(folder: &Folder) -> String {
    let script = format!(
        "local file = io.open('{}' .. os.getenv('THRONG_SHARD'):match('%d+'), 'w')\n\
         file:write(io.open('/proc/self/stat'):read('*n'))\nfile:close()\nprint('last words')\n",
        folder.path("pid-")
    );
    folder.write("pid.lua", script)
}

fn pid_of(folder: &Folder, shard: usize) -> rustix::process::Pid {
    rustix::process::Pid::from_raw(folder.read(&format!("pid-{shard}")).parse().unwrap()).unwrap()
}

fn await_end_of_shards(folder: &Folder, count: usize) {
    for shard in 0..count {
        let program = format!("/proc/{}/exe", pid_of(folder, shard).as_raw_nonzero());
        wait_until("every shard has ended", || std::fs::read_link(&program).is_err());
    }
}

/// Starts a long run of two shards, and waits until both send.
fn start_long_run(cluster: Command, folder: &Folder, server: &Server) -> Running {
    let flags = ["--json", "--", "-d50s", "-R40", "-c2", "-s", &pid_script(folder), &server.url()];
    let running = cluster.args(flags).spawn();
    server.await_requests(20);
    running
}

/// The seconds must come while the run goes on, and hold the requests of both shards.
fn assert_seconds_are_live(cluster: &Command, server: &Server) {
    let folder = Folder::new();
    let file = folder.path("run.json");
    let running = cluster
        .clone()
        .args(["--format", "jsonl", "-o", &file, "-d50s", "-R40", "-c2", &server.url()])
        .spawn();
    running.first_line();
    running.signal(rustix::process::Signal::INT);
    assert_seconds_add_up(running.wait().exits(130), &file);
}

#[track_caller]
fn assert_seconds_add_up(run: &Outcome, file: &str) {
    let result = read(file);
    let lines =
        run.stdout.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let live = Vec::from_iter(lines.map(|second| second["ok"].as_u64().unwrap()));
    assert!(live[0] > 0 && live.iter().sum::<u64>() == result.requests.ok, "{run}");
}

/// What every launcher must do when one of two shards is killed, and on Ctrl-C.
fn assert_stops_cleanly(cluster: &Command, server: impl Fn() -> Server) {
    use rustix::process::{Signal, kill_process};
    for signal in [Signal::KILL, Signal::TERM] {
        let (folder, server) = (Folder::new(), server());
        let running = start_long_run(cluster.clone(), &folder, &server);
        kill_process(pid_of(&folder, 1), signal).unwrap();
        let run = running.wait();
        run.exits(1).says("error: shard 1 failed").says("shard 1: last words");
        assert_eq!(run.stdout, "");
        await_end_of_shards(&folder, 2);
    }

    let (folder, server) = (Folder::new(), server());
    let running = start_long_run(cluster.clone(), &folder, &server);
    running.signal(Signal::INT);
    let run = running.wait();
    run.exits(130).is("interrupted", true).is("merged.partial", true);
    run.has(&[("requests.started", server.seen().requests.len() as u64)]);
    await_end_of_shards(&folder, 2);
}
