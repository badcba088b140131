//! Short runs, budgets and baselines, on real sockets.

use std::sync::OnceLock;
use std::time::Instant;

use crate::support::{Command, Folder, Port, Response, Server, ms};
use crate::throng;

fn sweep(flags: &str, servers: &[&Server]) -> Command {
    let targets =
        servers.iter().zip('a'..).map(|(server, name)| format!("{name}={}", server.url()));
    throng(&format!("sweep {flags}")).args(targets)
}

#[test]
fn short_runs_are_saved_as_one_for_each_row_and_gate_against_another_sweep() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let files = ["main.json", "branch.json"].map(|name| folder.path(name));
    for (file, budget) in files.iter().zip(["4s", "3s"]) {
        let study = sweep("-c 1 --budget", &[]).args([budget, "-o", file, &server.url()]).json();
        study.exits(0).is("interrupted", false).within("goal.precision", 0.03..=0.03);
        study.is("runs.0.turn.chosen_length", true).within("runs.0.plan.duration_s", ..=2.0);
        let short_runs = study.get("runs.0.turn.short_runs").as_array().unwrap();
        let ok: u64 = short_runs.iter().map(|run| run["ok"].as_u64().unwrap()).sum();
        study.has(&[("runs.0.requests.ok", ok), ("points.0.runs", short_runs.len() as u64)]);
        assert!(ok < server.seen().requests.len() as u64);
    }
    let compared = throng("compare").args(&files).json();
    assert!(
        !compared.within("points.1.ratio.value", 0.0..).stderr.contains("unlike"),
        "{compared}"
    );
}

#[test]
fn a_tight_budget_gives_a_slow_server_one_useful_run_and_says_so() {
    let server = Server::always(Response::ok().after(ms(200)));
    let study = sweep("-c 2 --budget 5s", &[&server]).json();
    study.exits(0).within("runs.0.plan.duration_s", 1.2..).says("1 of the 1 rows had 3 runs");
}

#[test]
fn opening_1000_connections_and_once_steps_stay_outside_the_runs() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let server = Server::start(|request| {
        Response::ok().after(ms(if request.path() == "/" { 0 } else { 150 }))
    });
    let folder = Folder::new();
    let steps = "[[step]]\nname = 'login'\npath = '/login'\nonce = true\n\
                 [[step]]\nname = 'token'\npath = '/token'\nonce = true\n\
                 [[step]]\nname = 'page'\npath = '/page'\n";
    let scenario = folder.write("s.toml", steps);
    let study = sweep("-c 1000 --budget 12s", &[&server]).args(["--scenario", &scenario]).json();
    study.exits(0).within("runs.0.steps.page.requests.ok", 1000.0..);
    study.has(&[
        ("runs.0.steps.login.requests.started", 0),
        ("runs.0.steps.token.requests.started", 0),
    ]);
    study.has(&[("runs.0.connections.served", 1000), ("runs.0.connections.opened", 1000)]);
}

#[test]
fn a_hang_that_outlasts_a_short_run_fails_a_requirement() {
    // The pilot run takes the first 2.4 s.
    let first = OnceLock::new();
    let server = Server::start(move |_| {
        let age = first.get_or_init(Instant::now).elapsed();
        Response::ok().after(if age > ms(3500) { ms(7000).saturating_sub(age) } else { ms(0) })
    });
    let study = sweep("-c 2 --budget 8s --require p50<9s", &[&server]).json();
    study.exits(3).says("warning[outage]");
}

#[cfg(target_os = "linux")]
#[test]
fn targets_that_share_a_port_get_long_runs() {
    let (port, folder) = (Port::reserve().address().port(), Folder::new());
    let target = |name| {
        let start = format!("exec {} demo --serve --port {port}", env!("CARGO_BIN_EXE_throng"));
        format!(
            "[[target]]\nname = '{name}'\nurl = 'http://127.0.0.1:{port}/'\nstart = '{start}'\n"
        )
    };
    let file = folder.write("study.toml", format!("budget = '5s'\n{}{}", target("a"), target("b")));
    let study = throng("sweep --study").arg(&file).json();
    study.exits(0).within("runs.0.elapsed_s", 0.5..).is("runs.1.turn.short_runs", Vec::<u8>::new());
}

#[test]
fn any_target_can_be_the_baseline() {
    let [slow, quick] = [60, 0].map(|delay| Server::always(Response::ok().after(ms(delay))));
    let folder = Folder::new();
    let file = folder.path("out.json");
    let study = sweep("-c 1 -n 3 --warmup 0 --baseline b -o", &[]).arg(&file);
    let study = study.args([format!("a={}", slow.url()), format!("b={}", quick.url())]).json();
    study.is("points.0.target", "b").is("points.0.verdict", "baseline");
    for command in ["report", "compare"] {
        let other = throng(command).args(["--baseline", "a", &file]).json();
        other.is("points.0.target", "a").is("points.0.verdict", "baseline");
        for (ours, theirs) in [("value", "value"), ("low", "high")] {
            let [ours, theirs] = [(&other, ours), (&study, theirs)]
                .map(|(result, key)| result.figure(&format!("points.1.ratio.{key}")));
            assert!((ours * theirs - 1.0).abs() < 1e-9, "{other}");
        }
        throng(command).args(["--baseline", "c", &file]).run().refuses("give one of b, a");
    }
}

#[test]
fn a_bad_goal_is_refused_before_any_load() {
    let server = Server::always(Response::ok());
    for (flags, message) in [
        ("--precision 2", "such as 2%"),
        ("--precision 0%", "such as 2%"),
        ("--budget soon", "give a time"),
        ("--budget 0", "--budget is too short"),
        ("--budget 30s -d 10s --repeats 3", "at least 36s"),
        ("--baseline b", "give one of a"),
    ] {
        sweep(flags, &[&server]).run().refuses(message);
    }
    sweep("--precision 2% --budget 10m --dry-run", &[&server])
        .run()
        .prints("within 2.0%")
        .prints("at most 10m");
    assert_eq!(server.seen().connections, 0);
}

/// Two servers and a third thread share the second core. It needs a machine that is otherwise idle.
#[cfg(target_os = "linux")]
#[test]
#[ignore]
fn rounds_cancel_most_of_a_noisy_neighbour() {
    use std::time::Duration;

    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
    use rustix::time::{ClockId, clock_gettime};

    let allowed = sched_getaffinity(None).unwrap();
    let cores = Vec::from_iter((0..CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core)));
    let mut shared = CpuSet::new();
    shared.set(cores[1]);
    let compute = move |time: Duration| {
        sched_setaffinity(None, &shared).unwrap();
        let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
        let end = used() + time;
        while used() < end {}
    };
    let [a, b] = [1000, 1053].map(|micros| {
        Server::start(move |_| {
            compute(Duration::from_micros(micros));
            Response::ok()
        })
    });
    let command =
        sweep(&format!("-c 2 -t 1 --budget 40s --precision 1% --pin {}", cores[0]), &[&a, &b]);
    let running = std::thread::spawn(|| command.json());
    let mut random = fastrand::Rng::with_seed(1);
    while !running.is_finished() {
        let (busy, until) = (random.u64(0..=10), Instant::now() + ms(random.u64(1000..4000)));
        while Instant::now() < until {
            compute(ms(busy));
            std::thread::sleep(ms(10 - busy));
        }
    }
    let study = running.join().unwrap();
    println!(
        "{}, {} bytes, {} rounds",
        study.get("points.1.ratio"),
        study.stdout.len(),
        study.get("points.1.runs")
    );
    let reach = |value, high| study.figure(high) / study.figure(value) - 1.0;
    let alone = reach("points.1.ok_per_sec.mean", "points.1.ok_per_sec.high");
    let paired = reach("points.1.ratio.value", "points.1.ratio.high");
    study.within("points.1.ratio.value", 0.89..1.01);
    assert!(paired < alone / 2.0, "{paired} against {alone}");
}
