//! A Job on a real control plane. One test, since starting that takes most of the time.

use rustix::process::Signal;
use serde_json::json;

use crate::control_plane::ControlPlane;
use crate::*;

#[test]
#[ignore = "needs etcd, kube-apiserver, kube-controller-manager, kubectl and root"]
fn a_job_runs_fails_or_is_interrupted_and_leaves_nothing() {
    let plane = ControlPlane::start();
    let cluster =
        throng("cluster --engine kubernetes --image throng:test --shards 2 --start-in 4s");
    for case in
        [runs, streams_seconds, fails_with_a_killed_shard, fails_without_its_image, is_interrupted]
    {
        case(&plane, plane.in_pod(cluster.clone()), &Server::always(Response::ok()));
        assert_eq!(plane.list("jobs,secrets"), Vec::<serde_json::Value>::new());
    }
    wait_until("every pod is deleted", || {
        plane.list("pods").iter().all(|pod| pod["metadata"]["deletionTimestamp"].is_string())
    });
    let server = Server::always(Response::ok());
    keeps_a_job_whose_logs_cannot_be_read(&plane, plane.in_pod(cluster.clone()), &server);
    let refused = plane.configured(cluster).args(["--namespace", "missing", &server.url()]).run();
    refused.refuses("kubectl create failed").says("\"missing\" not found");
}

fn runs(plane: &ControlPlane, cluster: Command, server: &Server) {
    let folder = Folder::new();
    // Too large for one Secret.
    folder.write("large.bin", noise(1_200_000));
    let cluster =
        cluster.args(["--json", "--bring", "large.bin"]).under(&["env", "-C", &folder.path("")]);
    let running = carried_scenario(&folder, cluster, server).spawn();
    let pods = plane.await_pods(2);
    assert!(!json!(plane.list("jobs,pods")).to_string().contains(SECRET));
    let processes = Vec::from_iter(pods.iter().map(|pod| plane.run_pod(pod)));
    let owners = plane
        .list("secrets")
        .into_iter()
        .map(|it| it["metadata"]["ownerReferences"][0]["kind"].clone());
    assert_eq!(Vec::from_iter(owners), ["Job", "Job"]);
    let mend_logs = plane.break_logs();
    pods.iter().zip(processes).for_each(|(pod, process)| plane.end_pod(pod, process));
    plane.await_log_request();
    mend_logs();
    assert_scenario_arrived(&running.wait(), server);
}

fn streams_seconds(plane: &ControlPlane, cluster: Command, server: &Server) {
    let folder = Folder::new();
    let file = folder.path("run.json");
    let running =
        cluster.args(["--format", "jsonl", "-o", &file, "-d2s", "-R40", &server.url()]).spawn();
    let pods = plane.await_pods(2);
    let mut processes = Vec::from_iter(pods.iter().map(|pod| plane.run_pod(pod)));
    // The node serves a log only as far as it goes, so the pods count as running once it is written.
    for (pod, process) in pods.iter().zip(&mut processes) {
        process.wait().unwrap();
        plane.set_state(pod, "Running", json!({ "running": {} }));
    }
    running.first_line();
    pods.iter().zip(processes).for_each(|(pod, process)| plane.end_pod(pod, process));
    assert_seconds_add_up(running.wait().exits(0), &file);
}

fn keeps_a_job_whose_logs_cannot_be_read(plane: &ControlPlane, cluster: Command, server: &Server) {
    let mend_logs = plane.break_logs();
    let running = cluster.args(["-n6", &server.url()]).spawn();
    let pods = plane.await_pods(2);
    let processes = Vec::from_iter(pods.iter().map(|pod| plane.run_pod(pod)));
    pods.iter().zip(processes).for_each(|(pod, process)| plane.end_pod(pod, process));
    let run = running.wait();
    run.refuses("kubectl logs failed");
    assert_eq!((plane.list("jobs").len(), plane.list("secrets").len()), (1, 0));

    mend_logs();
    let advice = run.stderr.split_once("To get the result: ").unwrap().1.trim_end();
    let script = format!("throng() {{ \"$0\" \"$@\" --json; }}; cd \"$1\"; {advice}");
    let folder = Folder::new();
    let shell = program("sh").args(["-c", &script, env!("CARGO_BIN_EXE_throng"), &folder.path("")]);
    plane.in_pod(shell).run().all_ok(6);
}

fn fails_with_a_killed_shard(plane: &ControlPlane, cluster: Command, server: &Server) {
    let folder = Folder::new();
    let running =
        cluster.args(["-d20s", "-R20", "-s", &pid_script(&folder), &server.url()]).spawn();
    let pods = plane.await_pods(2);
    let mut process = plane.run_pod(&pods[1]);
    server.await_requests(2);
    process.kill().unwrap();
    plane.end_pod(&pods[1], process);
    let run = running.wait();
    run.exits(1)
        .says("error: shard 1 failed")
        .says("-1-")
        .says("exit code 137")
        .says("shard 1: last words");
    assert_eq!(run.stdout, "");
}

fn fails_without_its_image(plane: &ControlPlane, cluster: Command, server: &Server) {
    let running = cluster.arg(server.url()).spawn();
    let waiting =
        json!({ "waiting": { "reason": "ImagePullBackOff", "message": "no such image" } });
    plane.set_state(&plane.await_pods(2)[0], "Pending", waiting);
    running.wait().refuses("shard 0 failed").says("ImagePullBackOff: no such image");
}

fn is_interrupted(plane: &ControlPlane, cluster: Command, server: &Server) {
    for (signal, code) in [(Signal::INT, 130), (Signal::HUP, 129)] {
        let running = cluster.clone().arg(server.url()).hearing_hang_up().spawn();
        plane.await_pods(2);
        running.signal(signal);
        running.wait().exits(code).says("the shards were stopped");
    }
}
