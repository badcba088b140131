//! A long run against a server that resets, stalls and restarts.

use std::time::{Duration, Instant};

use crate::support::*;

const CONNECTIONS: u64 = 20;
const RESTART_EVERY: Duration = Duration::from_secs(4);

fn misbehave(request: &Request) -> Response {
    match request.number % 100 {
        0 | 50 => Response::nothing().then_reset(),
        10 => Response::nothing().then_hang(),
        20 => Response::raw("HTTP/1.1 200 OK\r\nContent-Length: 90000\r\n\r\nshort").then_close(),
        30 => Response::new(200, &["Connection: close"], "bye").then_close(),
        40 => Response::new(200, &[], [0; 200_000]),
        60 => Response::ok().after(ms(100)),
        _ => Response::ok(),
    }
}

#[test]
#[ignore = "takes SOAK_SECONDS, or ten minutes"]
fn counts_match_and_memory_and_files_stay_flat() {
    let seconds = std::env::var("SOAK_SECONDS").map_or(600, |text| text.parse().unwrap());
    assert!(seconds >= 20, "a trend needs 20 seconds or more");
    on_every_path(|path| {
        let mut server = Server::start(misbehave);
        let flags = format!("-R 200 -c {CONNECTIONS} -T 2s -d {seconds} --json");
        let running = path.throng(&flags).arg(server.url()).spawn();
        let (end, mut footprints) = (Instant::now() + Duration::from_secs(seconds), Vec::new());
        while Instant::now() + RESTART_EVERY + ms(1000) < end {
            std::thread::sleep(RESTART_EVERY);
            footprints.push(Footprint::of(running.pid()));
            server.stop();
            std::thread::sleep(ms(200));
            server.listen();
        }
        let (run, received) = (running.wait(), server.seen().requests.len() as u64);

        let among = |kinds: &[u64]| (0..received).filter(|n| kinds.contains(&(n % 100))).count();
        let answered = received - among(&[0, 10, 20, 50]) as u64;
        // A restart, or the end, can catch one request on each connection half-way.
        let caught = (footprints.len() as u64 + 1) * CONNECTIONS;
        let up_to = |most: u64| most.saturating_sub(caught) as f64..=most as f64;
        run.exits(0).within("requests.ok", up_to(answered));
        run.has(&[("status.200", run.count("requests.completed"))]);
        let sent = run.count("requests.started") - run.count("errors.connect");
        assert!(up_to(sent).contains(&(received as f64)), "{received} received\n{run}");
        run.within("errors.connect", 1.0..).within("errors.timeout", 1.0..);
        run.within("errors.causes.reset", 1.0..).within("errors.causes.cut_short", 1.0..);

        let (early, last) = (footprints[footprints.len() / 4], footprints[footprints.len() - 1]);
        println!("{path:?}: {sent} sent, {received} received; {early:?} to {last:?}");
        assert!(last.files <= early.files + CONNECTIONS as usize, "{footprints:?}");
        assert!(last.resident_kib <= early.resident_kib + 4096, "{footprints:?}");
    });
}
