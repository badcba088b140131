//! `--pin`, `server_cpus`, and what is said when throng lacks a core.

use rustix::thread::sched_getaffinity;

use crate::support::{Folder, Port, Response, Server, ms, program};
use crate::throng;

fn last_core() -> String {
    let own = sched_getaffinity(None).unwrap();
    (0..1024).rfind(|core| own.is_set(*core)).unwrap().to_string()
}

#[test]
fn workers_are_pinned_and_the_callers_thread_is_not() {
    let (server, before) = (Server::always(Response::ok()), sched_getaffinity(None).unwrap());
    let mut plan = throng::Plan::new(&server.url()).unwrap();
    (plan.pin, plan.duration) = (Some(last_core().parse().unwrap()), Some(ms(50)));
    let mut pinned_workers = 0;
    let finished = throng::run_with(&plan, &throng::Stop::default(), |event| {
        assert_eq!(sched_getaffinity(None).unwrap(), before);
        if matches!(event, throng::Event::Starting) {
            let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
            pinned_workers = (threads
                .flat_map(|it| std::fs::read_to_string(it.path().join("status"))))
            .filter(|status| status.starts_with("Name:\tthrong-"))
            .filter(|status| status.contains(&format!("Cpus_allowed_list:\t{}\n", last_core())))
            .count();
        }
    });
    let run = finished.unwrap().conclude().unwrap();
    assert_eq!((pinned_workers, run.plan.threads, run.environment.cpus), (1, 1, Some(1)));
    assert_eq!(sched_getaffinity(None).unwrap(), before);
}

#[test]
fn a_study_pins_both_sides_and_records_it() {
    let (folder, port, core) = (Folder::new(), Port::reserve(), last_core());
    let (binary, address) = (env!("CARGO_BIN_EXE_throng"), port.address());
    let start = format!("start = '{binary} demo --serve --port {}; :'", address.port());
    let sweep = |cpus: &str, start: &str| {
        let study = format!(
            "pin = {core}\n[[target]]\nname = 'a'\nurl = '{address}'\nserver_cpus = '{cpus}'\n{start}"
        );
        throng("sweep --warmup 0s -n 20 --repeats 1 --study").arg(folder.write("study.toml", study))
    };
    let study = sweep(&core, &start).json();
    study.is("runs.0.plan.pin", &*core).is("points.0.server.0.cpus", &*core);
    study.has(&[("points.0.server.0.processes", 1)]);
    sweep(&core, "").run().refuses("study.toml:5").says("start");
    sweep("one", &start).run().refuses("study.toml:5").says("0-3");
    sweep("1023", &start).run().exits(1).says("server_cpus: core 1023 does not exist");
}

#[test]
fn cores_that_cannot_be_had_are_refused_before_any_load() {
    let server = Server::always(Response::ok());
    let pin = |cores: &str| throng("-n 1").args([&format!("--pin={cores}"), &server.url()]).run();
    for cores in ["", "3-1", "0,", "all", "-1", "0-99999999999"] {
        pin(cores).refuses("--pin").says("0-3");
    }
    pin(&format!("{},1023", last_core())).refuses("--pin: core 1023 does not exist");
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn a_core_that_six_busy_loops_share_makes_throng_the_limit() {
    let (core, server) = (last_core(), Server::always(Response::ok()));
    let script =
        "for _ in 1 2 3 4 5 6; do (while kill -0 $$; do :; done) & done; echo up; read _ < \"$0\"";
    let folder = Folder::new();
    program("mkfifo").arg(folder.path("never")).run().exits(0);
    let busy =
        program("taskset").args(["-c", &core, "sh", "-c", script, &folder.path("never")]).spawn();
    busy.first_line();
    throng("-c 50 -d 600ms --pin").args([core, server.url()]).json().warns("generator_bound");
}
