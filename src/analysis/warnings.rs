//! Reasons to doubt one run's figures. Each says what was seen and what to do.

use super::contention;
use crate::metrics::{Cause, ErrorKind, Rejection};
use crate::results::{RunResult, Warning, WarningCode};

const SHORTEST_BREAK_S: f64 = 1.0;

type Rule = fn(&RunResult) -> Option<String>;

const RULES: &[(WarningCode, Rule)] = &[
    (WarningCode::ClientLimit, client_limit),
    (WarningCode::GeneratorPaused, generator_paused),
    (WarningCode::Outage, outage),
    (WarningCode::ErrorResponses, error_responses),
    (WarningCode::FailedRequests, failed_requests),
    (WarningCode::StalledRequests, stalled_requests),
    (WarningCode::UnservedConnections, unserved_connections),
    (WarningCode::UnservedConnections, hung_connections),
    (WarningCode::RateMissed, rate_missed),
    (WarningCode::StreamLimit, stream_limit),
];

/// The warnings that a run's figures give.
pub fn warnings(run: &RunResult) -> Vec<Warning> {
    let ruled = RULES.iter().filter_map(|(code, rule)| Some(Warning::new(*code, rule(run)?)));
    contention::warnings(&[run]).into_iter().chain(ruled).collect()
}

/// The count of failures with the chosen causes, and the most common of those.
fn failures(run: &RunResult, chosen: impl Fn(Cause) -> bool) -> Option<(u64, Cause)> {
    let causes = || run.errors.causes.iter().filter(|(cause, _)| chosen(**cause));
    Some((causes().map(|(_, count)| count).sum(), *causes().max_by_key(|(_, count)| **count)?.0))
}

fn client_limit(run: &RunResult) -> Option<String> {
    let (count, cause) = failures(run, Cause::is_client_limit)?;
    let (resource, fix) = match cause {
        Cause::OutOfPorts => {
            ("source ports", "use keep-alive, lower -c, or add source addresses with --bind")
        }
        Cause::OutOfFiles => ("open files", "raise the limit (ulimit -n) or lower -c"),
        _ => ("socket memory", "lower -c"),
    };
    Some(format!(
        "{count} requests failed because this machine ran out of {resource}, not because of the server; {fix}"
    ))
}

fn generator_paused(run: &RunResult) -> Option<String> {
    /// Less than this moves no figure by more than a busy machine does.
    const LEAST_S: f64 = 0.1;
    /// A pause of this share of the run moves the rate and the 99th percentile.
    const SHARE_OF_RUN: f64 = 0.01;
    let slowest_s = run.latency_ms.max.unwrap_or(0.0) / 1000.0;
    let load = (run.generator.workers.iter())
        .filter(|load| {
            load.paused_s >= LEAST_S.max(SHARE_OF_RUN * run.elapsed_s)
                || load.longest_pause_s >= LEAST_S.max(slowest_s / 2.0)
        })
        .max_by(|a, b| a.paused_s.total_cmp(&b.paused_s))?;
    let fix = match run.plan.script {
        Some(_) => "keep the script's functions from blocking, and do not stop throng",
        None => "repeat the run where throng is not stopped or starved",
    };
    Some(format!(
        "throng itself was paused for {:.1}s, at most {:.3}s at once; that time is in the figures \
         and is not the server's, so {fix}",
        load.paused_s, load.longest_pause_s
    ))
}

/// A break in the service is tolerated for this long, however quick the server is.
pub fn tolerated_break_s(run: &RunResult) -> f64 {
    const SHARE_OF_RUN: f64 = 0.1;
    (SHARE_OF_RUN * run.elapsed_s).clamp(SHORTEST_BREAK_S, 10.0)
}

/// Whether the server refused connections, and answered nothing in the last second with an outcome.
fn is_gone(run: &RunResult) -> bool {
    let last = run.intervals.iter().rfind(|second| second.completed + second.failed > 0);
    last.is_some_and(|second| second.completed == 0)
        && run.errors.causes.contains_key(&Cause::Refused)
}

fn outage(run: &RunResult) -> Option<String> {
    /// A slow, steady server may go this many of its response times without a reply.
    const RESPONSE_TIMES: f64 = 10.0;
    /// Users start together, so all may wait in a scenario's slow step, such as the sign-in.
    const STEP_TIMES: f64 = 2.0;
    // Requests that this machine could not send say nothing of the server.
    if failures(run, Cause::is_client_limit).is_some_and(|(own, _)| own > run.requests.errors() / 2)
    {
        return None;
    }
    let length_s = run.stalls.longest_outage_ms? / 1000.0;
    let slowest_step_ms = (run.steps.values())
        .filter(|step| 2 * step.requests.ok >= step.requests.started)
        .filter_map(|step| step.latency_ms.p50)
        .fold(0.0, f64::max);
    let tolerated_s = tolerated_break_s(run)
        .max(RESPONSE_TIMES * run.stalls.median_ok_ms.unwrap_or(0.0) / 1000.0)
        .max(STEP_TIMES * slowest_step_ms / 1000.0);
    // A crash near the end is short only because the run ended.
    (length_s > if is_gone(run) { SHORTEST_BREAK_S } else { tolerated_s }).then(|| {
        format!(
            "for {length_s:.1}s of the {:.1}s, requests were waiting or failing and none was ok, \
             which the percentiles can hide; see the server's log",
            run.elapsed_s
        )
    })
}

fn error_responses(run: &RunResult) -> Option<String> {
    let (count, completed) = (run.requests.not_ok(), run.requests.completed);
    let (reason, _) = run.not_ok.iter().max_by_key(|(_, count)| **count)?;
    let error_statuses = run.status.iter().filter(|(status, _)| **status >= 400);
    let mostly = match error_statuses.max_by_key(|(_, count)| **count) {
        Some((status, _)) if *reason == Rejection::Status => format!(" status {status}"),
        _ => format!(": {}", reason.describe()),
    };
    Some(format!(
        "{count} of {completed} responses were errors, most often{mostly}; only the rest count as ok, \
         so see why in a run with --samples FILE, or in the server's log"
    ))
}

fn failed_requests(run: &RunResult) -> Option<String> {
    let (count, cause) =
        failures(run, |cause| !cause.is_client_limit() && cause.kind() != ErrorKind::Timeout)?;
    Some(format!(
        "{count} of {} requests got no whole response, most often: {}; see --details, --samples FILE and the server's log",
        run.requests.started,
        cause.describe()
    ))
}

fn stalled_requests(run: &RunResult) -> Option<String> {
    /// How much longer than every completed request an unfinished one must have waited.
    const FAR_LONGER: f64 = 2.0;
    const A_SECOND_MS: f64 = 1000.0;
    // A run with metrics is a k6 script's, where each request can have its own timeout.
    if run.errors.timeout > 0 && !run.metrics.is_empty() {
        return Some(format!(
            "{} requests timed out, and enter the latency at their age; give them a longer timeout parameter, or lower the load",
            run.errors.timeout
        ));
    }
    if run.errors.timeout > 0 {
        return Some(format!(
            "{} requests timed out after {}s, and enter the latency at that age; raise -T to wait longer, or lower the load",
            run.errors.timeout, run.plan.timeout_s
        ));
    }
    let usual = (FAR_LONGER * run.stalls.slowest_completed_ms.unwrap_or(0.0)).max(A_SECOND_MS);
    if let Some(held) = run.stalls.longest_held_ms.filter(|held| *held >= usual) {
        return Some(format!(
            "a connection lost {:.1}s of the run to an upload that the server answered and stopped \
             reading; lower -T to give such requests up sooner",
            held / 1000.0
        ));
    }
    let oldest = run.stalls.oldest_unfinished_ms.filter(|oldest| *oldest >= usual)?;
    Some(format!(
        "requests were still waiting at the end, the oldest for {:.1}s, and enter the latency at their age; \
         lengthen -d to see them end, or lower the load",
        oldest / 1000.0
    ))
}

fn unserved_connections(run: &RunResult) -> Option<String> {
    let connections = run.connections;
    let silent = run.addresses.iter().filter(|(_, part)| part.requests.completed == 0);
    let silent = Vec::from_iter(silent.map(|(address, _)| address.to_string()));
    let fix = match silent.len() {
        count if count == 0 || count == run.addresses.len() => {
            "raise the server's limit on workers or connections, or lower -c".into()
        }
        _ => format!(
            "{} answered nothing: check that, or name only the other addresses with --connect-to",
            silent.join(" and ")
        ),
    };
    (connections.starved > 0).then(|| {
        format!(
            "{} of {} connections waited in vain for a first response, and the figures describe the {} that got one; {fix}",
            connections.starved, connections.requested, connections.served
        )
    })
}

/// A connection that hangs adds one sample and no error. That is no outage while another one is
/// served, or where the server is slow.
fn hung_connections(run: &RunResult) -> Option<String> {
    let (stalls, hung) = (&run.stalls, run.stalls.unanswered);
    let most = run.connections.requested * run.in_flight_per_connection();
    // The wait goes on for a second after the run's end.
    let waited_s = stalls.oldest_unfinished_ms? / 1000.0 - 1.0;
    let usual_s = tolerated_break_s(run).max(2.0 * stalls.slowest_completed_ms? / 1000.0);
    let is_reported = run.connections.starved > 0 || outage(run).is_some();
    (2 * hung > most && waited_s > usual_s && !is_reported).then(|| {
        format!(
            "{hung} of the {most} requests that can be in flight hung, for up to {waited_s:.1}s of the \
             run, so the figures describe a lighter load; see the server's log"
        )
    })
}

fn rate_missed(run: &RunResult) -> Option<String> {
    const TOLERATED: f64 = 0.01;
    const HEADROOM: f64 = 1.25;
    let (plan, unsent) = (&run.plan, run.requests.unsent);
    let peak = plan.rate?.max(plan.rate_end.unwrap_or(0.0));
    let due = run.requests.started + unsent;
    // With -n nothing need stay unsent: the run may take longer than its schedule.
    let overrun =
        run.scheduled_s.filter(|scheduled| run.elapsed_s > 0.1 + 1.05 * scheduled + slowest_s(run));
    // A few that fall due in the last moment find no time to leave.
    if overrun.is_none() && unsent as f64 <= (TOLERATED * due as f64).max(1.0) {
        return None;
    }
    let per_connection = run.in_flight_per_connection();
    let think_ms = run.think_ms_per_request();
    let needed = run.service_ms.mean.map(|mean| {
        (HEADROOM * peak * (mean + think_ms) / 1000.0 / per_connection as f64).ceil() as u64
    });
    // A pause leaves no more than its own share of the run unsent.
    let paused_s = run.generator.workers.iter().map(|load| load.paused_s).fold(0.0, f64::max);
    let is_from_pause = 2.0 * paused_s * due as f64 >= unsent as f64 * run.elapsed_s;
    let fix = match needed {
        _ if outage(run).is_some() => "the server stopped answering".into(),
        _ if is_from_pause && generator_paused(run).is_some() => "throng was paused".into(),
        Some(needed) if needed > plan.connections => {
            let time =
                if think_ms > 0.0 { "response time and think time" } else { "response time" };
            format!("at this {time} it needs about -c {needed}; raise -c or lower -R")
        }
        _ => "the server stalled or failed, or throng fell behind; lower -R".into(),
    };
    let seen = match overrun {
        Some(scheduled) => {
            format!("{due} requests took {:.1}s, not {scheduled:.1}s", run.elapsed_s)
        }
        None => format!(
            "{unsent} of the {due} requests that were due were never sent, and enter the latency at their age"
        ),
    };
    Some(format!("the rate was missed: {seen}; {fix}"))
}

fn slowest_s(run: &RunResult) -> f64 {
    run.service_ms.max.unwrap_or(0.0) / 1000.0
}

fn stream_limit(run: &RunResult) -> Option<String> {
    let allowed = run.http2?.streams;
    (allowed < run.plan.streams).then(|| {
        format!(
            "the server allows {allowed} streams per connection, not the {} of --streams; raise -c for more concurrency",
            run.plan.streams
        )
    })
}
