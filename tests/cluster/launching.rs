//! What `throng cluster` does before it needs an engine.

use crate::*;

#[test]
fn a_dry_run_shows_nothing_of_the_request_and_starts_nothing() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    for (engine, shown) in [
        ("mpi --hosts a,b", "mpirun -n 2 "),
        ("slurm", "srun "),
        ("kubernetes --image throng:1", "\"completionMode\": \"Indexed\""),
    ] {
        let command =
            throng(&format!("cluster --dry-run --shards 2 --engine {engine}")).env("PATH", "");
        let run = carried_scenario(&folder, command, &server).run();
        run.exits(0).prints(shown).prints("auto/2");
        for private in [SECRET, &server.address().to_string(), "X-Key", "load.toml"] {
            assert!(!(run.stdout.clone() + &run.stderr).contains(private), "{run}");
        }
    }
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn a_shell_reads_the_printed_command_as_the_same_words() {
    let odd = "/opt/a b/$(touch x)';throng";
    let run = throng("cluster --dry-run --engine slurm --shards 2 localhost --remote-path")
        .arg(odd)
        .run();
    let words =
        program("sh").args(["-c", &format!("printf '%s\\n' {}", run.exits(0).stdout)]).run();
    assert!(words.stdout.lines().any(|word| word == odd), "{words}");
}

#[test]
fn a_missing_engine_is_named() {
    let server = Server::always(Response::ok());
    for (flags, program) in [
        ("cluster --engine mpi", "mpirun"),
        ("cluster --engine slurm", "srun"),
        ("cluster --engine kubernetes --image a", "kubectl"),
        ("search --require p99<1s --engine mpi", "mpirun"),
    ] {
        let command = throng(flags).args(["--shards", "2", &server.url()]).env("PATH", "/nowhere");
        command.run().refuses(&format!("cannot start {program}"));
    }
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn bad_flags_are_refused() {
    let server = Server::always(Response::ok());
    for (flags, fix) in [
        ("cluster", "add --engine"),
        ("cluster --engine mpi", "--shards"),
        ("cluster --engine pbs --shards 2", "mpi, slurm, kubernetes"),
        ("cluster --engine mpi --shards 0", "--shards: give 1 to"),
        ("cluster --engine mpi --shards 20", "at least -c 20"),
        ("cluster --engine mpi --shards 2 --image a", "are for --engine kubernetes"),
        ("cluster --engine mpi --shards 2 --hosts a;b", "is no host"),
        ("cluster --engine mpi --shards 2 --hosts=-oProxyCommand", "is no host"),
        ("cluster --engine mpi --shards 2 --bring ../a.lua", "within the current folder"),
        ("cluster --engine mpi --shards 2 -- -s missing.lua", "cannot read missing.lua"),
        ("cluster --engine mpi --shards 2 -- --shard 0/2", "drop them"),
        ("cluster --engine kubernetes --shards 2", "add --image"),
        ("cluster --engine kubernetes --shards 2 --image a --hosts b", "drop --hosts"),
        ("sweep --engine mpi --shards 4 -c 8,2", "at least -c 4"),
    ] {
        throng(flags).arg(server.url()).env("PATH", "").run().refuses(fix);
    }
}
