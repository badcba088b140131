//! A script that fails, or never returns.

use rustix::process::Signal;

use crate::support::*;
use crate::{Script, hello};

#[test]
fn an_error_before_the_load_names_its_line_and_sends_nothing() {
    let server = hello();
    for (code, message) in [
        ("x = = 1", "unexpected symbol"),
        ("local x = nil .. 'a'", "concatenate"),
        ("error('no place', 0)", "no place"),
        ("error({})", "table"),
        ("require 'absent'", "module 'absent' not found: install"),
        ("wrk.lookup('127.0.0.1', 'nonsense')", "port number"),
        ("function setup() error('in setup') end", "in setup"),
        ("function setup(thread) thread.name = 1 end", "unknown field 'name'"),
        ("function setup(thread) thread.addr = 'text' end", "addr"),
        ("function setup(thread) thread:set('f', print) end", "a function cannot pass"),
        ("function setup(thread) local t = {}; t[1] = t; thread:set('t', t) end", "holds itself"),
        ("function init() error('in init') end", "in init"),
        ("function request() error('in request') end", "in request"),
        ("function request() return wrk.format(nil, nil, nil, {}) end", "wrk.format takes"),
        ("function request() end", "request() returned nil"),
        ("function request() return '' end", "other than HTTP"),
        ("function request() return '/path' end", "other than HTTP"),
        ("function request() return wrk.format(nil, '/a b') end", "%20"),
        ("function request() return wrk.format() .. 'body' end", "Content-Length"),
    ] {
        let run = Script::new(&format!("\n\n{code}\n")).on(&server, throng("-n1")).run();
        run.refuses("script.lua:3: ").says(message);
    }
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn an_error_in_a_module_names_the_module() {
    let script = Script::new("require 'helper'");
    script.0.write("helper.lua", "\nfunction request() return 5 end");
    let server = hello();
    let command = script.on(&server, throng("-n1")).env("LUA_PATH", &script.0.path("?.lua"));
    command.run().refuses("helper.lua:2: request() returned");
}

#[test]
fn a_script_that_cannot_be_read_is_refused() {
    let (server, folder) = (hello(), Folder::new());
    let huge = folder.path("huge.lua");
    std::fs::File::create(&huge).unwrap().set_len(257 << 20).unwrap();
    for (path, message) in [(folder.path("absent.lua"), "cannot read"), (huge, "over 256 MiB")] {
        throng("-n1 -s").args([&path, &server.url()]).run().refuses(&path).says(message);
    }
}

#[test]
fn an_error_in_mid_run_ends_every_thread_and_reports_the_time_that_ran() {
    for (name, usual, fault, message) in [
        ("request", "wrk.format()", "error('broken')", "broken"),
        ("request", "wrk.format()", r"return 'GET / HTTP/1.1\r\n'", "other than HTTP"),
        ("request", "wrk.format()", "return wrk.format(nil, {})", "wrk.format takes"),
        ("response", "nil", "error('broken')", "broken"),
        ("delay", "0", "return 'soon'", "milliseconds"),
    ] {
        let script = Script::new(&format!(
            "local calls = 0; function setup(thread) thread:set('fails', not any); any = true end
            function {name}() calls = calls + 1; if fails and calls == 20 then {fault} end
              return {usual}
            end
            function done() print('done was called') end"
        ));
        on_both_drivers(|path| {
            let server = hello();
            let run = script.on(&server, path.throng("-t2 -c2 -d1h")).json();
            run.exits(1).says("script.lua:2: ").says(message).is("aborted", true);
            run.within("requests.ok", 18.0..);
            run.has(&[("requests.started", server.seen().requests.len() as u64)]);
            assert!(!run.stderr.contains("done was called"), "{run}");
        });
    }
}

#[test]
fn an_error_in_done_keeps_the_report_and_the_file() {
    let script = Script::new("function done(summary)\n print(summary.absent.field)\n end");
    let (server, file) = (hello(), script.0.path("run.json"));
    let run = script.on(&server, throng("-n5 -o").arg(&file)).run();
    run.exits(1).prints("5 requests in").says("script.lua:2: ");
    throng("report").arg(file).json().all_ok(5);
}

/// A script whose `function` leaves a file behind and then never returns.
fn looping_in(function: &str) -> Script {
    let script = Script::new("");
    let mark = format!("io.open('{}', 'w'):close()", script.0.path("looping"));
    let code = match function {
        "file" => format!("{mark} while true do end"),
        _ => format!("function {function}() {mark} while true do end end"),
    };
    script.0.write("script.lua", code);
    script
}

#[test]
fn one_ctrl_c_ends_a_loop_without_end() {
    for function in ["file", "setup", "init", "request", "response", "done"] {
        let (server, script) = (hello(), looping_in(function));
        let mut running = script.on(&server, throng("-n1 -c1")).spawn();
        running.await_ready(|| std::fs::exists(script.0.path("looping")).unwrap());
        running.signal(Signal::INT);
        let run = running.wait();
        let reports = matches!(function, "response" | "done");
        assert_eq!(run.exits(130).stdout.contains("Transfer/sec"), reports, "{run}");
    }
}

#[test]
fn so_does_the_end_of_the_run() {
    let run = looping_in("delay").on(&hello(), throng("-c1 -d300ms")).run();
    run.exits(1).says("script.lua: a function did not return").prints("Transfer/sec");
}

#[test]
fn the_seconds_before_a_thread_got_stuck_keep_all_their_figures() {
    let script = Script::new(
        "local calls, first, began = 0
        function setup(thread) thread:set('sticks', not first); first = thread end
        function request()
          calls = calls + 1
          if calls <= 2 then began = wrk.time_us() end
          while sticks and wrk.time_us() - began > 1.2e6 do end
          return wrk.format()
        end",
    );
    let run = script.on(&hello(), throng("-t2 -c4 -d3 -R200")).json();
    run.exits(1).says("the figures stop at the last whole second");
    run.is("elapsed_s", run.get("intervals").as_array().unwrap().len() as f64);
    run.has(&[("connections.opened", 4), ("connections.served", 4)]);
    run.within("connect_ms.max", 0.001..).within("requests.ok", 4.0..402.0);
}

#[test]
fn a_second_hang_up_lets_done_finish() {
    let (server, script) = (hello(), Script::new(""));
    let (began, go_on) = (script.0.path("began"), script.0.path("go-on"));
    let wait = format!("io.open('{began}', 'w'):close() repeat until io.open('{go_on}')");
    script.0.write("script.lua", format!("function done() {wait} print('the end') end"));
    let mut running = script.on(&server, throng("-c1 -d50 -R100")).hearing_hang_up().spawn();
    server.await_requests(3);
    running.signal(Signal::HUP);
    running.await_ready(|| std::fs::exists(&began).unwrap());
    running.signal(Signal::HUP);
    std::thread::sleep(ms(100));
    script.0.write("go-on", "");
    running.wait().exits(129).prints("the end");
}

#[test]
fn done_is_called_after_ctrl_c() {
    let (server, script) = (hello(), Script::new("function done() print('the end') end"));
    let running = script.on(&server, throng("-c1 -d50 -R100")).spawn();
    server.await_requests(3);
    running.signal(Signal::INT);
    assert!(running.wait().exits(130).stdout.ends_with("B\nthe end\n"));
}
