//! Servers that a study starts are awaited, watched and always stopped.

use rustix::process::Signal;

use crate::support::{Command, Folder, Port, Response, Server, wait_until};
use crate::throng;

struct Setup {
    folder: Folder,
    port: Port,
}

impl Setup {
    /// `serve.sh` comes up late, and has a child in a session of its own.
    fn new() -> Self {
        let (folder, port) = (Folder::new(), Port::reserve());
        let (throng, number) = (env!("CARGO_BIN_EXE_throng"), port.address().port());
        let script = format!(
            "setsid sleep 60 &\necho $! >> pids\necho $$ >> pids\nsleep 0.2\nexec '{throng}' demo --serve --port {number}\n"
        );
        folder.write("serve.sh", script);
        Self { folder, port }
    }

    fn sweep(&self, flags: &str, starts: &[&str]) -> Command {
        let address = self.port.address();
        let targets = (starts.iter().zip('a'..)).map(|(start, name)| {
            format!("[[target]]\nname = '{name}'\nurl = '{address}'\nstart = '{start}'\n")
        });
        let file = self.folder.write("study.toml", targets.collect::<String>());
        throng(&format!("sweep {flags} --study")).arg(file)
    }

    /// For each process that was started, whether it is alive.
    fn alive(&self) -> Vec<bool> {
        let stat = |pid| std::fs::read_to_string(format!("/proc/{pid}/stat"));
        self.folder
            .read("pids")
            .lines()
            .map(|pid| stat(pid).is_ok_and(|stat| !stat.contains(") Z ")))
            .collect()
    }
}

#[test]
fn a_server_and_a_daemon_take_turns_at_one_port_and_are_watched_and_stopped() {
    let setup = Setup::new();
    let study =
        setup.sweep("-d 300ms --repeats 1", &["sh serve.sh", "setsid sh serve.sh &"]).json();
    study.exits(0).has(&[("points.0.errors", 0), ("points.1.errors", 0)]);
    study.is("runs.1.server.0.name", "b").has(&[("runs.1.server.0.processes", 2)]);
    study.within("points.0.server.0.peak_memory_bytes", 1e5..);
    assert_eq!(setup.alive(), [false; 8]);
}

#[test]
fn no_signal_leaves_a_server_behind() {
    for (signal, code) in
        [(Signal::INT, Some(130)), (Signal::TERM, Some(143)), (Signal::KILL, None)]
    {
        let setup = Setup::new();
        let file = setup.folder.path("out.json");
        let mut running =
            setup.sweep("-d 200ms --repeats 50", &["sh serve.sh"]).args(["-o", &file]).spawn();
        running.await_ready(|| std::fs::exists(&file).unwrap());
        assert_eq!(setup.alive(), [true; 2]);
        running.signal(signal);
        assert_eq!(running.wait().code, code);
        wait_until("the server has ended", || setup.alive() == [false; 2]);
    }
}

#[test]
fn a_start_that_fails_shows_its_last_output() {
    let setup = Setup::new();
    let start = "KEY=hunter2; sleep 60 & echo $! > pids; seq 100; echo no such module >&2; exit 7";
    let failed = setup.sweep("", &[start]).run();
    failed.exits(1).says("target a: its start command failed").says("| 100\n  | no such module");
    assert!(!failed.stderr.contains("hunter2") && setup.alive() == [false], "{failed}");
}

#[test]
fn a_server_that_dies_later_shows_its_last_output_and_saves_none() {
    let setup = Setup::new();
    let start = "sh serve.sh & until [ -e crash ]; do sleep 0.01; done; rm crash; echo out of memory; kill $!";
    let file = setup.folder.path("out.json");
    let mut running = setup.sweep("-d 200ms --repeats 200", &[start]).args(["-o", &file]).spawn();
    running.await_ready(|| std::fs::exists(&file).unwrap());
    setup.folder.write("crash", "");
    wait_until("the death is saved", || setup.folder.read("out.json").contains("target_died"));
    running.signal(Signal::INT);
    running.wait().says("target a died. Its last output:").says("  | out of memory");
    assert!(!setup.folder.read("out.json").contains("out of memory"));
}

#[test]
fn a_stranger_on_the_port_is_not_measured_in_the_servers_place() {
    let (stranger, folder) = (Server::always(Response::ok()), Folder::new());
    let study = format!("[[target]]\nname = 'a'\nurl = '{}'\nstart = 'true'", stranger.url());
    throng("sweep --study").arg(folder.write("s.toml", study)).run().refuses("already listens");
}

#[test]
fn a_watched_name_means_the_targets_own_copy_of_that_program() {
    let (setup, _stranger) = (Setup::new(), crate::support::program("sleep").arg("30").spawn());
    let study = setup.sweep("-n 5 --repeats 1 --warmup 0 --watch sleep", &["sh serve.sh"]).json();
    study.is("runs.0.server.1.name", "sleep").has(&[("runs.0.server.1.processes", 1)]);
}

#[test]
#[ignore = "needs root and unshare"]
fn servers_run_in_a_container_whose_session_began_outside_it() {
    let as_first_process = ["unshare", "--pid", "--kill-child", "--mount-proc"];
    let from_a_shell = [&as_first_process[..], &["sh", "-c", "\"$@\"; exit $?", "sh"]].concat();
    for container in [&as_first_process[..], &from_a_shell] {
        // The second gets the port only if the first, a daemon, was found and stopped.
        let (setup, starts) = (Setup::new(), ["setsid sh serve.sh &", "exec sh serve.sh"]);
        let study = setup.sweep("-n 5 --repeats 1 --warmup 0", &starts).under(container).json();
        study.exits(0).has(&[("runs.0.requests.ok", 5), ("runs.1.requests.ok", 5)]);
        study.has(&[("runs.0.server.0.processes", 2), ("runs.1.server.0.processes", 2)]);
    }
}

#[test]
fn a_parent_that_ignores_sigchld_hides_no_exit_status() {
    let failing = Setup::new();
    let sweep = failing.sweep("", &["exit 7"]).under(&["env", "--ignore-signal=CHLD"]);
    sweep.run().exits(1).says("its start command failed");
}

#[test]
#[ignore = "needs root and unshare"]
fn the_proc_of_another_namespace_gives_no_figures_and_not_zeros() {
    let setup = Setup::new();
    let sweep = setup.sweep("-n 5 --repeats 1 --warmup 0", &["sh serve.sh"]);
    let study = sweep.under(&["unshare", "--pid", "--kill-child"]).json();
    study.exits(0).has(&[("runs.0.requests.ok", 5)]);
    assert_eq!(study.json["points"][0]["server"], serde_json::json!([]));
}

#[test]
fn a_reset_that_hangs_is_stopped_and_ends_the_sweep_with_the_runs_so_far() {
    let (setup, server) = (Setup::new(), Server::always(Response::ok()));
    let reset = "if [ -e ran ]; then echo $$ >> pids; echo locked; exec sleep 600; fi; touch ran";
    let study = format!(
        "[[target]]\nname = 'a'\nurl = '{}'\nreset = '{reset}'\nstart_timeout = '2s'",
        server.url()
    );
    let command = throng("sweep -n 5 --warmup 0 --repeats 9 --study");
    let command = command.arg(setup.folder.write("s.toml", study));
    let ended = command.clone().json();
    ended.exits(4).has(&[("points.0.runs", 1)]).is("interrupted", true);
    ended.says("reset command did not end within 2s").says("| locked").says("--resume");
    assert_eq!(setup.alive(), [false]);
    command.run().exits(1).says("raise start_timeout");
}
