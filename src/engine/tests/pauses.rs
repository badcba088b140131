//! The pauses that a scenario or a script asks for.

use std::path::PathBuf;

use super::*;
use crate::plan::Source;

/// `place` puts the path of a file with `text` into the plan.
fn with_file(
    mut plan: Plan,
    text: &str,
    place: fn(&mut Source) -> &mut Option<PathBuf>,
) -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    *place(&mut plan.source) = Some(file.path().into());
    simulate(plan.load().unwrap(), |_| ok_after(10))
}

#[test]
fn a_pause_spaces_requests_and_is_not_latency() {
    let plan = Plan { requests: Some(3), ..plan(1, 0) };
    for run in [
        with_file(plan.clone(), "[[step]]\npath = '/'\nthink = '600ms'", |it| &mut it.scenario),
        with_file(plan, "function delay() return 600 end", |it| &mut it.script),
    ] {
        let gaps = run.arrivals.windows(2).map(|pair| pair[1].at - pair[0].at);
        assert_eq!((Vec::from_iter(gaps), run.latency_ms.max), (vec![ms(610); 2], Some(10.0)));
    }
}

#[test]
fn a_count_does_not_wait_for_users_who_are_thinking() {
    for plan in [plan(2, 0), paced("100", 2, 0)] {
        let plan = Plan { requests: Some(2), ..plan };
        let run = with_file(plan, "[[step]]\npath = '/'\nthink = '20s'", |it| &mut it.scenario);
        assert_eq!(run.counts(), [2, 2, 0, 0, 0]);
        assert!(run.took <= run.arrivals[1].at + ms(200), "{:?}", run.took);
    }
}
