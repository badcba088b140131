//! `--shard` and `--start-at`.

use std::collections::BTreeSet;
use std::net::TcpListener;

use crate::*;

#[test]
fn the_shares_add_up_to_the_plan() {
    for (flags, requests) in [("-n 100", [34, 33, 33]), ("-n 100 --pipeline 8", [36, 32, 32])] {
        let (server, folder) = (Server::always(Response::ok()), Folder::new());
        let files =
            run_shards(&throng("-c 7").args(flags.split(' ')).arg(server.url()), 3, &folder);
        let shards = Vec::from_iter(files.iter().map(|file| read(file)));
        assert_eq!(Vec::from_iter(shards.iter().map(|run| run.requests.ok)), requests);
        assert_eq!(Vec::from_iter(shards.iter().map(|run| run.plan.connections)), [3, 2, 2]);
        assert_eq!((server.seen().requests.len(), server.seen().connections), (100, 7));

        let merged = throng("merge").args(&files).json();
        merged.all_ok(100).has(&server.seen().bytes());
        merged.has(&[("plan.connections", 7), ("plan.requests", 100), ("connections.opened", 7)]);
    }
}

#[test]
fn paced_shards_take_turns() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let paths =
        folder.write("paths", String::from_iter((0..6).map(|number| format!("/{number}\n"))));
    let command = throng("-R 4 -n 6 -c 3 --urls").args([&paths, &server.url()]);
    let command = command.args(["--start-at", &in_seconds(3.0)]);
    let files = run_shards(&command, 3, &folder);
    let requests = server.seen().requests;
    let order = Vec::from_iter(requests.iter().map(|request| request.path()));
    assert_eq!(order, ["/0", "/1", "/2", "/3", "/4", "/5"]);
    let merged = throng("merge").args(&files).json();
    merged.all_ok(6).is("plan.rate", 4.0).is("scheduled_s", 1.5).within("ok_per_sec", ..=4.0);
    merged.is("merged.shards.2.start_s", 0.0).is("merged.shards.2.late_s", 0.0);
}

#[test]
fn connections_open_before_the_start_and_requests_wait_for_it() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let start = in_seconds(3.0);
    let has_started = || in_seconds(0.0).parse::<f64>().unwrap() >= start.parse().unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let _running = throng("-n 1 --start-at").args([&start, &address]).spawn();
    let (connection, _) = listener.accept().unwrap();
    assert!(!has_started());
    assert_eq!(connection.peek(&mut [0]).unwrap(), 1);
    assert!(has_started());
}

#[test]
fn shards_send_what_one_machine_would_at_a_rate() {
    let server = Server::always(Response::ok());
    let command = throng("-d 500ms -R 100..300 --dist exp --seed 3 -c 6").arg(server.url());
    let due = |run: Outcome| run.count("requests.started") + run.count("requests.unsent");
    let folder = Folder::new();
    let merged = throng("merge").args(run_shards(&command, 3, &folder)).json();
    assert_eq!(due(merged), due(command.json()));
}

#[test]
fn users_rows_and_unique_values_are_not_shared() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    folder
        .write("rows.csv", format!("n\n{}", String::from_iter((0..30).map(|n| format!("{n}\n")))));
    let scenario = "[data.own]\nfile = 'rows.csv'\norder = 'random'\n\
        [data.next]\nfile = 'rows.csv'\nper = 'iteration'\n\
        [[step]]\nname = 'get'\npath = '/{{ user }}/{{ own.n }}/{{ next.n }}/{{ unique }}/{{ uuid }}'\n";
    let command =
        throng("-n 30 -c 15 --scenario").args([folder.write("s.toml", scenario), server.url()]);
    let merged = throng("merge").args(run_shards(&command, 3, &folder)).json();
    merged.all_ok(30).has(&[("steps.get.requests.ok", 30), ("steps.get.latency_ns.count", 30)]);

    let requests = server.seen().requests;
    let values = |place| {
        BTreeSet::from_iter(requests.iter().map(|it| it.path().split('/').nth(place).unwrap()))
    };
    assert_eq!([1, 2, 3, 4, 5].map(|place| values(place).len()), [15, 15, 30, 30, 30]);
    assert!(values(1).contains("1") && values(1).contains("15"));
}

#[test]
fn a_late_shard_says_by_how_much() {
    let server = Server::always(Response::ok());
    let run =
        throng("-n 2 -c 2 --shard 0/2 --start-at").args([in_seconds(-100.0), server.url()]).json();
    run.all_ok(1).warns("late_start").says("the load began 1").within("shard.late_s", 100.0..);
}

#[test]
fn auto_reads_each_engines_rank() {
    let server = Server::always(Response::ok());
    for (shard, variables) in [
        ("auto", [("OMPI_COMM_WORLD_RANK", "2"), ("OMPI_COMM_WORLD_SIZE", "5")]),
        ("auto", [("SLURM_PROCID", "2"), ("SLURM_NTASKS", "5")]),
        ("auto/5", [("JOB_COMPLETION_INDEX", "2"), ("UNRELATED", "9")]),
    ] {
        let command = throng("-n 10 --shard").args([shard, &server.url()]);
        let command = variables.iter().fold(command, |it, (name, value)| it.env(name, value));
        command.json().all_ok(2).has(&[("shard.index", 2), ("shard.count", 5)]);
    }
}

#[test]
fn an_ordinary_result_holds_nothing_for_merging() {
    let server = Server::always(Response::ok());
    let run = throng("-n 2").arg(server.url()).json();
    assert!(run.all_ok(2).json.get("shard").is_none() && run.json.get("merged").is_none());
}

#[test]
fn a_secret_does_not_reach_the_fingerprint() {
    let server = Server::always(Response::ok());
    let fingerprint = |secret: &str, count: &str| {
        let url =
            format!("{}?token={secret}", server.url().replace("://", &format!("://a:{secret}@")));
        let flags = ["-n", count, "-H", &format!("X-Key: {secret}"), "--body", secret, &url];
        let run = throng("--shard 0/2").args(flags).json();
        assert!(!run.exits(0).stdout.contains(secret));
        run.get("shard.fingerprint").clone()
    };
    assert_eq!(fingerprint("hunter2", "2"), fingerprint("hunter3", "2"));
    assert_ne!(fingerprint("hunter2", "2"), fingerprint("hunter2", "4"));
}

#[test]
fn bad_shares_are_refused_before_any_load() {
    let server = Server::always(Response::ok());
    for (flags, fix) in [
        ("--shard 3/3", "give 0 to 2"),
        ("--shard 0/0", "give 1 to 100000 shards"),
        ("--shard 2", "give I/N"),
        ("--shard auto", "run it under mpirun"),
        ("--shard 0/4 -c 3", "at least -c 4"),
        ("--shard 0/4 -n 3", "at least -n 4"),
        ("--start-at noon", "seconds since 1970"),
        ("--start-at 5", "over a day from now"),
        ("sweep --shard 0/2", "use --engine and --shards"),
        ("search --require p99<1s --shard 0/2", "use --engine and --shards"),
    ] {
        throng(flags).arg(server.url()).run().refuses(fix);
    }
    throng("--shard auto")
        .arg(server.url())
        .env("JOB_COMPLETION_INDEX", "0")
        .run()
        .refuses("auto/N");
    assert_eq!(server.seen().connections, 0);
}
