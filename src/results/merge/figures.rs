//! The figures of the whole run.

use super::{MergeError, Part};
use crate::results::{
    Distribution, EncodedHistogram, Generator, Histograms, PlanSummary, RunResult, StepResult,
    Tally, Tls, parallel,
};

type Pick = fn(&Histograms) -> &Option<EncodedHistogram>;

pub fn add_up(parts: &[Part]) -> Result<RunResult, MergeError> {
    let runs = || parts.iter().map(|part| part.run);
    let first = parts.iter().min_by(|a, b| a.start_s.total_cmp(&b.start_s)).expect("there is one");
    let elapsed_s = parts.iter().map(Part::end_s).fold(0.0, f64::max);

    let [latency, service, connect, handshake, thread_rates] = histograms(parts)?;
    let mut tally = Tally { latency, service, ..Tally::default() };
    for run in runs() {
        tally.add_counts(run.requests, &run.status, &run.not_ok, &run.errors);
        tally.bytes += run.bytes;
    }
    let whole = &first.shard.whole_plan;
    let plan = PlanSummary {
        threads: runs().map(|run| run.plan.threads).sum(),
        seed: whole.seed.filter(|_| runs().all(|run| run.plan.seed == whole.seed)),
        ..whole.clone()
    };

    let mut result = RunResult::from_tally(plan, &tally, elapsed_s);
    result.label = first.run.label.clone();
    result.url = first.run.url.clone();
    result.started_at = first.run.started_at.clone();
    result.environment = first.run.environment.clone();
    for run in runs() {
        result.interrupted |= run.interrupted;
        result.aborted |= run.aborted;
        result.connections += run.connections;
        result.stalls += run.stalls;
    }
    result.scheduled_s = runs().filter_map(|run| run.scheduled_s).reduce(f64::max);
    result.connect_ms = connect.summary();
    let sessions = || runs().filter_map(|run| run.tls.as_ref());
    result.tls = sessions().next().map(|tls| Tls {
        verified: sessions().all(|tls| tls.verified),
        handshakes: handshake.count(),
        resumed: sessions().map(|tls| tls.resumed).sum(),
        handshake_ms: handshake.summary(),
        ..tls.clone()
    });
    result.http2 = runs().filter_map(|run| run.http2).min_by_key(|http2| http2.streams);
    result.generator = Generator::new(
        first.run.generator.io.filter(|io| runs().all(|run| run.generator.io == Some(*io))),
        runs().flat_map(|run| run.generator.workers.iter().copied()).collect(),
        result.requests.completed,
    );
    result.histograms.connect_ns = connect.encode();
    result.histograms.handshake_ns = handshake.encode();
    result.histograms.thread_requests_per_sec = thread_rates.encode();

    let names: Vec<&String> = first.run.steps.keys().collect();
    for (name, tally) in names.iter().zip(parallel::map(&names, |name| step(parts, name))) {
        result.steps.insert(String::clone(name), StepResult::from_tally(&tally?, elapsed_s));
    }
    Ok(result)
}

fn histograms(parts: &[Part]) -> Result<[Distribution; 5], MergeError> {
    let picks: [Pick; 5] = [
        |all| &all.latency_ns,
        |all| &all.service_ns,
        |all| &all.connect_ns,
        |all| &all.handshake_ns,
        |all| &all.thread_requests_per_sec,
    ];
    let sums = parallel::map(&picks, |pick| {
        let mut sum = Distribution::default();
        parts.iter().try_for_each(|part| part.add_samples(&mut sum, pick(&part.run.histograms)))?;
        Ok(sum)
    });
    Ok(sums.into_iter().collect::<Result<Vec<_>, _>>()?.try_into().expect("one for each pick"))
}

fn step(parts: &[Part], name: &str) -> Result<Tally, MergeError> {
    let mut tally = Tally::default();
    for (part, step) in parts.iter().filter_map(|part| Some((part, part.run.steps.get(name)?))) {
        tally.add_counts(step.requests, &step.status, &step.not_ok, &step.errors);
        part.add_samples(&mut tally.latency, &step.latency_ns)?;
    }
    Ok(tally)
}
