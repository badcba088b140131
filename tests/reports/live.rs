//! The live outputs, with readers that are stuck and runs that are killed.

use std::io::{PipeReader, Read, Write};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{Folder, Footprint, Port, Response, Server, ms, wait_until};
use crate::throng;

/// throng with a full pipe as its stdout. It also writes `run.json` and `run.jsonl`.
struct Stuck {
    child: Child,
    pipe: PipeReader,
    folder: Folder,
}

impl Stuck {
    fn start(flags: &str, server: &Server) -> Self {
        let (folder, (pipe, mut writer)) = (Folder::new(), std::io::pipe().unwrap());
        rustix::io::ioctl_fionbio(&writer, true).unwrap();
        while writer.write(b" ").is_ok() {}
        rustix::io::ioctl_fionbio(&writer, false).unwrap();
        let child = (Command::new(env!("CARGO_BIN_EXE_throng")).args(flags.split(' ')))
            .args(["-o", &folder.path("run.json"), "-o", &folder.path("run.jsonl"), &server.url()])
            // With an arena for each thread, glibc's own growth would hide throng's.
            .env("MALLOC_ARENA_MAX", "1")
            .stdout(writer)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { child, pipe, folder }
    }

    /// Sends Ctrl-C, and gives the result that is saved while stdout is still stuck.
    fn interrupt(&self, is_whole: fn(&Value) -> bool) -> Value {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        let mut result = Value::Null;
        wait_until("the result is saved", || {
            let text = std::fs::read_to_string(self.folder.path("run.json")).unwrap_or_default();
            result = serde_json::from_str(&text).unwrap_or_default();
            is_whole(&result)
        });
        result
    }

    fn read_stdout(&mut self) -> String {
        let mut text = String::new();
        self.pipe.read_to_string(&mut text).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(130));
        text.trim_start().into()
    }
}

impl Drop for Stuck {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn await_lines(folder: &Folder, count: usize) {
    wait_until("the file has grown", || {
        let text = std::fs::read_to_string(folder.path("run.jsonl")).unwrap_or_default();
        text.matches("}\n").count() >= count
    });
}

#[test]
fn ctrl_c_ends_the_load_and_saves_the_result_while_stdout_is_stuck() {
    for format in ["text", "jsonl"] {
        let server = Server::always(Response::ok().after(ms(10)));
        let mut stuck = Stuck::start(&format!("-d 1h -c 2 --format {format}"), &server);
        await_lines(&stuck.folder, 2);
        let result = stuck.interrupt(|result| result["interrupted"] == true);
        let stdout = stuck.read_stdout();
        assert_eq!(result["requests"]["started"], server.seen().requests.len());
        assert_eq!(
            stdout,
            crate::report(&format!("--format {format}"), &stuck.folder.path("run.json"))
        );
        assert_eq!(
            stuck.folder.read("run.jsonl"),
            crate::report("--format jsonl", &stuck.folder.path("run.json"))
        );
    }
}

/// A second of over 256 requests has histograms of about 200 KB in all, and its line is 500 bytes.
#[test]
#[cfg(target_os = "linux")]
fn a_sweep_keeps_no_histograms_for_a_stdout_that_is_stuck() {
    let server = Server::always(Response::ok());
    let flags = "sweep -n 300 -c 1 --warmup 0 --repeats 1000 --format jsonl";
    let mut stuck = Stuck::start(flags, &server);
    let [early, .., late] = [20, 45, 70, 95, 120].map(|lines| {
        await_lines(&stuck.folder, lines);
        Footprint::of(stuck.child.id()).resident_kib
    });
    // Keeping them would take 20 MB. The sweep's own results and the allocator take a part of that.
    assert!(late < early + 14_000, "{early} KiB, and then {late} KiB");
    stuck.interrupt(|result| result["points"][0].is_object());
    assert_eq!(stuck.read_stdout(), stuck.folder.read("run.jsonl"));
}

#[test]
fn a_jsonl_file_is_replaced_by_its_first_line_and_outlives_a_kill() {
    let (server, folder) = (Server::always(Response::ok().after(ms(10))), Folder::new());
    let saving = throng("-d 1h -c 1 -o").arg(folder.write("run.jsonl", "earlier"));
    saving.clone().arg(Port::reserve().address().to_string()).run().exits(1);
    let warming_up = saving.clone().args(["--warmup", "1h", &server.url()]).spawn();
    server.await_requests(2);
    warming_up.signal(Signal::INT);
    warming_up.wait().exits(130);
    assert_eq!(folder.read("run.jsonl"), "earlier");

    let killed = saving.arg(server.url()).spawn();
    await_lines(&folder, 2);
    drop(killed);
    for (line, start_s) in folder.read("run.jsonl").lines().zip(0..) {
        assert_eq!(serde_json::from_str::<Value>(line).unwrap()["start_s"], f64::from(start_s));
    }
}

#[test]
fn a_resumed_sweeps_file_has_the_lines_of_its_earlier_runs() {
    let (server, folder) = (Server::always(Response::ok().after(ms(10))), Folder::new());
    let (json, lines) = (folder.path("run.json"), folder.path("run.jsonl"));
    let sweep = throng("sweep -n 20 -c 1 --warmup 0 --repeats 6");
    let sweep = sweep.args(["-o", &json, "-o", &lines, &server.url()]);
    let killed = sweep.clone().spawn();
    await_lines(&folder, 2);
    drop(killed);
    sweep.arg("--resume").run().exits(0);
    assert_eq!(folder.read("run.jsonl"), crate::report("--format jsonl", &json));
}

#[test]
fn a_line_has_the_time_of_day_the_users_and_the_steps() {
    let folder = Folder::new();
    let server = Server::start(|it| Response::status(if it.path() == "/a" { 200 } else { 503 }));
    let steps = "[[step]]\nname = 'a'\npath = '/a'\n[[step]]\nname = 'b'\npath = '/b'";
    let run = throng("-c 3 -R 20 -n 30 --scenario").arg(folder.write("steps.toml", steps));
    let run = run.args(["-o", &folder.path("run.jsonl"), &server.url()]).json();
    let text = folder.read("run.jsonl");
    let lines = Vec::from_iter(text.lines().map(|it| serde_json::from_str::<Value>(it).unwrap()));
    let time = |text: &Value| humantime::parse_rfc3339(text.as_str().unwrap()).unwrap();
    assert_eq!(time(&lines[1]["time"]), time(run.get("started_at")) + ms(1000));
    assert_eq!(lines[0]["users"], 3);
    for (path, status) in [("a", "200"), ("b", "503")] {
        let counts = lines.iter().filter_map(|line| line["steps"][path]["status"][status].as_u64());
        let seen = server.seen().requests.iter().filter(|it| it.path().ends_with(path)).count();
        assert_eq!(counts.sum::<u64>(), seen as u64, "{text}");
    }
}
