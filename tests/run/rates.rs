//! `-R`, ramps, Poisson arrivals and `--warmup`.

use crate::support::*;

/// When each request arrived, in milliseconds since the first.
fn arrivals(server: &Server) -> Vec<f64> {
    server.seen().requests.iter().map(|request| request.at.as_secs_f64() * 1000.0).collect()
}

/// A busy machine delays some requests, and leaves the median alone.
fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn gaps(times: &[f64]) -> impl Iterator<Item = f64> {
    times.windows(2).map(|pair| pair[1] - pair[0])
}

#[test]
fn a_low_rate_has_no_bursts_whatever_the_threads() {
    on_every_path(|path| {
        for threads in ["-t1", "-t4"] {
            let server = Server::always(Response::ok());
            path.throng("-R 5 -c 10 -n 8").args([threads, &server.url()]).json().all_ok(8);
            let times = arrivals(&server);
            let even = gaps(&times).filter(|gap| (100.0..300.0).contains(gap)).count();
            assert!(even >= 5, "{times:?}");
        }
    });
}

#[test]
fn the_server_sees_the_rate_that_is_reported() {
    on_every_path(|path| {
        let server = Server::always(Response::ok());
        let run = path.throng("-R 200 -d 5s -c 50").arg(server.url()).json();
        run.exits(0).within("requests.started", 980.0..=1000.0).within("ok_per_sec", 190.0..=200.0);
        run.has(&[("requests.started", server.seen().requests.len() as u64)]);
        run.has(&[("requests.unsent", 1000 - run.count("requests.started"))]);
        // A pacer that spins would use all five seconds.
        run.within("generator.cpu_s", ..1.5);
    });
}

#[test]
fn a_rate_may_be_a_fraction() {
    let server = Server::always(Response::ok());
    throng("-R 2.5 -d 1.15s").arg(server.url()).json().all_ok(3).is("plan.rate", 2.5);
}

#[test]
fn a_freeze_shows_in_the_latency_and_not_in_the_service_time() {
    on_every_path(|path| {
        let server = Server::start(|request| {
            let frozen = (ms(1000)..ms(2000)).contains(&request.at);
            Response::ok().after(if frozen { ms(2000) - request.at } else { ms(0) })
        });
        let run = path.throng("-R 100 -d 4s -c 4").arg(server.url()).json();
        run.within("latency_ms.p90", 500.0..).within("service_ms.p90", ..250.0);
        run.within("requests.ok", 380.0..=400.0).within("service_ms.max", 800.0..);
    });
}

#[test]
fn a_missed_rate_ends_on_time_and_names_the_connections_needed() {
    on_every_path(|path| {
        let server = Server::always(Response::ok().after(ms(200)));
        let run = path.throng("-R 100 -c 2 -d 1s").arg(server.url()).json();
        run.warns("rate_missed").within("elapsed_s", 1.0..1.1).within("requests.started", ..=10.0);
        run.has(&[("requests.unsent", 100 - run.count("requests.started"))]);
        let advice = regex::Regex::new(r"-c (\d+)").unwrap().captures(&run.stderr).unwrap();
        assert!((20..=60).contains(&advice[1].parse().unwrap()), "{run}");
    });
}

#[test]
fn waiting_for_a_slot_is_not_latency() {
    on_every_path(|path| {
        let server = Server::always(Response::ok().after(ms(10)));
        let run = path.throng("-R 4 -c 4 -n 7").arg(server.url()).json();
        run.all_ok(7).within("latency_ms.p50", 9.9..125.0);
        assert!(run.warnings().is_empty(), "{run}");
    });
}

#[test]
fn a_due_request_goes_to_any_free_connection() {
    on_every_path(|path| {
        let server = Server::start(|request| match request.number {
            0 => Response::nothing().then_hang(),
            _ => Response::ok(),
        });
        let run = path.throng("-R 20 -c 4 -n 20 -T 1.5s").arg(server.url()).json();
        run.has(&[("requests.ok", 19), ("errors.timeout", 1)]).within("latency_ms.p90", ..400.0);
    });
}

#[test]
fn a_server_that_closes_idle_connections_causes_no_error() {
    on_every_path(|path| {
        let options = ServerOptions { idle_timeout: Some(ms(100)), ..Default::default() };
        let server = options.start(|_| Response::ok());
        let run = path.throng("-R 3 -c 2 -n 4").arg(server.url()).json();
        run.all_ok(4).within("connections.opened", 3.0..);
        assert_eq!(server.seen().requests.len(), 4);
    });
}

#[test]
fn the_warmup_is_absent_from_every_figure() {
    const REPLY: &str = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
    on_every_path(|path| {
        for load in ["-n 20", "-n 20 -R 40"] {
            // The second of these is still in flight when the warm-up ends.
            let server = Server::start(|request| match request.number {
                0 => Response::new(503, &[], noise(50_000)).after(ms(20)),
                1 => Response::new(503, &[], noise(50_000)).after(ms(900)),
                _ => Response::raw(REPLY).after(ms(5)),
            });
            let run = path.throng(load).args(["--warmup=600ms", "-c2", &server.url()]).json();
            let seen = server.seen();
            run.all_ok(20).has(&[
                ("status.200", 20),
                ("bytes.read", 20 * REPLY.len() as u64),
                ("bytes.written", 20 * seen.requests[0].head.len() as u64),
            ]);
            run.within("service_ms.max", ..800.0);
            assert!(seen.requests.len() > 22 && seen.connections == 2, "{run}");
        }
    });
}

#[test]
fn a_ramp_sends_the_area_under_its_line() {
    on_both_drivers(|path| {
        let server = Server::always(Response::ok());
        let run = path.throng("-R 20..180 -d 2s").arg(server.url()).json();
        run.has(&[("requests.unsent", 200 - run.count("requests.started"))]);
        run.within("intervals.0.completed", 40.0..=61.0).within("intervals.1.completed", 110.0..);
    });
}

#[test]
fn a_seed_repeats_poisson_arrivals() {
    let times = |flags: &str| {
        let server = Server::always(Response::ok());
        let run = throng("-R 20 -n 30 --dist exp").args(flags.split(' ')).arg(server.url()).json();
        run.all_ok(30).is("plan.seed", flags[7..8].parse::<u64>().unwrap());
        arrivals(&server)
    };
    let [first, again, other] = std::thread::scope(|scope| {
        ["--seed 1 -t1", "--seed 1 -t3", "--seed 2 -t1"]
            .map(|flags| scope.spawn(move || times(flags)))
            .map(|thread| thread.join().unwrap())
    });
    let distance = |to: &[f64]| median(gaps(&first).zip(gaps(to)).map(|(a, b)| (a - b).abs()));
    assert!(distance(&again) < distance(&other) / 2.0, "{first:?}\n{again:?}\n{other:?}");
}

#[test]
fn a_rate_counts_each_pipelined_request() {
    on_both_drivers(|path| {
        let server = Server::always(Response::ok());
        let run = path.throng("-R 100 --pipeline 5 -n 50").arg(server.url()).json();
        run.all_ok(50).within("elapsed_s", 0.44..2.0);
    });
}
