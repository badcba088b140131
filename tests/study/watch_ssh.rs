//! `--watch ssh://`, through a stand-in for `ssh` that runs the command here, and through sshd.

use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Command, Folder, Response, Server, ms, program};
use crate::throng;
use crate::watch::{burn, server_process};

/// It greets as a login may, and notes its id and its arguments.
const WORKING: &str =
    r#"cd "$(dirname "$0")"; echo $$ > pid; echo "$@" >> logins; printf Welcome; exec sh"#;

/// A folder on `PATH` with an `ssh` in it.
struct Ssh(Folder);

impl Ssh {
    fn new(script: &str) -> Self {
        let folder = Folder::new();
        // Another test's fork could hold a file that is written here open, which makes it unrunnable.
        let write = r#"printf '#!/bin/sh\n%s\n' "$0" > "$1""#;
        program("sh").args(["-c", write, script, &folder.path("ssh")]).run().exits(0);
        std::fs::set_permissions(folder.path("ssh"), PermissionsExt::from_mode(0o755)).unwrap();
        Self(folder)
    }

    fn throng(&self, flags: &str) -> Command {
        let path = format!("{}:{}", self.0.path(""), std::env::var("PATH").unwrap());
        throng(flags).env("PATH", &path)
    }

    fn signal(&self, signal: Signal) {
        let pid = Pid::from_raw(self.0.read("pid").trim().parse().unwrap());
        kill_process(pid.unwrap(), signal).unwrap();
    }
}

fn burning() -> Response {
    burn(ms(2));
    Response::ok().after(ms(6))
}

#[test]
fn a_remote_server_gets_the_figures_of_a_local_one() {
    let ((server, url), ssh) = (server_process(burning), Ssh::new(WORKING));
    let pid = server.pid();
    let flags = format!("-c 1 -n 150 --watch ssh://me@[::1]:2200/{pid} --watch {pid} {url}");
    let run = ssh.throng(&flags).json();
    run.is("server.0.name", format!("ssh://me@[::1]:2200/{pid}")).is("server.0.is_remote", true);
    for figure in ["cpu_ms_per_request", "peak_memory_bytes", "processes", "machine_cpus"] {
        let local = run.figure(&format!("server.1.{figure}"));
        run.within(&format!("server.0.{figure}"), 0.8 * local..1.2 * local);
    }
    assert!(ssh.0.read("logins").ends_with("-p 2200 -- me@::1 sh\n"));
}

#[test]
fn a_study_logs_in_once_and_a_name_stays_text() {
    let (ssh, server) = (Ssh::new(WORKING), Server::always(Response::ok()));
    let name = format!("';>x) {}", std::process::id());
    std::os::unix::fs::symlink("/bin/sleep", ssh.0.path(&name)).unwrap();
    let named = program(&ssh.0.path(&name)).arg("30").spawn();
    let (pid, url) = (named.pid(), server.url());
    let flags = format!(
        "sweep --warmup 0s -R 20 -d 500ms --repeats 2 a={url} b={url} --watch a=ssh://web/{pid}"
    );
    let study = ssh.throng(&flags).args(["--watch", &format!("b=ssh://web/{name}")]).json();
    study.has(&[("points.0.server.0.processes", 1), ("points.1.server.0.processes", 1)]);
    assert_eq!(ssh.0.read("logins").lines().count(), 1);
    assert_eq!(ssh.0.names(), [&name, "logins", "pid", "ssh"]);
}

#[test]
fn what_cannot_be_watched_is_refused_before_any_load() {
    let (ssh, server) = (Ssh::new(WORKING), Server::always(Response::ok()));
    let watch = |ssh: &Ssh, what| ssh.throng("-n 1 --watch").args([what, &*server.url()]).run();
    for bad in [
        "ssh://web",
        "ssh:///a",
        "ssh://-oX/a",
        "ssh://-l@web/a",
        "ssh://a;b/c",
        "ssh://$(a)@b/c",
        "ssh://web:x/a",
        "http://web/a",
    ] {
        watch(&ssh, bad).refuses("ssh://[USER@]HOST[:PORT]/NAME");
    }
    assert_eq!(ssh.0.names(), ["ssh"]);
    watch(&ssh, "ssh://web/").refuses("give a process id or a name");
    watch(&ssh, "ssh://web/no-such-name").refuses("no such process runs on that machine");
    let denied = Ssh::new("echo 'Permission denied (publickey).' >&2; exit 255");
    watch(&denied, "ssh://web/nginx").refuses("ssh://web/nginx").says("(publickey)");
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn a_lost_or_stalled_connection_loses_only_its_own_figures() {
    for (signal, why) in [(Signal::KILL, "ssh ended"), (Signal::STOP, "ssh does not answer")] {
        let (ssh, server) = (Ssh::new(WORKING), Server::always(Response::ok()));
        let (own, url) = (std::process::id(), server.url());
        let flags = format!("-n 20 -R 20 --json --watch ssh://web/{own} --watch {own} {url}");
        let running = ssh.throng(&flags).spawn();
        server.await_requests(1);
        ssh.signal(signal);
        let run = running.wait();
        run.all_ok(20).warns("watch_lost").says(why).is("server.0.name", own.to_string());
        assert_eq!(run.get("server").as_array().unwrap().len(), 1);
    }
}

#[test]
fn a_study_goes_on_through_a_stall_and_gets_its_figures_again() {
    let (ssh, server) = (Ssh::new(WORKING), Server::always(Response::ok()));
    let (own, url) = (std::process::id(), server.url());
    let flags = format!(
        "sweep --warmup 0s -n 10 -R 20 -c 1,2,3,4,5 --repeats 1 --json --watch ssh://web/{own} {url}"
    );
    let running = ssh.throng(&flags).spawn();
    for (requests, signal) in [(5, Signal::STOP), (28, Signal::CONT)] {
        server.await_requests(requests);
        ssh.signal(signal);
    }
    let study = running.wait();
    study.exits(0).says("watch_lost").is("runs.0.server", serde_json::json!([]));
    study.has(&[("runs.0.requests.ok", 10)]).within("runs.4.server.0.peak_memory_bytes", 1e5..);
}

/// Runs in namespaces of its own, which end with it. The server's side has another network and
/// other process ids, so only ssh can show its processes.
const TWO_MACHINES: &str = r#"set -e; cd "$1"; throng=$2
    mount -t tmpfs none /run; mkdir /run/sshd
    ip netns add far; ip link set lo up; ip -n far link set lo up
    ip link add near type veth peer name far netns far
    ip address add 10.78.0.1/24 dev near; ip link set near up
    ip -n far address add 10.78.0.2/24 dev far; ip -n far link set far up
    for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done
    printf '%s\n' 'Port 2200' "HostKey $PWD/host" "AuthorizedKeysFile $PWD/user.pub" \
        'StrictModes no' 'PidFile none' > sshd_config
    printf '%s\n' "IdentityFile $PWD/user" "UserKnownHostsFile $PWD/known" \
        'StrictHostKeyChecking accept-new' > ssh_config
    printf '%s\n' 'daemon off; worker_processes 2; pid nginx.pid; events {}' \
        'http { access_log off; server { listen 80; return 200 ok; } }' > nginx.conf
    ip netns exec far unshare --pid --fork --mount-proc sh -c \
        'nginx -p . -c nginx.conf -e nginx.log & exec /usr/sbin/sshd -D -f sshd_config -E "$PWD/sshd.log"' &
    until grep -qs listening sshd.log && [ -s nginx.pid ]; do sleep 0.05; done
    far=ssh://root@10.78.0.2:2200
    "$throng" sweep -c 4 -d 500ms --repeats 3 --watch $far/nginx --watch "$far/$(cat nginx.pid)" \
        --watch nginx 10.78.0.2 -o study.json
    cp sshd.log study.log
    "$throng" -R 100 -n 200 --watch $far/nginx 10.78.0.2 -o cut.json &
    until ss -Ht state established 'dport = 80' | grep -q .; do sleep 0.05; done
    ip rule add dport 2200 blackhole
    wait $!"#;

#[test]
#[ignore = "needs root, sshd and nginx"]
fn nginx_is_watched_through_a_real_sshd_until_the_path_is_cut() {
    let ssh = Ssh::new(r#"exec /usr/bin/ssh -F "$(dirname "$0")/ssh_config" "$@""#);
    let (folder, binary) = (ssh.0.path(""), env!("CARGO_BIN_EXE_throng"));
    let namespaces = ["--net", "--pid", "--kill-child", "--mount-proc"];
    let mut outcome = (program("unshare").args(namespaces))
        .args(["sh", "-c", TWO_MACHINES, "sh", &folder, binary])
        .env("PATH", &format!("{folder}:{}", std::env::var("PATH").unwrap()))
        .env("XDG_STATE_HOME", &folder)
        .run();
    println!("{}", outcome.exits(0).stdout);
    assert_eq!(ssh.0.read("study.log").matches("Accepted publickey").count(), 1);

    outcome.json = serde_json::from_str(&ssh.0.read("study.json")).unwrap();
    for figure in ["cpu_ms_per_request", "peak_memory_bytes", "processes"] {
        let local = outcome.figure(&format!("points.0.server.2.{figure}"));
        for tree in 0..2 {
            outcome.within(&format!("points.0.server.{tree}.{figure}"), 0.9 * local..1.1 * local);
        }
    }
    outcome.json = serde_json::from_str(&ssh.0.read("cut.json")).unwrap();
    outcome.all_ok(200).warns("watch_lost").is("server", serde_json::json!([]));
}
