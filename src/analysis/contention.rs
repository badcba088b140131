//! Whether throng or a server lacked CPU. A row's runs are judged together, as each may be short.

use super::usage;
use crate::plan::Cores;
use crate::results::{RunResult, ServerUsage, Warning, WarningCode};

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
