//! Real Slurm, with its daemons on one node.

use crate::*;

struct Slurm {
    _daemons: Vec<Running>,
    folder: Folder,
}

impl Slurm {
    fn start() -> Self {
        let folder = Folder::new();
        let dir = folder.path("");
        let [control, node] = [(); 2].map(|()| Port::reserve().address().port());
        let host = program("hostname").arg("-s").run().stdout;
        let host = host.trim();
        folder.write(
            "slurm.conf",
            format!(
                "ClusterName=test\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={control}\nSlurmdPort={node}\n\
                 CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nAuthInfo=socket={dir}munge\n\
                 SlurmUser=root\nStateSaveLocation={dir}state\nSlurmdSpoolDir={dir}spool\n\
                 SlurmctldPidFile={dir}ctld.pid\nSlurmdPidFile={dir}d.pid\nMailProg=/bin/true\n\
                 ProctrackType=proctrack/pgid\nTaskPlugin=task/none\nMpiDefault=none\nKillWait=2\n\
                 SelectType=select/cons_tres\nSlurmdParameters=config_overrides\n\
                 NodeName={host} NodeAddr=127.0.0.1 CPUs=8\nPartitionName=all Nodes=ALL Default=YES\n"
            ),
        );
        let key = folder.write("key", noise(128));
        let files = ["socket=munge", "pid-file=munge.pid", "seed-file=seed"];
        let mut munge = (program("munged").args(["--foreground", "--force", "--key-file", &key]))
            .args(files.map(|file| format!("--{}", file.replace('=', &format!("={dir}")))))
            .spawn();
        munge.await_ready(|| folder.names().contains(&"munge".into()));

        let mut slurm = Self { _daemons: Vec::new(), folder };
        let start = |name| slurm.configured(program(name).arg("-D")).spawn();
        let (controller, mut node) = (start("slurmctld"), start("slurmd"));
        node.await_ready(|| {
            slurm.configured(program("sinfo").arg("-ho%t")).run().stdout == "idle\n"
        });
        slurm._daemons = vec![node, controller, munge];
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

    assert_stops_cleanly(&cluster, || Server::always(Response::ok()));
    let queue = || slurm.configured(program("squeue").arg("-h")).run().exits(0).stdout.clone();
    wait_until("no job is left", || queue().is_empty());
}
