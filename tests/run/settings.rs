//! A setting is a flag, a study key, a saved key and a part of the report's command.

use crate::support::*;

#[test]
fn flags_of_other_tools_name_ours() {
    let server = Server::always(Response::ok());
    for (words, ours) in [
        ("-host shop.test", "-H 'Host: NAME'"),
        ("-host=shop.test", "-H 'Host: NAME'"),
        ("-h2", "--http2"),
        ("-disable-keepalive", "--no-keepalive"),
        ("-cpus 2", "-t"),
        ("-u ann:hunter2", "user:password@"),
        ("--user=ann:hunter2", "user:password@"),
    ] {
        let refused = throng(words).arg(server.url()).run();
        assert!(!refused.refuses(ours).stderr.contains("hunter2"), "{refused}");
    }
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn an_international_host_is_sent_in_punycode() {
    let server = Server::always(Response::ok());
    let run = throng("-n 1 -T .5m --connect-to").arg(server.address().to_string());
    run.arg("http://bücher.test/").json().all_ok(1).is("plan.timeout_s", 30.0);
    assert_eq!(server.seen().requests[0].header("host"), Some("xn--bcher-kva.test"));
}

#[test]
fn what_is_given_twice_is_not_dropped_in_silence() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let run = throng("-n 1 -H X-A:hunter2 -H x-a:hunter3 -H X-B:1").arg(server.url()).run();
    run.exits(0).says("note: -H gives x-a more than once");
    assert!(!run.stderr.contains("hunter") && !run.stderr.contains("X-B"), "{run}");
    assert_eq!(server.seen().requests[0].headers("x-a"), ["hunter3"]);

    let file = folder.write("a", "");
    for flag in ["--scenario", "--urls", "--body-file"] {
        throng("-n 1")
            .args([flag, &file, flag, &file, &server.url()])
            .run()
            .refuses("twice")
            .says(flag);
    }
    throng("sweep").args(["--study", &file, "--study", &file]).run().refuses("twice");
    throng("-n 1").args(["-s", &file, "-s", &file, &server.url()]).run().exits(0).says("note: -s");
}

#[test]
fn the_command_in_a_report_repeats_the_run() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let flags = "-n 4 -c 2 -d 10s -T 5s -R 100..200 -D exp --seed 7 --require p99<9s -m PUT -H Accept:a/b -B \
                 --pipeline 2 --io portable --insecure --no-resume --bind 127.0.0.1 --body-file";
    let first = throng(flags).arg(folder.write("a b.json", "{}")).arg(server.url()).json();
    first.all_ok(4).is("plan.no_resume", true).is("plan.io", "portable");
    let command = command_of(&first.stdout);
    assert_eq!(command.iter().filter(|word| *word == "--require").count(), 1, "{command:?}");
    let again = throng("").args(command).json();
    assert_eq!(again.all_ok(4).get("plan"), first.get("plan"));
}

#[test]
#[cfg(target_os = "linux")]
fn the_command_of_a_watched_study_runs() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let (url, pid) = (server.url(), std::process::id());
    let sweep = "sweep -c 1 -n 1 --warmup 0 --repeats 1";
    let saved = throng(&format!("{sweep} --watch {pid} {url} b={url}")).json();
    let again = throng("").args(command_of(&saved.stdout)).json();
    assert_eq!(again.exits(0).get("runs.1.server").as_array().unwrap().len(), 1);

    // A server that a study started is saved under its target's name, which no process has.
    let mut started = saved.json.clone();
    started["runs"][1]["server"][0]["name"] = "b".into();
    let file = folder.write("started.json", started.to_string());
    throng("").args(command_of(&std::fs::read_to_string(file).unwrap())).run().exits(0);
}

/// The arguments under "How it was measured".
fn command_of(result: &str) -> Vec<String> {
    let folder = Folder::new();
    let page = throng("report --format md").arg(folder.write("saved.json", result)).run();
    let line = page.exits(0).stdout.lines().find_map(|line| line.strip_prefix("    throng "));
    shlex::split(line.unwrap()).unwrap()
}

#[test]
fn a_setting_is_a_key_at_every_level_of_a_study() {
    let folder = Folder::new();
    let study = folder.write(
        "s.toml",
        "streams = 4\nhttp2 = true\nduration = '1s'\nconnections = [1, 2]\nheaders.Accept = 'top'\n\
         [[target]]\nname = 'h2'\nurl = 'localhost:1'\nno-resume = true\n\
         [[target]]\nname = 'h1'\nurl = 'localhost:1'\nhttp2 = false\nstreams = 1\npipeline = 16\n\
         [[case]]\nname = 'get'\n\
         [[case]]\nname = 'put'\nmethod = 'put'\nrequests = 50\nwarmup = 0\nconnections = 7\n\
         header = ['Range: case']",
    );
    let outline = throng("sweep --dry-run --repeats 1 --study").arg(&study).json();
    outline.exits(0).has(&[
        ("runs", 6),
        ("targets.0.plan.streams", 4),
        ("targets.1.plan.pipeline", 16),
    ]);
    outline.is("targets.0.plan.client", "http2").is("targets.1.plan.client", "tuned");
    outline.is("targets.0.plan.no_resume", true).is("targets.1.plan.no_resume", false);
    outline.has(&[("targets.2.plan.connections", 7), ("targets.2.plan.requests", 50)]);
    outline.is("targets.0.plan.warmup_s", 0.2).is("targets.2.plan.warmup_s", 0.0);
    outline.is("targets.2.plan.headers", vec!["Accept: top", "Range: case"]);
    assert!(outline.get("targets.2.plan.duration_s").is_null());

    // A flag goes over every level, except for a case's own request.
    let short = throng("sweep --dry-run --repeats 1 -c 3 -d 2s -m POST --study").arg(&study).json();
    short.exits(0).has(&[("runs", 4), ("targets.2.plan.connections", 3)]);
    short.is("targets.2.plan.duration_s", 2.0).is("targets.2.plan.method", "PUT");
    assert!(short.is("targets.0.plan.method", "POST").get("targets.2.plan.requests").is_null());
}

#[test]
fn an_error_names_no_flag_that_was_not_typed() {
    let folder = Folder::new();
    let study = |keys: &str| {
        folder.write("s.toml", format!("[[target]]\nname = 'a'\nurl = 'localhost:1'\n{keys}"))
    };
    for (keys, message) in [
        ("streams = 2", "s.toml:4: `streams` is for HTTP/2: add `http2`"),
        ("\nthreads = 0", "s.toml:5: `threads` is out of range"),
        ("io = 'fast'", "s.toml:4: io: give one of auto, uring, portable"),
        ("insecure = 'maybe'", "s.toml:4: insecure: give one of true, false"),
        ("pipeline = [1, 2]", "s.toml:4: pipeline: give one value"),
        (
            "body = 'a'\nbody_file = 's.toml'",
            "s.toml:5: body_file: it does not combine with `body`",
        ),
        ("shard = '0/2'", "s.toml:4: unknown key `shard`"),
    ] {
        throng("sweep --study").arg(study(keys)).run().refuses(message);
    }
    throng("sweep -c 0 --study").arg(study("")).run().refuses("error: -c is out of range");
    throng("sweep --dry-run --http2 --study").arg(study("streams = 2")).run().exits(0);

    let mut plan = throng::Plan::new("https://localhost:1").unwrap();
    plan.tls.cacert = Some(folder.path("missing.pem").into());
    for connections in [0, 1] {
        plan.connections = connections;
        let error = throng::run(&plan).unwrap_err().to_string();
        assert!(error.contains('`') && !error.contains(" -") && !error.starts_with('-'), "{error}");
    }
}

/// Runs `command` for the user whose state folder is `home`.
fn of_user(command: &str, home: &Folder) -> Command {
    throng(command).env("XDG_STATE_HOME", &home.path(""))
}

#[test]
fn a_sweep_is_not_resumed_with_edited_files_or_other_settings() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let scenario = "[data.u]\nfile = 'u.csv'\n[[step]]\npath = '/{{ u.id }}'";
    for (flag, name, edited, before, after) in [
        ("--scenario", "s.toml", "s.toml", scenario, &*scenario.replace("'/", "'/b")),
        ("--scenario", "s.toml", "u.csv", "id\n1", "id\n2"),
        ("-s", "s.lua", "s.lua", "wrk.body = 'a'", "wrk.body = 'b'"),
        ("--body-file", "b.txt", "b.txt", "a", "b"),
        ("--urls", "l.txt", "l.txt", "/?a=1", "/?a=2"),
    ] {
        folder.write("u.csv", "id\n1");
        folder.write("s.toml", scenario);
        folder.write(edited, before);
        let sweep = |more: &str| {
            of_user(&format!("sweep -c 1 -n 1 --warmup 0 {more}"), &folder)
                .args([flag, &folder.path(name), "-o", &folder.path("out.json"), &server.url()])
                .run()
        };
        sweep("--repeats 1").exits(0);
        for (more, key) in
            [("--io portable", "io"), ("--insecure", "insecure"), ("--no-resume", "no_resume")]
        {
            sweep(&format!("--resume --repeats 2 {more}")).refuses(&format!("({key}: "));
        }
        folder.write(edited, after);
        sweep("--resume --repeats 2").refuses("contents");
        folder.write(edited, before);
        sweep("--resume --repeats 2").exits(0);
    }
}

#[test]
fn shards_of_different_scripts_are_not_merged_and_no_guess_can_be_tested() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let (ann, bob) = (Folder::new(), Folder::new());
    let shard = |index: u8, user: &Folder, path: &str, secret: &str| {
        let script = folder.write("s.lua", format!("wrk.path = '{path}'\nwrk.body = '{secret}'"));
        let run = of_user(&format!("-n 2 --shard {index}/2 -s"), user)
            .args([script, server.url()])
            .json();
        folder.write(&format!("{index}.json"), &run.exits(0).stdout);
        run.get("plan.contents").clone()
    };
    let merge = || throng("merge").args([folder.path("0.json"), folder.path("1.json")]).run();
    let anns = shard(0, &ann, "/a", "hunter2");
    for (user, path, secret, code) in [
        (&ann, "/a", "hunter2", 0),
        (&ann, "/a", "hunter3", 1),
        (&bob, "/a", "hunter2", 0),
        (&bob, "/b", "hunter2", 1),
    ] {
        shard(1, user, path, secret);
        merge().exits(code);
    }
    // Without Ann's key, a right guess looks like a wrong one.
    let (right, wrong) = (shard(1, &bob, "/a", "hunter2"), shard(1, &bob, "/a", "hunter345"));
    for (key, value) in anns.as_object().unwrap() {
        assert_eq!(right[key] == *value, wrong[key] == *value, "{key}");
    }
    let key = std::fs::metadata(ann.path("throng/digest.key")).unwrap();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&key) & 0o777, 0o600);
}
