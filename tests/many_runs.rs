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

    // The allocator settles first.
    (0..40).for_each(run);
    let before = Footprint::of(std::process::id());
    (0..200).for_each(run);
    let after = Footprint::of(std::process::id());
    assert_eq!(after.files, before.files);
    // A thread that has been joined may be listed for a moment longer.
    assert!(after.threads <= before.threads + 2, "{before:?} {after:?}");
    assert!(after.resident_kib < before.resident_kib + (12 << 10), "{before:?} {after:?}");
}
