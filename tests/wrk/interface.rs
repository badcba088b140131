//! The `wrk` table, the six functions of a script, and the objects that they are given.

use crate::support::*;
use crate::{Script, hello, paths};

#[test]
fn the_wrk_table_starts_from_the_command_line() {
    let server = hello();
    let script = Script::new(
        "assert(require 'wrk' == wrk and not wrk.thread and not wrk.request)
        assert(math.abs(wrk.time_us() / 1e6 - os.time()) < 30)
        print(wrk.scheme, wrk.host, type(wrk.port), wrk.port, wrk.method, wrk.path, wrk.body)
        wrk.headers.B = wrk.headers.A .. wrk.headers.B",
    );
    for (url, fields, host) in [
        ("http://app.test/a?b=c", "app.test\tnil\tnil\tGET\t/a?b=c\tnil", "app.test"),
        ("http://app.test:80", "app.test\tstring\t80\tGET\t/\tnil", "app.test:80"),
        ("http://[::1]:81/", "::1\tstring\t81\tGET\t/\tnil", "[::1]:81"),
    ] {
        let command = throng("-n1 -H A:1 -H B:2 --connect-to").arg(server.address().to_string());
        command.args(["-s", &script.path(), url]).run().exits(0).prints(&format!("http\t{fields}"));
        let request = server.seen().requests.pop().unwrap();
        assert_eq!([request.headers("Host"), request.headers("B")], [[host], ["12"]]);
    }
}

#[test]
fn without_request_the_table_is_frozen_after_init() {
    let script = Script::new(
        r"wrk.method, wrk.host, wrk.port = 'POST', 'other.test', nil
        function init() wrk.path, wrk.body = '/init', 'a\0\255' end
        function response() wrk.path = '/late' end",
    );
    on_both_drivers(|path| {
        let server = hello();
        script.on(&server, path.throng("-n3 -c1")).json().all_ok(3);
        for request in server.seen().requests {
            let head = "POST /init HTTP/1.1\r\nHost: other.test\r\nContent-Length: 3\r\n\r\n";
            assert_eq!((&*request.head, &*request.body), (head, &b"a\0\xff"[..]));
        }
    });
}

#[test]
fn the_requests_that_real_scripts_build_are_sent_as_built() {
    let format = |arguments| format!("wrk.format({arguments})");
    for (code, wire) in [
        (format(""), "GET / HTTP/1.1\nHost: h\n\n"),
        (format("nil, ({})[0]"), "GET / HTTP/1.1\nHost: h\n\n"),
        (
            format("'PUT', 'http://other.test/a', { N = 5 }, ''"),
            "PUT http://other.test/a HTTP/1.1\nHost: h\nN: 5\nContent-Length: 0\n\n",
        ),
        (
            format("'POST', '/', { ['Content-Length'] = 99 }, 'abc'"),
            "POST / HTTP/1.1\nHost: h\nContent-Length: 3\n\n",
        ),
        (format("nil, nil, { ['Content-Length'] = 99 }"), "GET / HTTP/1.1\nHost: h\n\n"),
        (
            format("'POST', '/', { ['content-length'] = 0 }"),
            "POST / HTTP/1.1\nHost: h\ncontent-length: 0\n\n",
        ),
        (format("nil, nil, { Host = false }"), "GET / HTTP/1.1\nHost: h\n\n"),
        (format("nil, nil, { host = 'own' }"), "GET / HTTP/1.1\nhost: own\n\n"),
        (format("'HEAD', '/head'"), "HEAD /head HTTP/1.1\nHost: h\n\n"),
        (r"'GET /a HTTP/1.1\r\nHost:b\r\n\r\n'".into(), "GET /a HTTP/1.1\nHost:b\n\n"),
    ] {
        let server = Server::start(|request| match request.method() {
            "HEAD" => Response::raw("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n"),
            _ => Response::ok(),
        });
        let script = Script::new(&format!("function request() return {code} end"));
        script.on(&server, throng("-n2 -c1 -H Host:h")).json().all_ok(2);
        assert_eq!(server.seen().requests[1].head, wire.replace('\n', "\r\n"));
    }
}

#[test]
fn headers_of_changing_shape_stay_right_once_luajit_has_compiled_them() {
    let script = Script::new(
        "local count = 0
        function request()
          count = count + 1
          local headers = { ['Content-Length'] = 9 }
          for n = 1, count % 23 do headers['H' .. n] = ({ count + 0.5, 'a' .. n, false })[n % 3 + 1] end
          return wrk.format(nil, '/' .. count, headers)
        end",
    );
    let server = hello();
    script.on(&server, throng("-n2000 -c4 -t1")).json().all_ok(2000);
    for request in server.seen().requests {
        let count: usize = request.path()[1..].parse().unwrap();
        for n in 1..=count % 23 {
            let values = [format!("{count}.5"), format!("a{n}"), "false".into()];
            assert_eq!(request.header(&format!("H{n}")), Some(values[n % 3].as_str()));
        }
        // The first line, Host and the empty line are the rest.
        assert_eq!(request.head.lines().count(), count % 23 + 3, "{}", request.head);
    }
}

#[test]
fn a_private_header_table_drops_the_flags_headers() {
    let server = hello();
    let script = Script::new("function request() return wrk.format(nil, nil, {}) end");
    script.on(&server, throng("-n1 -H A:1")).json().all_ok(1);
    assert_eq!(server.seen().requests[0].header("A"), None);
}

#[test]
fn the_first_request_of_the_first_thread_is_not_sent() {
    let script = Script::new(
        "local threads, count = 0, 0
        function setup(thread) threads = threads + 1; thread:set('id', threads) end
        function request() count = count + 1; return wrk.format(nil, '/' .. id .. '/' .. count) end
        function response() wrk.thread:stop() end",
    );
    on_both_drivers(|path| {
        let server = hello();
        let run = script.on(&server, path.throng("-t2 -c2 -d1h")).json();
        // It ends when every thread has stopped.
        run.all_ok(2);
        let seen = server.seen();
        let mut paths = paths(&seen);
        paths.sort();
        assert_eq!(paths, ["/1/2", "/2/1"]);
    });
}

#[test]
fn functions_can_be_swapped_but_not_added() {
    let script = Script::new(
        "function init(args) wrk.init(args); wrk.thread:stop() end
        local function second() request, response = nil, error; return wrk.format(nil, '/2') end
        local function first() request = second; return wrk.format(nil, '/1') end
        function request() request = first; return wrk.request() end",
    );
    let server = hello();
    script.on(&server, throng("-n4 -c1")).json().all_ok(4);
    assert_eq!(paths(&server.seen()), ["/1", "/2", "/", "/"]);
}

#[test]
fn response_gets_the_status_the_headers_and_the_whole_body() {
    let (long, body) = (format!("Long: {}", "x".repeat(9000)), noise(300_000));
    let many: Vec<_> = (0..300).map(|index| format!("H{index}: {index}")).collect();
    let mut lines = vec!["set-COOKIE: a", "set-COOKIE: b", "Empty:", &long];
    lines.extend(many.iter().map(String::as_str));
    let replies = [
        Response::new(404, &lines, ""),
        Response::chunked(&body, 7001),
        Response::raw("HTTP/1.1 204 No Content\r\n\r\n"),
    ];
    let script = Script::new(
        "function init(args) expected = io.open(args[1], 'rb'):read('*a') end
        function response(status, headers, body)
          print(status, headers['set-COOKIE'], headers.Empty, #(headers.Long or ''), headers.H299,
            #body, body == expected)
        end",
    );
    let file = script.0.write("body", &body);
    on_both_drivers(|path| {
        let replies = replies.clone();
        let server = Server::start(move |request| replies[request.number].clone());
        let run = script.on(&server, path.throng("-n3 -c1")).arg(&file).json();
        run.exits(0).has(&[("requests.completed", 3), ("requests.ok", 2)]).says(
            "404\tb\t\t9000\t299\t0\tfalse\n\
             200\tnil\tnil\t0\tnil\t300000\ttrue\n\
             204\tnil\tnil\t0\tnil\t0\tfalse\n",
        );
    });
}

#[test]
fn delay_comes_before_every_request() {
    let script = Script::new("function delay() return 300.9 end");
    on_both_drivers(|path| {
        let server = hello();
        let run = script.on(&server, path.throng("-n3 -c1")).json();
        run.all_ok(3).within("elapsed_s", 0.9..);
    });
}

#[test]
fn concatenated_requests_are_pipelined_and_counted_one_by_one() {
    let script = Script::new(
        "local depth = 4
        function request()
          depth = depth - 1
          return wrk.format(nil, '/a') .. wrk.format('POST', '/b', nil, 'x'):rep(math.max(depth, 1))
        end",
    );
    on_both_drivers(|path| {
        // The first answer waits for the second request.
        let server = Server::start(|request| match request.number {
            0 => Response::nothing(),
            1 => Response::ok().followed_by(&Response::ok()),
            _ => Response::ok(),
        });
        let run = script.on(&server, path.throng("-n6 -c1")).json();
        let seen = server.seen();
        run.all_ok(6).has(&seen.bytes()).has(&[("histograms.latency_ns.count", 6)]);
        assert_eq!(paths(&seen), ["/a", "/b", "/b", "/a", "/b", "/a"]);
    });
}

#[test]
fn values_pass_between_threads_as_copies() {
    let script = Script::new(
        r"given = 'default'
        local threads = {}
        function setup(thread)
          threads[#threads + 1] = thread
          thread:set('given', { #threads, deep = { text = 'a\0b', no = false, half = 0.5 } })
          assert(thread.unknown == 'unknown' and wrk.thread == nil)
        end
        function init()
          assert(given.deep.text == 'a\0b' and given.deep.no == false and given.deep.half == 0.5)
          answers = { count = 0 }
        end
        function response() answers.count = answers.count + 1 end
        function done()
          local count = 0
          for index, thread in ipairs(threads) do
            assert(thread:get('given')[1] == index and thread:get('missing') == nil)
            count = count + thread:get('answers').count
          end
          print(given, #threads, count)
        end",
    );
    script.on(&hello(), throng("-n50 -t3 -c3")).run().exits(0).prints("default\t3\t50\n");
}

#[test]
fn a_thread_connects_to_the_address_that_setup_gave_it() {
    on_both_drivers(|path| {
        let (named, other, closed) = (hello(), hello(), Port::reserve());
        let script = Script::new(&format!(
            "function setup(thread)
              assert(tostring(thread.addr) == '{}' and #wrk.addrs == 1)
              assert(wrk.connect(wrk.addrs[1]))
              assert(not wrk.connect(wrk.lookup('127.0.0.1', '{}')[1]))
              thread.addr = wrk.lookup('127.0.0.1', {})[1]
            end
            function init() print(wrk.thread.addr) end",
            named.address(),
            closed.address().port(),
            other.address().port()
        ));
        let run = script.on(&named, path.throng("-n8 -c2")).json();
        run.all_ok(8).says(&other.address().to_string());
        assert_eq!([named.seen().requests.len(), other.seen().requests.len()], [0, 8]);
    });
}

#[test]
fn done_gets_the_figures_of_the_result() {
    let script = Script::new(
        "function done(summary, latency, requests)
          local errors, samples = summary.errors, 0
          for index = 1, #latency do samples = samples + select(2, latency(index)) end
          assert(latency(1) >= latency.min and latency:percentile(100) == latency.max)
          assert(requests.total == 'total' and requests.max >= requests.mean)
          print('done', summary.requests, summary.bytes, errors.status, errors.connect,
            errors.read, errors.write, errors.timeout, samples, summary.duration / 1000,
            latency.min, latency.mean, latency.stdev, latency:percentile(90), latency.max)
        end",
    );
    let server = Server::start(|request| match request.number {
        0..3 => Response::status(500),
        3..5 => Response::raw("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n").then_close(),
        number => Response::ok().after(ms(number as u64)),
    });
    let run = script.on(&server, throng("-n20 -c1")).json();
    let line = run.exits(0).stderr.lines().find_map(|line| line.strip_prefix("done\t")).unwrap();
    let printed: Vec<f64> = line.split('\t').map(|word| word.parse().unwrap()).collect();
    assert_eq!(printed[..8], [18.0, run.figure("bytes.read"), 3.0, 0.0, 2.0, 0.0, 0.0, 18.0]);
    let times = ["min", "mean", "stdev", "p90", "max"].map(|name| format!("latency_ms.{name}"));
    for (path, thousandths) in ["elapsed_s".into()].iter().chain(&times).zip(&printed[8..]) {
        run.within(path, (thousandths - 1.0) / 1000.0..(thousandths + 1.0) / 1000.0);
    }
}

#[test]
fn under_a_rate_statistics_and_delay_are_wrk2s() {
    let script = Script::new(
        "function delay() error('not called') end
        function done(_, latency) print('done', #latency, latency[#latency] == latency.max) end",
    );
    script.on(&hello(), throng("-n30 -R500")).run().exits(0).prints("done\t30\ttrue\n");
}

#[test]
fn a_script_has_luajits_libraries_and_the_current_folder() {
    let script = Script::new(
        "#!/usr/bin/env wrk
        local ffi = require 'ffi'
        ffi.cdef 'int abs(int)'
        assert(ffi.C.abs(-2) == bit.band(6, 3) and unpack { jit.version } and debug.traceback)
        function done()
          io.open('out.txt', 'w'):write(require 'helper', os.getenv('WORD'), ('%d'):format(1.5))
          io.stderr:write('to stderr')
          os.exit(7)
        end",
    );
    script.0.write("helper.lua", "return 'module '");
    let server = hello();
    let command = script.on(&server, throng("-n1")).env("WORD", "variable ");
    let run = command.under(&["sh", "-c", "cd \"$0\" && exec \"$@\"", &script.0.path("")]).run();
    run.exits(7).prints("Transfer/sec").says("to stderr");
    assert_eq!(script.0.read("out.txt"), "module variable 1");
}

#[test]
fn response_is_called_for_the_requests_that_the_report_counts() {
    let (server, folder) = (Server::always(Response::ok().after(ms(30))), Folder::new());
    let script = "seen = 0\nfunction setup(thread) worker = thread end\n\
        function response() seen = seen + 1 end\n\
        function done(summary) print('surplus', worker:get('seen') - summary.requests) end";
    let command = throng("-t1 -c8 -d 1s -s").arg(folder.write("count.lua", script));
    command.arg(server.url()).run().exits(0).prints("surplus\t0\n");
}

/// The bytes that `wrk.format(arguments)` gives, with `|` for each line end.
fn formatted(arguments: &str) -> String {
    let script = Script::new(&format!(
        "local nested = setmetatable({{}}, {{ __tostring = function() return #wrk.format('PUT') > 0 and 'n' end }})
        wrk.headers.Host = 'h'
        function done() io.stderr:write((wrk.format({arguments}):gsub('\\r\\n', '|'))) end"
    ));
    script.on(&hello(), throng("-n1")).run().exits(0).stderr.clone()
}

#[test]
fn a_chunked_request_has_no_length() {
    for (body, sent) in
        [(r"'2\r\nab\r\n0\r\n\r\n'", "2|ab|0||"), ("'ab'", "2|ab|0||"), ("''", "0||")]
    {
        assert_eq!(
            formatted(&format!("'PUT', '/', {{ ['transfer-Encoding'] = 'chunked' }}, {body}")),
            format!("PUT / HTTP/1.1|Host: h|transfer-Encoding: chunked||{sent}")
        );
    }
}

#[test]
fn a_headers_value_may_itself_format_a_request() {
    assert_eq!(formatted("nil, '/a', { A = nested }"), "GET /a HTTP/1.1|Host: h|A: n||");
    assert_eq!(formatted("nil, nested"), "GET n HTTP/1.1|Host: h||");
}

#[test]
fn threads_spread_over_the_addresses_that_take_connections() {
    let script = Script::new(
        "local count = 0
        function setup(thread)
          count = count + 1
          thread.addr = wrk.addrs[count % #wrk.addrs + 1]
          print(#wrk.addrs, thread.addr)
        end",
    );
    let server = hello();
    let url = format!("http://localhost:{}/", server.address().port());
    let run = throng("-t2 -c2 -n8 -s").args([script.path(), url]).json();
    run.all_ok(8).says(&format!("1\t{0}\n1\t{0}\n", server.address()));
}

#[test]
fn the_url_is_a_global_as_in_deathstarbenchs_wrk2() {
    let server = hello();
    let read = Script::new("function request() return wrk.format(nil, url .. 'a') end");
    read.on(&server, throng("-n1 -R100 -D exp")).json().all_ok(1);
    Script::new("url = url or '/b'; wrk.path = url").on(&server, throng("-n1")).json().all_ok(1);
    assert_eq!(paths(&server.seen()), [&(server.url() + "a"), "/b"]);
}

#[test]
fn a_global_that_is_no_function_is_not_called() {
    let script = Script::new("setup, init, request, delay, response, done = 1, 2, 'x', 4, 5, 6");
    script.on(&hello(), throng("-n2")).json().all_ok(2);
}
