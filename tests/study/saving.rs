//! What a sweep saves as it goes, and what it never loses.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use rustix::process::Signal;
use throng::results::Document;

use crate::support::{Command, Folder, Response, Server, ms};
use crate::throng;

fn sweep(flags: &str, server: &Server, file: &str) -> Command {
    throng(&format!("sweep -c 1 -n 2 --warmup 0 {flags}")).args(["-o", file, &server.url()])
}

fn runs_in(file: &str) -> usize {
    match Document::from_json(&std::fs::read_to_string(file).unwrap_or_default()) {
        Ok(Document::Study(study)) => study.runs.len(),
        _ => 0,
    }
}

fn mode(file: impl AsRef<std::path::Path>) -> u32 {
    std::fs::metadata(file).unwrap().permissions().mode() & 0o777
}

#[test]
fn runs_are_appended_and_a_run_that_was_torn_costs_no_other() {
    let (server, folder) = (Server::always(Response::ok().after(ms(5))), Folder::new());
    let file = folder.path("out.json");
    let mut running = sweep("--repeats 9000", &server, &file).spawn();
    running.await_ready(|| runs_in(&file) >= 1);
    // While the file is held open, no other can get its number.
    let first = std::fs::File::open(&file).unwrap();
    running.await_ready(|| runs_in(&file) >= 4);
    running.signal(Signal::KILL);
    running.wait();
    assert_eq!(first.metadata().unwrap().ino(), std::fs::metadata(&file).unwrap().ino());

    let saved = folder.read("out.json");
    let three: String = saved.split_inclusive('\n').take(4).collect();
    let next = &saved[three.len()..];
    for torn in ["]}\n", ",}\n", ",{\n", &next[..3], &next[..500]] {
        assert_eq!(runs_in(&folder.write("out.json", format!("{three}{torn}"))), 3, "{torn}");
    }
    throng("report").arg(&file).json().has(&[("points.0.runs", 3)]).is("interrupted", true);
    sweep("--repeats 5 --resume", &server, &file).json().exits(0).has(&[("points.0.runs", 5)]);
}

#[test]
fn a_finished_result_stays_until_the_next_is_whole() {
    let (server, folder) = (Server::always(Response::ok().after(ms(20))), Folder::new());
    let (file, beside) = (folder.path("out.json"), folder.path("out.json.unfinished"));
    let command = |flags: &str| sweep(flags, &server, &file).args(["-o", &folder.path("out.md")]);
    command("--repeats 2").run().exits(0);
    let finished = [folder.read("out.json"), folder.read("out.md")];
    for (signal, flags) in
        [(Signal::KILL, "--repeats 9000"), (Signal::INT, "--repeats 9000 --resume")]
    {
        let before = runs_in(&beside);
        let mut running = command(flags).spawn();
        running.await_ready(|| runs_in(&beside) > before + 1);
        running.signal(signal);
        running.wait();
        assert_eq!([folder.read("out.json"), folder.read("out.md")], finished);
    }
    assert_eq!(mode(&beside), 0o600);
    let (saved, first) = (runs_in(&beside), throng("report").arg(&beside).json());
    let resumed = command(&format!("--repeats {} --resume", saved + 1)).json();
    assert_eq!(resumed.exits(0).get("runs.0"), first.get("runs.0"));
    assert_eq!(runs_in(&file), saved + 1);
    assert_eq!(folder.names(), ["out.json", "out.md"]);
}

#[test]
fn resuming_a_finished_sweep_says_that_nothing_ran_and_passes_no_gate() {
    let (mut server, folder) = (Server::always(Response::ok()), Folder::new());
    let file = folder.path("out.json");
    sweep("--require p99<9s", &server, &file).run().exits(0).says("pass: ");
    server.stop();
    let finished = folder.read("out.json");
    let gated = sweep("--require p99<9s --resume", &server, &file).run();
    assert!(!gated.exits(4).says("undecided: nothing ran").stderr.contains("pass"), "{gated}");
    assert_eq!(folder.read("out.json"), finished);
    sweep("--require rps<0 --resume", &server, &file).run().exits(3).says("nothing ran");
    sweep("--resume", &server, &file).run().exits(0).says("note: nothing ran");
}

#[test]
fn only_its_owner_can_read_the_state_file() {
    let (server, state) = (Server::always(Response::ok().after(ms(5))), Folder::new());
    let saved = || {
        let files = std::fs::read_dir(state.path("throng")).into_iter().flatten().flatten();
        files.map(|file| file.path()).find(|path| path.extension().is_some())
    };
    let command = throng("sweep -c 1 -n 2 --warmup 0 --repeats 9000").arg(server.url());
    let mut running = command.env("XDG_STATE_HOME", &state.path("")).spawn();
    running.await_ready(|| saved().is_some());
    assert_eq!(mode(saved().unwrap()), 0o600);
}
