//! A study makes many runs in one process. This has a binary of its own, since it measures that
//! process, and its server is another one.
#![cfg(target_os = "linux")]

mod support;

use support::{Footprint, ms, throng};
use throng::Plan;
use throng::plan::{Client, IoDriver};

#[test]
fn two_hundred_runs_leave_nothing_behind() {
    let server = throng("demo --serve").spawn();
    let url = server.first_line();
    let run = |round: usize| {
        let mut plan = Plan::new(&url).unwrap();
        plan.io = [None, Some(IoDriver::Portable)][round % 2];
        plan.client = [Client::Tuned, Client::Hyper][round / 2 % 2];
        match round % 5 {
            // These end with requests in flight.
            0 => plan.duration = Some(ms(10)),
            1 => (plan.requests, plan.request.no_keepalive) = (Some(30), true),
            _ => plan.requests = Some(30),
        }
        let requests = throng::run(&plan).unwrap().requests;
        assert_eq!(requests.failed, 0);
        assert!(plan.requests.is_none_or(|count| count == requests.ok));
    };

    let twenty_more = || {
        (0..20).for_each(run);
        Footprint::of(std::process::id())
    };
    let footprints: Vec<_> = std::iter::repeat_with(twenty_more).take(11).collect();
    let (before, after) = (footprints[0], footprints[10]);
    assert_eq!(after.files, before.files);
    // A thread that has been joined may be listed for a moment longer.
    assert!(after.threads <= before.threads + 2, "{footprints:?}");
    // The allocator takes a few steps of one ring's buffers before it settles. A leak shows in
    // every batch.
    let grew = |pair: &&[Footprint]| pair[1].resident_kib > pair[0].resident_kib + 256;
    assert!(footprints.windows(2).filter(grew).count() <= 6, "{footprints:?}");
    assert!(after.resident_kib < before.resident_kib + (32 << 10), "{footprints:?}");
}
