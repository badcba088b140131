//! Whether throng or a server lacked CPU. A row's runs are judged together, as each may be short.

use super::usage;
use crate::plan::Cores;
use crate::results::{Environment, RunResult, ServerUsage, Warning, WarningCode};

/// The codes that [`warnings`] gives.
pub const CODES: [WarningCode; 2] = [WarningCode::GeneratorBound, WarningCode::NoisyMachine];

/// `runs` are of one plan.
pub fn warnings(runs: &[&RunResult]) -> Vec<Warning> {
    let (servers, elapsed_s) = (usage::pool(runs), runs.iter().map(|run| run.elapsed_s).sum());
    let messages = [generator_bound(runs, &servers, elapsed_s), noise(&servers, elapsed_s)];
    let warning = |(code, message): (_, Option<String>)| Some(Warning::new(code, message?));
    CODES.into_iter().zip(messages).filter_map(warning).collect()
}

fn generator_bound(runs: &[&RunResult], servers: &[ServerUsage], elapsed_s: f64) -> Option<String> {
    const SATURATED: f64 = 0.9;
    /// A worker that waits this much for a core holds replies up, however little it has to do.
    const STARVED: f64 = 0.3;
    /// Over less, start-up is most of the time.
    const SHORTEST_S: f64 = 0.25;
    let run = runs.first().filter(|_| elapsed_s >= SHORTEST_S)?;
    let shares = |worker: usize| {
        let loads = || runs.iter().filter_map(|run| run.generator.workers.get(worker));
        let cpu_s: f64 = loads().map(|load| load.cpu_s).sum();
        (cpu_s / elapsed_s, loads().filter_map(|load| load.cpu_wait_s).sum::<f64>() / elapsed_s)
    };
    let (cpu, wait) = ((0..run.generator.workers.len()).map(shares))
        .filter(|(cpu, wait)| cpu + wait >= SATURATED || *wait >= STARVED)
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    let own_cores = (0..run.generator.workers.len()).map(|worker| shares(worker).0).sum();
    if cpu < SATURATED && is_server_bound(runs, servers, own_cores) {
        return None;
    }
    let percent = |share: f64| (share * 100.0).min(100.0);
    let (cores, threads) = (run.environment.cpus.unwrap_or(run.plan.threads), run.plan.threads);
    let (seen, fix) = if cpu >= SATURATED {
        let fix = if cores > threads { "raise -t" } else { "run throng on more cores" };
        (format!("used {:.0}% of a core", percent(cpu)), fix.into())
    } else {
        let seen = format!(
            "ran {:.0}% of the time and waited for a core {:.0}%",
            percent(cpu),
            percent(wait)
        );
        match rival(run, servers) {
            _ if cores < threads => (seen, "lower -t, or give throng more cores".into()),
            Some(server) => {
                (format!("{seen}, because {} had the cores", server.name), how_to_pin(server))
            }
            None => (seen, "give throng cores of its own".into()),
        }
    };
    Some(format!(
        "throng was the limit: a worker thread {seen}, so the server may be faster than shown; {fix}"
    ))
}

/// A CPU-bound server with many workers keeps throng waiting for a core, and is still the limit:
/// the little that throng uses would make it hardly faster. Unlike other busy processes, it is
/// quiet until the load begins. Unlike a CPU quota, it leaves its cores no idle time.
fn is_server_bound(runs: &[&RunResult], servers: &[ServerUsage], own_cores: f64) -> bool {
    const LITTLE: f64 = 0.15;
    const FULL: f64 = 0.8;
    let Environment { cpus, runnable_before, idle_percent, .. } = usual_environment(runs);
    let Some((cores, others)) = cpus.zip(runnable_before) else { return false };
    let machine_is_full = idle_percent.is_some_and(|idle| 1.0 - idle as f64 / 100.0 >= FULL);
    let its_cores_are_full = rival(runs[0], servers).is_some_and(|server| {
        (server.cpu_share.zip(server.cpus.as_ref()))
            .is_some_and(|(share, cpus)| share + own_cores >= FULL * cpus.count() as f64)
    });
    others <= (cores / 4).max(1)
        && own_cores <= LITTLE * cores as f64
        && (machine_is_full || its_cores_are_full)
}

/// The machine with its median activity, since a few of many short runs begin while a server
/// finishes earlier work. `runs` is not empty.
pub fn usual_environment(runs: &[&RunResult]) -> Environment {
    let median = |figure: fn(&Environment) -> Option<u64>| {
        let mut values = Vec::from_iter(runs.iter().filter_map(|run| figure(&run.environment)));
        values.sort_unstable();
        values.get(values.len() / 2).copied()
    };
    Environment {
        runnable_before: median(|machine| machine.runnable_before),
        idle_percent: median(|machine| machine.idle_percent),
        ..runs[0].environment.clone()
    }
}

/// The watched server that took throng's cores, if it took more than all unwatched processes.
fn rival<'a>(run: &RunResult, servers: &'a [ServerUsage]) -> Option<&'a ServerUsage> {
    const LEAST_CORES: f64 = 0.2;
    let pin = run.plan.other.get("pin").and_then(|pin| pin.as_str()?.parse::<Cores>().ok());
    let share = |server: &ServerUsage| server.cpu_share.unwrap_or(0.0);
    (servers.iter().filter(|server| !server.is_remote))
        .filter(|server| pin.as_ref().zip(server.cpus.as_ref()).is_none_or(|(a, b)| a.overlaps(b)))
        .filter(|server| share(server) >= LEAST_CORES.max(server.other_cpu_share.unwrap_or(0.0)))
        .max_by(|a, b| share(a).total_cmp(&share(b)))
}

/// Splits the cores that the two shared.
fn how_to_pin(server: &ServerUsage) -> String {
    let shared = Vec::from_iter(server.cpus.iter().flat_map(Cores::iter));
    let (own, rest) = shared.split_at(shared.len() / 2);
    match Cores::of(own).zip(Cores::of(rest)) {
        Some((own, rest)) => format!(
            "keep them apart with --pin {own}, and server_cpus = \"{rest}\" in a study file or taskset -c {rest} for the server"
        ),
        None => "keep them apart with --pin, or run throng on another machine".into(),
    }
}

fn noise(servers: &[ServerUsage], elapsed_s: f64) -> Option<String> {
    /// The kernel counts CPU time in steps of 10 ms, which a shorter time would magnify.
    const SHORTEST_S: f64 = 0.4;
    const LEAST_CORES: f64 = 0.3;
    const LEAST_OF_MACHINE: f64 = 0.1;
    servers.iter().filter(|_| elapsed_s >= SHORTEST_S).find_map(|server| {
        let least = LEAST_CORES.max(LEAST_OF_MACHINE * server.machine_cpus? as f64);
        let cores = server.other_cpu_share.filter(|cores| *cores >= least)?;
        let place = if server.is_remote { format!(" beside {}", server.name) } else { "".into() };
        Some(format!(
            "other processes{place} used {:.0}% of a core; stop them, add --watch for any that are part of \
             the server, or compare by CPU per request",
            cores * 100.0
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::WorkerLoad;

    /// A tenth of a second with one worker on two cores. `ran` and `waited` are shares of it.
    fn run(ran: f64, waited: f64, runnable_before: u64, idle_percent: u64) -> RunResult {
        let mut run = RunResult { elapsed_s: 0.1, ..RunResult::default() };
        let (cpu_s, cpu_wait_s) = (ran / 10.0, Some(waited / 10.0));
        run.generator.workers = vec![WorkerLoad { cpu_s, cpu_wait_s, ..WorkerLoad::default() }];
        (run.plan.threads, run.environment.cpus) = (1, Some(2));
        run.environment.runnable_before = Some(runnable_before);
        run.environment.idle_percent = Some(idle_percent);
        run
    }

    fn watching(share: f64, others: f64, run: RunResult) -> RunResult {
        let usage = ServerUsage {
            name: "nginx".into(),
            cpu_s: share * run.elapsed_s,
            cpus: "0-1".parse().ok(),
            machine_cpus: Some(2),
            other_cpu_share: Some(others),
            ..ServerUsage::default()
        };
        RunResult { server: vec![usage], ..run }
    }

    /// What is said of ten such runs.
    fn said(run: &RunResult) -> String {
        warnings(&[run; 10]).into_iter().map(|warning| warning.message).collect()
    }

    #[test]
    fn waiting_for_a_core_is_a_limit_unless_a_cpu_bound_server_causes_it() {
        let (busy_loops, quota) = (run(0.14, 0.85, 6, 0), run(0.1, 0.9, 0, 90));
        for bound in [busy_loops, watching(0.3, 0.0, quota.clone()), quota, run(0.5, 0.45, 0, 0)] {
            assert!(said(&bound).contains("throng was the limit"), "{bound:?}");
        }
        let on_part_of_a_machine = watching(1.9, 0.0, run(0.04, 0.93, 0, 75));
        for free in [run(0.02, 0.0, 0, 97), run(0.04, 0.93, 0, 1), on_part_of_a_machine] {
            assert_eq!(said(&free), "");
        }
        let (after_other_work, usual) = (run(0.04, 0.93, 8, 1), run(0.04, 0.93, 0, 1));
        assert_eq!(warnings(&[&after_other_work, &usual, &usual, &usual]), []);
    }

    #[test]
    fn a_server_is_blamed_only_if_it_had_the_cores() {
        let shared = said(&watching(1.4, 0.0, run(0.5, 0.45, 0, 0)));
        assert!(shared.contains("because nginx had the cores"), "{shared}");
        assert!(shared.contains("--pin 0, and server_cpus = \"1\""), "{shared}");
        let noisy = said(&watching(0.3, 1.2, run(0.5, 0.45, 6, 0)));
        assert!(noisy.contains("cores of its own") && noisy.contains("120% of a core"), "{noisy}");
    }

    #[test]
    fn noise_is_judged_on_the_pooled_time() {
        let [quiet, noisy] = [0.0, 0.9].map(|others| watching(0.1, others, run(0.1, 0.0, 0, 50)));
        assert_eq!(warnings(&[&noisy]), []);
        assert_eq!(warnings(&[&noisy, &quiet, &quiet, &quiet, &quiet]), []);
        assert_eq!(warnings(&[&noisy, &noisy, &quiet, &quiet, &quiet]).len(), 1);
    }
}
