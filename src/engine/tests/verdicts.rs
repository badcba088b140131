//! A gate passes only if the load was sent, the server was there, and the figures show it.

use super::*;

fn gated(
    plan: Plan,
    requirements: &[&str],
    behave: impl FnMut(Arrival) -> Then + 'static,
) -> Outcome {
    let requirements = requirements.iter().map(|text| text.parse().unwrap()).collect();
    simulate(Plan { requirements, ..plan }, behave)
}

fn both_loops() -> [Plan; 2] {
    [plan(10, 10_000), paced("200", 50, 10_000)]
}

#[test]
fn an_outage_fails_every_requirement() {
    for end in [Then::Hang, Then::Die, Then::Reply(UNAVAILABLE, ms(20))] {
        for plan in both_loops() {
            let run = gated(plan, &["p50<20s", "errors<100%"], move |request| {
                if request.at < ms(2000) { ok_after(20) } else { end }
            });
            assert!(run.warned(WarningCode::Outage), "{:?}", run.stalls);
            assert!(
                (7800.0..=8000.0).contains(&run.stalls.longest_outage_ms.unwrap()),
                "{:?}",
                run.stalls
            );
            assert!(
                run.requirements.iter().all(|check| !check.passed && check.voided_by.is_some())
            );
        }
    }
}

#[test]
fn an_outage_in_the_middle_shows_after_the_server_has_come_back() {
    let run = gated(plan(10, 10_000), &["p99<50ms"], |request| match request.at.as_millis() {
        3000..4500 => Then::Reply(OK, ms(4500) - request.at),
        _ => ok_after(10),
    });
    assert!(run.warned(WarningCode::Outage) && !run.passed());
}

#[test]
fn a_crash_near_the_end_is_an_outage() {
    let run = gated(plan(1, 30_000), &["p99<50ms"], |request| match request.at < ms(28_000) {
        true => ok_after(5),
        false => Then::Die,
    });
    assert!(run.requests.error_share() < Some(0.01));
    assert!(run.warned(WarningCode::Outage) && !run.passed());
}

#[test]
fn connections_that_hang_after_a_reply_fail_the_gate() {
    // One connection keeps a quick server from an outage, and a slow one needs none.
    for (time_ms, spared) in [(5, 1), (1000, 0)] {
        let run = gated(plan(10, 10_000), &["p50<2s"], move |request| {
            let hangs = request.at >= ms(2000) && request.connection >= spared;
            if hangs { Then::Hang } else { ok_after(time_ms) }
        });
        assert!(run.warned(WarningCode::UnservedConnections), "{:?}", run.warnings);
        assert!(run.requirements.iter().all(|check| check.voided_by.is_some()));
    }
}

#[test]
fn a_slow_steady_server_passes() {
    for plan in [plan(1, 10_000), plan(10, 10_000), paced("5", 10, 10_000), paced("0.3", 2, 10_000)]
    {
        let run = gated(plan, &["p99<1.3s"], |_| ok_after(1200));
        assert!(run.passed() && !run.warned(WarningCode::Outage), "{:?}", run.warnings);
    }
}

#[test]
fn a_slow_step_is_no_outage_unless_it_hangs() {
    let folder = tempfile::tempdir().unwrap();
    let mut plan = plan(1, 10_000);
    let file = plan.source.scenario.insert(folder.path().join("steps.toml"));
    std::fs::write(file, "step = [{ path = '/a' }, { path = '/b' }, { path = '/export' }]")
        .unwrap();
    let plan = plan.load().unwrap();
    for (answered, passes) in [(usize::MAX, true), (2, false), (8, false)] {
        let run = gated(plan.clone(), &["errors<1%"], move |request| match request.number {
            number if number >= answered => Then::Hang,
            number => ok_after(if number % 3 == 2 { 1500 } else { 10 }),
        });
        assert_eq!((run.passed(), run.warned(WarningCode::Outage)), (passes, !passes));
    }
}

#[test]
fn a_brief_pause_is_not_blamed_for_too_few_connections() {
    let run = simulate(paced("100", 2, 5000), |request| match request.number {
        10 => Then::StopGenerator(ms(300)),
        _ => ok_after(100),
    });
    assert!(run.warned(WarningCode::GeneratorPaused));
    assert!(run.warnings.iter().any(|it| it.message.contains("raise -c")), "{:?}", run.warnings);
}

#[test]
fn a_short_pause_of_the_server_passes() {
    for plan in both_loops() {
        let run = gated(plan, &["p90<50ms"], |request| match request.at.as_millis() {
            5000..5300 => Then::Reply(OK, ms(5300) - request.at),
            _ => ok_after(10),
        });
        assert!(run.passed(), "{:?}", run.warnings);
    }
}

#[test]
fn one_failure_at_a_low_rate_is_no_outage() {
    let run = simulate(paced("0.2", 1, 20_000), |request| match request.number {
        1 => Then::Close,
        _ => ok_after(150),
    });
    assert_eq!(run.stalls.longest_outage_ms, Some(200.0));
}

#[test]
fn one_idle_or_hung_thread_is_no_outage() {
    let run =
        simulate(
            plan(2, 5000),
            |request| if request.connection == 0 { Then::Hang } else { ok_after(10) },
        );
    assert_eq!(run.stalls.longest_outage_ms, Some(0.0));
}

#[test]
fn quick_error_pages_fail_the_implied_limit_and_do_not_shorten_the_usual_time() {
    let behave = |request: Arrival| match request.connection {
        0 => ok_after(1200),
        _ => Then::Reply(UNAVAILABLE, ms(5)),
    };
    let run = gated(plan(2, 5000), &["p99<50ms"], behave);
    let verdicts =
        run.requirements.iter().map(|it| (it.requirement.as_str(), it.implied, it.passed));
    assert_eq!(Vec::from_iter(verdicts), [("p99<50ms", false, true), ("errors<1%", true, false)]);
    assert_eq!(run.stalls.median_ok_ms, Some(1200.0));
    assert!(gated(plan(2, 5000), &["p99<50ms", "errors<100%"], behave).passed());
}

#[test]
fn a_load_that_was_not_sent_does_not_pass() {
    let run = gated(paced("100", 2, 5000), &["errors<1%"], |_| ok_after(25));
    assert_eq!(run.requirements[0].voided_by.as_deref(), Some("the rate was missed"));
}

#[test]
fn a_stopped_generator_is_not_blamed_on_the_server() {
    for plan in both_loops() {
        let run = simulate(plan, |request| match request.number {
            500 => Then::StopGenerator(ms(3000)),
            _ => ok_after(5),
        });
        assert!(run.warned(WarningCode::GeneratorPaused) && !run.warned(WarningCode::Outage));
        assert!(run.generator.workers.iter().all(|load| (2.9..=3.0).contains(&load.paused_s)));
    }
}
