//! `--watch`, against a copy of this test binary that serves in a process of its own.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::support::{Folder, Footprint, Response, Running, Server, ms, program};
use crate::throng;

/// Starts this binary again to run the calling test, in which this call then serves for a minute.
pub fn server_process(handler: fn() -> Response) -> (Running, String) {
    const URL_FILE: &str = "THRONG_TEST_URL_FILE";
    if let Some(file) = std::env::var_os(URL_FILE) {
        let server = Server::start(move |_| handler());
        std::fs::write(file, server.url()).unwrap();
        std::thread::sleep(Duration::from_secs(60));
        panic!("the test did not stop its server");
    }
    let (folder, binary) = (Folder::new(), std::env::current_exe().unwrap());
    let mut server = program(binary.to_str().unwrap())
        .args(["--include-ignored", "--exact", std::thread::current().name().unwrap()])
        .env(URL_FILE, &folder.write("url", ""))
        .spawn();
    server.await_ready(|| folder.read("url").ends_with('/'));
    (server, folder.read("url"))
}

pub fn burn(time: Duration) {
    let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let until = used() + time;
    while used() < until {}
}

#[test]
fn a_server_that_burns_2ms_and_waits_6_is_reported_so() {
    let (server, url) = server_process(|| {
        burn(ms(2));
        Response::ok().after(ms(6))
    });
    let command =
        throng("-c 1 -n 150 --warmup 300ms --watch").arg(server.pid().to_string()).arg(url);
    let run = command.clone().json();
    println!("{}", run.get("server"));
    run.exits(0)
        .within("server.0.cpu_ms_per_request", 1.85..2.7)
        .within("server.0.cpu_s", 0.28..0.41);
    run.within("server.0.blocking_coefficient", 2.0..).has(&[("server.0.processes", 1)]);
    command.args(["-n", "5"]).run().prints("Requests/sec").prints("CPU/request");
}

#[test]
fn workers_that_came_and_went_are_counted() {
    let (server, url) = server_process(|| {
        let work = "i=0; while [ $i -lt 5000 ]; do i=$((i+1)); done";
        std::process::Command::new("sh").args(["-c", work]).status().unwrap();
        Response::ok()
    });
    let run = throng("-c 1 -n 40 --watch").arg(server.pid().to_string()).arg(url).json();
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", server.pid())).unwrap();
    let reaped_ticks = stat.split(' ').skip(15).take(2).map(|ticks| ticks.parse::<f64>().unwrap());
    let of_workers = reaped_ticks.sum::<f64>() / 100.0;
    assert!(of_workers > 0.05);
    run.within("server.0.cpu_s", of_workers - 0.02..of_workers * 1.3 + 0.1);
}

#[test]
fn memory_that_workers_share_counts_once() {
    // Eight forked shells share 20 MB. They end when their parent does.
    let script = "big=$(head -c 20000000 /dev/zero | tr '\\0' x)
        exec 3<&0; for _ in 1 2 3 4 5 6 7 8; do (read -r _ <&3) 4>&- & done; echo up; wait";
    let folder = Folder::new();
    let script = &format!("mkfifo '{0}'; exec 4<> '{0}' < '{0}'; {script}", folder.path("pipe"));
    let (tree, server) =
        (program("sh").args(["-c", script]).spawn(), Server::always(Response::ok()));
    tree.first_line();
    let one_rss = Footprint::of(tree.pid()).resident_kib as f64 * 1024.0;
    let run = throng("-n 5 --watch").arg(tree.pid().to_string()).arg(server.url()).json();
    run.has(&[("server.0.workers", 8)]).within("server.0.peak_memory_bytes", 2e7..2.0 * one_rss);
}

#[test]
fn others_that_take_cpu_are_pointed_out() {
    let spin =
        || program("timeout").args(["5", "sh", "-c", "while kill -0 $PPID; do :; done"]).spawn();
    let cores = std::thread::available_parallelism().unwrap().get();
    let _others: Vec<Running> = (0..cores.div_ceil(2)).map(|_| spin()).collect();
    let (idle, server) = (program("sleep").arg("30").spawn(), Server::always(Response::ok()));
    let run = throng("-R 20 -d 700ms --watch").arg(idle.pid().to_string()).arg(server.url()).json();
    run.warns("noisy_machine").is("server.0.cpu_s", 0.0).is("server.0.blocking_coefficient", ());
}

#[test]
fn a_name_is_found_with_its_version_and_an_unknown_one_is_refused() {
    let (folder, server) = (Folder::new(), Server::always(Response::ok()));
    let name = format!("w{}d", std::process::id());
    let link = folder.path(&format!("{name}8.2"));
    std::os::unix::fs::symlink("/bin/sh", &link).unwrap();
    throng("--watch").arg(&name).arg(server.url()).run().refuses("no such process");
    assert_eq!(server.seen().connections, 0);
    let named = program(&link).args(["-c", "echo up; sleep 10; :"]).spawn();
    named.first_line();
    throng("-n 5 --watch").arg(&name).arg(server.url()).json().is("server.0.name", name);
}

#[test]
fn a_pool_whose_workers_each_use_less_than_a_clock_tick_is_not_idle() {
    // Forty workers each count to 1,000, about a millisecond, when the request comes.
    let script =
        "for _ in $(seq 40); do (read -r _ <&3; i=0; while [ $i -lt 1000 ]; do i=$((i+1)); done
        echo >> done; exec sleep 5) & done 3<> go; echo up; wait";
    let folder = Folder::new();
    let (go, done) = (folder.path("go"), folder.write("done", ""));
    let script = format!("cd '{}'; mkfifo go; {script}", folder.path(""));
    let pool = program("sh").args(["-c", &script]).spawn();
    pool.first_line();
    let server = Server::start(move |_| {
        std::fs::write(&go, "\n".repeat(40)).unwrap();
        crate::support::wait_until("all have counted", || {
            std::fs::read(&done).unwrap().len() == 40
        });
        Response::ok()
    });
    let run = throng("-c 1 -n 1 --watch").arg(pool.pid().to_string()).arg(server.url()).json();
    run.within("server.0.cpu_s", 0.01..);
}

#[test]
#[ignore = "needs root and setpriv"]
fn memory_that_cannot_be_read_whole_is_null_and_explained() {
    // As with nginx in a container: the master is root's, and its worker another user's.
    // Recent kernels take CAP_PERFMON or CAP_SYS_ADMIN in place of CAP_SYS_PTRACE.
    let without_ptrace = ["setpriv", "--bounding-set=-sys_ptrace,-perfmon,-sys_admin"];
    let script = "setpriv --reuid=65534 --pdeathsig=KILL sh -c 'echo up; exec sleep 30' & wait";
    let tree = program("sh").args(["-c", script]).under(&without_ptrace).spawn();
    tree.first_line();
    let server = Server::always(Response::ok());
    let command = throng("-n 5 --watch").arg(tree.pid().to_string()).arg(server.url());
    let run = command.under(&without_ptrace).json();
    run.exits(0).warns("unreadable_memory").says("CAP_SYS_PTRACE");
    run.is("server.0.peak_memory_bytes", ()).is("server.0.memory_per_worker_bytes", ());
    run.has(&[("server.0.processes", 1)]);
}

#[test]
fn waiting_is_taken_below_the_knee() {
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let (server, url) = server_process(|| {
        let _turn = ONE_AT_A_TIME.lock();
        burn(ms(2));
        std::thread::sleep(ms(6));
        Response::ok()
    });
    let watched = |flags| throng(flags).args(["--watch", &server.pid().to_string(), &url]).json();
    watched("-c 16 -n 40").is("server.0.blocking_coefficient", ());
    let study = watched("sweep --warmup 0s -c 1,16 -n 40 --repeats 1");
    let below = study.within("points.0.server.0.blocking_coefficient", 1.5..);
    study.is(
        "points.1.server.0.blocking_coefficient",
        below.figure("points.0.server.0.blocking_coefficient"),
    );
}

#[test]
fn many_short_runs_add_up_to_the_true_cpu_time() {
    // Each run takes less than one of the kernel's 10 ms steps, on a thread that is not the first.
    let (server, url) = server_process(|| {
        burn(ms(2));
        Response::ok().after(ms(10))
    });
    let sweep =
        throng("sweep --warmup 0s -c 1 -n 4 --repeats 80 --watch").arg(server.pid().to_string());
    sweep.arg(url).json().within("points.0.server.0.cpu_ms_per_request", 1.4..3.0);
}
