//! Real Open MPI, with each host in a network namespace of its own.

use std::os::unix::fs::PermissionsExt;

use crate::*;

const HUB: &str = "10.77.0.1";
const HOSTS: &str = "10.77.0.2,10.77.0.3,10.77.0.4";
/// Set where a test runs again inside the hub. It begins the names of the namespaces.
const NETWORK: &str = "THRONG_TEST_NETWORK";

/// A hub with a bridge, for the server and `mpirun`, and three hosts on it.
struct Network(String);

impl Network {
    fn new(test: &str) -> Self {
        let network = Self(format!("throng{}-{test}", std::process::id()));
        let script = r#"set -e
            for n in 1 2 3 4; do ip netns add "$0-$n"; ip -n "$0-$n" link set lo up; done
            ip -n "$0-1" link add hub type bridge
            ip -n "$0-1" address add 10.77.0.1/24 dev hub
            ip -n "$0-1" link set hub up
            for n in 2 3 4; do
                ip -n "$0-1" link add "to$n" type veth peer name eth0 netns "$0-$n"
                ip -n "$0-1" link set "to$n" master hub up
                ip -n "$0-$n" address add "10.77.0.$n/24" dev eth0
                ip -n "$0-$n" link set eth0 up
            done"#;
        program("sh").args(["-c", script, &network.0]).run().exits(0);
        network
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        for number in 1..=4 {
            program("ip").args(["netns", "delete", &format!("{}-{number}", self.0)]).run();
        }
    }
}

/// What a test has inside the hub.
struct Site {
    tools: Folder,
    /// The hosts see this folder as empty.
    private: Folder,
}

impl Site {
    /// Runs the calling test again inside a new network, and there gives its `body` the site.
    fn run(body: impl FnOnce(&Self)) {
        let Ok(network) = std::env::var(NETWORK) else {
            let test = std::thread::current().name().unwrap().to_owned();
            let network = Network::new(test.trim_start_matches("mpi::"));
            let inner = program(std::env::current_exe().unwrap().to_str().unwrap())
                .args(["--exact", &test, "--ignored"])
                .under(&["ip", "netns", "exec", &format!("{}-1", network.0)]);
            inner.env(NETWORK, &network.0).run().exits(0).prints("1 passed");
            return;
        };
        let site = Self { tools: Folder::new(), private: Folder::new() };
        // It stands in for ssh, and like ssh passes on none of the environment.
        let agent = format!(
            "#!/bin/sh\nn=${{1##*.}}; shift\n\
             exec env -i PATH=\"$PATH\" HOME=/ TMPDIR={} ip netns exec {network}-$n unshare --uts \
             sh -c \"hostname host$n; mount -t tmpfs none {}; $*\"\n",
            site.tools.path(""),
            site.private.path("")
        );
        std::fs::set_permissions(
            site.tools.write("agent", agent),
            PermissionsExt::from_mode(0o755),
        )
        .unwrap();
        body(&site);
    }

    fn with_mpi(&self, command: Command) -> Command {
        (command.env("OMPI_ALLOW_RUN_AS_ROOT", "1").env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"))
            .env("OMPI_MCA_plm_rsh_agent", &self.tools.path("agent"))
            .env("OMPI_MCA_plm_rsh_no_tree_spawn", "1")
            .env("TMPDIR", &self.tools.path(""))
    }

    fn throng(&self, flags: &str) -> Command {
        self.with_mpi(throng(flags).args([
            "--engine",
            "mpi",
            "--hosts",
            HOSTS,
            "--start-in",
            "500ms",
        ]))
    }
}

fn server(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Server {
    ServerOptions { ip: Some(HUB.parse().unwrap()), ..Default::default() }.start(handler)
}

fn by_host(server: &Server) -> Vec<usize> {
    let requests = server.seen().requests;
    let from = |host: &str| requests.iter().filter(|it| it.peer == host.parse().ok()).count();
    HOSTS.split(',').map(from).collect()
}

#[test]
#[ignore = "needs Open MPI, iproute2 and root"]
fn counts_and_percentiles_are_the_whole_runs() {
    Site::run(|site| {
        let slow_for_one = |request: &Request| match request.peer == "10.77.0.4".parse().ok() {
            true => Response::ok().after(ms(40)),
            false => Response::ok(),
        };
        let first = server(slow_for_one);
        let run =
            site.throng("cluster --shards 3").args(["--", "-n601", "-c12", &first.url()]).json();
        run.all_ok(601).has(&first.seen().bytes()).is("merged.shards.2.host", "host4");
        run.within("latency_ms.p75", 40.0..).has(&[("histograms.latency_ns.count", 601)]);
        assert_eq!(by_host(&first), [201, 200, 200]);

        let second = server(slow_for_one);
        let each = format!("exec \"$@\" -o {}$OMPI_COMM_WORLD_RANK.json", site.tools.path(""));
        let command =
            throng("--shard auto -n 600 -c 12 --start-at").args([in_seconds(2.0), second.url()]);
        let command =
            command.under(&["mpirun", "-n", "3", "--host", HOSTS, "sh", "-c", &each, "sh"]);
        site.with_mpi(command).run().exits(0);
        let files = Vec::from_iter((0..3).map(|rank| site.tools.path(&format!("{rank}.json"))));
        let merged = throng("merge").args(&files).json();
        assert_percentiles_of_all_samples(merged.all_ok(600), &files);
        assert_eq!(by_host(&second), [200; 3]);
    });
}

#[test]
#[ignore = "needs Open MPI, iproute2 and root"]
fn a_k6_script_travels_with_its_imports_and_files() {
    Site::run(|site| {
        let (server, folder) = (server(|_| Response::ok()), &site.private);
        folder.write("path.txt", "opened");
        folder.write("lib.ts", "export const path: string = open('./path.txt');");
        let code = "import http from 'k6/http'; import { check } from 'k6'; import { path } from './lib.ts';
            export default () => check(http.get(`${__ENV.BASE_URL}/${path}/${__ENV.KEY}`), { good: true });";
        let command = site.throng("cluster --shards 2 -c 2 -n 12 --env KEY=given");
        let run = command.args(["--scenario", &folder.write("api.js", code), &server.url()]).json();
        run.all_ok(12).has(&[("checks.0.passes", 12)]);
        assert!(server.seen().requests.iter().all(|request| request.path() == "/opened/given"));
    });
}

#[test]
#[ignore = "needs Open MPI, iproute2 and root"]
fn files_and_secrets_travel_through_the_engine() {
    Site::run(|site| {
        let plain = server(|_| Response::ok());
        let run = carried_scenario(&site.private, site.throng("cluster --shards 2"), &plain).json();
        assert_scenario_arrived(&run, &plain);

        let identity = Identity::self_signed(HUB);
        let tls = Some(identity.server_config(&rustls::version::TLS13, None));
        let secure = ServerOptions { ip: HUB.parse().ok(), tls, ..Default::default() };
        let secure = secure.start(|_| Response::ok());
        site.private.write("paths.lua", "return '/from-a-module'");
        site.private
            .write("load.lua", "function init(args) wrk.path = require('paths') .. args[1] end");
        std::fs::copy(&identity.cert, site.private.path("ca.pem")).unwrap();
        let run = (site.throng("cluster --shards 3 --bring paths.lua"))
            .args("-- -n9 -s load.lua --cacert ca.pem".split(' '))
            .args([&secure.url(), "--", "?$(a);'b"])
            .under(&["env", "-C", &site.private.path("")])
            .json();
        run.all_ok(9).is("tls.verified", true).is("plan.script", "load.lua");
        assert!(secure.seen().requests.iter().all(|it| it.path() == "/from-a-module?$(a);'b"));
        assert!(!site.tools.names().iter().any(|name| name.starts_with("throng-shard-")));
    });
}

#[test]
#[ignore = "needs Open MPI, iproute2 and root"]
fn a_killed_shard_fails_the_run_and_ctrl_c_stops_it() {
    Site::run(|site| {
        assert_stops_cleanly(&site.throng("cluster --shards 2"), || server(|_| Response::ok()));

        let (folder, server) = (Folder::new(), server(|_| Response::ok()));
        drop(start_long_run(site.throng("cluster --shards 2"), &folder, &server));
        await_end_of_shards(&folder, 2);
    });
}

#[test]
#[ignore = "needs Open MPI, iproute2 and root"]
fn shards_on_the_machine_of_mpirun_get_their_order_too() {
    Site::run(|site| {
        let cluster = site.with_mpi(throng("cluster --engine mpi --shards 2 --start-in 500ms"));
        let mixed = server(|_| Response::ok());
        let command = cluster.clone().args(["--hosts", "localhost,10.77.0.2"]);
        assert_scenario_arrived(&carried_scenario(&site.private, command, &mixed).json(), &mixed);
        assert_eq!(by_host(&mixed), [6, 0, 0]);

        assert_stops_cleanly(&cluster, || server(|_| Response::ok()));
        let (folder, server) = (Folder::new(), server(|_| Response::ok()));
        drop(start_long_run(cluster, &folder, &server));
        await_end_of_shards(&folder, 2);
        assert!(!site.tools.names().iter().any(|name| name.starts_with("throng-input-")));
    });
}

#[test]
#[ignore = "needs Open MPI, iproute2 and root"]
fn a_shard_that_cannot_start_says_why_and_no_load_is_sent() {
    Site::run(|site| {
        let server = server(|_| Response::ok());
        // Only the first host has this address.
        let run = site
            .throng("cluster --shards 2 --bind 10.77.0.2")
            .args(["--start-in", "9s", &server.url()])
            .run();
        run.exits(1).says("shard 1");
        let run =
            site.throng("cluster --shards 2 --remote-path /missing/throng").arg(server.url()).run();
        run.exits(1).says("/missing/throng").says("so the run has no result");
        assert_eq!(server.seen().requests.len(), 0);
    });
}

#[test]
#[ignore = "needs Open MPI, iproute2 and root"]
fn a_sweep_and_a_search_run_on_the_cluster() {
    Site::run(|site| {
        let swept = server(|_| Response::ok());
        let sweep =
            site.throng("sweep --shards 3 -c 3,6 -n 60 --repeats 1 --warmup 0").arg(swept.url());
        let sweep = sweep.args(["-o", &site.tools.path("sweep.json")]);
        sweep
            .clone()
            .json()
            .exits(0)
            .has(&[("runs.0.requests.ok", 60), ("runs.1.merged.count", 3)]);
        sweep.arg("--resume").run().exits(0);
        assert_eq!(by_host(&swept)[1..], [40, 40]);

        let searched = server(|_| Response::ok());
        let search = site.throng("search --shards 3 -R 20..21 -d 1s --warmup 0 --require p99<5s");
        let search = search.arg(searched.url()).json();
        search.exits(0).is("max_rate", 21.0).has(&[("runs.0.merged.count", 3)]);
        assert!(by_host(&searched).iter().all(|count| *count >= 18));
    });
}

#[test]
#[ignore = "needs Open MPI, iproute2 and root"]
fn seconds_arrive_during_the_run() {
    Site::run(|site| {
        assert_seconds_are_live(&site.throng("cluster --shards 2"), &server(|_| Response::ok()))
    });
}

#[test]
#[ignore = "needs Open MPI"]
fn the_files_of_a_multipart_body_reach_the_shards_under_their_names() {
    let (folder, server) = (Folder::new(), Server::always(Response::ok()));
    let field = format!("f=@{}", folder.write("a b.png", "pixels"));
    let steps = format!("[[step]]\npath='/'\nmultipart={{ f.file='a b.png', p='{SECRET}' }}");
    let scenario = folder.write("s.toml", steps);
    for flags in [&["-F", &field, "-F", &format!("p={SECRET}")][..], &["--scenario", &scenario]] {
        let command = throng("cluster --engine mpi --shards 2 -c 2 -n 2").args(flags);
        let command = command.env("OMPI_ALLOW_RUN_AS_ROOT", "1");
        let run = command.env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1").arg(server.url()).json();
        assert!(!run.all_ok(2).stdout.contains(SECRET), "{run}");
    }
    let upload = "filename=\"a b.png\"\r\nContent-Type: image/png\r\n\r\npixels\r\n";
    let seen = server.seen();
    let bodies = seen.requests.iter().map(|request| String::from_utf8_lossy(&request.body));
    assert_eq!(bodies.filter(|body| body.contains(upload) && body.contains(SECRET)).count(), 4);
}
