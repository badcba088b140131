//! Real Slurm, with the daemons of four nodes on this machine.

use crate::*;

const NODES: [&str; 4] = ["n1", "n2", "n3", "n4"];

struct Slurm {
    _daemons: Vec<Running>,
    folder: Folder,
}

impl Slurm {
    fn start() -> Self {
        let folder = Folder::new();
        let dir = folder.path("");
        let [control, ports @ ..] = [(); 5].map(|()| Port::reserve().address().port());
        let nodes = String::from_iter(NODES.iter().zip(ports).map(|(name, port)| {
            format!("NodeName={name} NodeHostname={name} NodeAddr=127.0.0.1 Port={port} CPUs=8\n")
        }));
        let host = program("hostname").arg("-s").run().stdout;
        let host = host.trim();
        folder.write(
            "slurm.conf",
            format!(
                "ClusterName=test\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={control}\n\
                 CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nAuthInfo=socket={dir}munge\n\
                 SlurmUser=root\nStateSaveLocation={dir}state\nSlurmdSpoolDir={dir}spool-%n\n\
                 SlurmctldPidFile={dir}ctld.pid\nSlurmdPidFile={dir}%n.pid\nMailProg=/bin/true\n\
                 ProctrackType=proctrack/pgid\nTaskPlugin=task/none\nMpiDefault=none\nKillWait=2\n\
                 SelectType=select/cons_tres\nSlurmdParameters=config_overrides\n\
                 {nodes}PartitionName=all Nodes=ALL Default=YES\n"
            ),
        );
        let key = folder.write("key", noise(128));
        let files = ["socket=munge", "pid-file=munge.pid", "seed-file=seed"];
        let mut munge = (program("munged").args(["--foreground", "--force", "--key-file", &key]))
            .args(files.map(|file| format!("--{}", file.replace('=', &format!("={dir}")))))
            .spawn();
        munge.await_ready(|| folder.names().contains(&"munge".into()));

        let mut slurm = Self { _daemons: Vec::new(), folder };
        let start = |name, flags: &[&str]| slurm.configured(program(name).args(flags)).spawn();
        let controller = start("slurmctld", &["-D"]);
        let mut daemons = Vec::from(NODES.map(|node| start("slurmd", &["-D", "-N", node])));
        daemons[0].await_ready(|| {
            slurm.configured(program("sinfo").arg("-ho%t")).run().stdout == "idle\n"
        });
        daemons.extend([controller, munge]);
        slurm._daemons = daemons;
        slurm
    }

    fn configured(&self, command: Command) -> Command {
        command.env("SLURM_CONF", &self.folder.path("slurm.conf"))
    }
}

#[test]
#[ignore = "needs Slurm, munge and root"]
fn srun_starts_the_shards_and_stops_them() {
    let slurm = Slurm::start();
    let cluster = slurm.configured(throng("cluster --engine slurm --shards 2 --start-in 500ms"));
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    assert_scenario_arrived(&carried_scenario(&folder, cluster.clone(), &server).json(), &server);

    assert_seconds_are_live(&cluster, &Server::always(Response::ok()));
    assert_stops_cleanly(&cluster, || Server::always(Response::ok()));
    let queue = || slurm.configured(program("squeue").arg("-h")).run().exits(0).stdout.clone();
    wait_until("no job is left", || queue().is_empty());
}

#[test]
#[ignore = "needs Slurm, munge and root"]
fn shards_are_spread_over_the_nodes() {
    let (slurm, folder) = (Slurm::start(), Folder::new());
    let script = folder.write("node.lua", "wrk.path = '/' .. os.getenv('SLURMD_NODENAME')");
    for (flags, expected) in [
        ("--shards 4", "/n1/n2/n3/n4"),
        ("--shards 8", "/n1/n1/n2/n2/n3/n3/n4/n4"),
        ("--shards 4 --hosts n2,n4", "/n2/n2/n4/n4"),
        ("--shards 4 --hosts n2,n3,n4", "/n2/n2/n3/n4"),
    ] {
        let (server, count) = (Server::always(Response::ok()), expected.matches('/').count());
        let cluster = throng(&format!(
            "cluster --engine slurm --start-in 500ms -t1 -n{count} -c{count} {flags}"
        ));
        slurm.configured(cluster).args(["-s", &script, &server.url()]).json().all_ok(count as u64);
        let mut nodes =
            Vec::from_iter(server.seen().requests.iter().map(|it| it.path().to_owned()));
        nodes.sort();
        assert_eq!(nodes.concat(), expected);
    }
}
