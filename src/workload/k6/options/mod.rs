//! A script's options, once flags and variables have gone over them.

mod fields;
mod scenario;
mod threshold;

use std::collections::HashSet;
use std::net::IpAddr;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::metrics::{ScriptMetrics, Statistic};
pub use fields::{Fields, Mistake, Tags, parse_duration};
use fields::{count, duration, list, switch, tags, text};
pub use scenario::{Pace, Scenario, Window, assign_users};
pub use threshold::{Selection, Threshold};

/// The release of k6 whose behaviour is followed.
pub const K6_VERSION: &str = "1.2.3";
const MINUTE: Duration = Duration::from_secs(60);

/// Whichever layer has one of these replaces all of them in the layers below.
const LOAD_KEYS: [&str; 4] = ["duration", "iterations", "stages", "scenarios"];

/// Options that would change the load, and what to do in their place.
const REFUSED: [(&str, &str); 6] = [
    ("paused", "drop it"),
    ("executionSegment", "use throng cluster --scenario"),
    ("executionSegmentSequence", "use throng cluster --scenario"),
    ("tlsAuth", "give the certificate with --cert and --key"),
    ("tlsVersion", "drop it: the server chooses TLS 1.2 or 1.3"),
    ("tlsCipherSuites", "drop it"),
];

/// Options that have no effect, and what happens in their place.
const NOTED: [(&str, &str); 2] = [
    ("dns", "each name is resolved once, and connections are spread over its addresses"),
    ("httpDebug", "no request is printed"),
];

/// Options for parts of k6 that throng lacks, and that the load does not depend on.
const IGNORED: [&str; 7] =
    ["ext", "cloud", "linger", "noUsageReport", "systemTags", "vusMax", "metricSamplesBufferSize"];

#[derive(Default)]
pub struct Options {
    pub scenarios: Vec<Scenario>,
    pub selections: Vec<Selection>,
    pub thresholds: Vec<Threshold>,
    pub tags: Tags,
    pub no_setup: bool,
    pub no_teardown: bool,
    pub setup_timeout: Duration,
    pub teardown_timeout: Duration,
    pub min_iteration_duration: Duration,
    pub max_redirects: u64,
    pub batch: u64,
    pub batch_per_host: u64,
    /// The most requests a second, or 0 for no limit.
    pub rps: u64,
    pub user_agent: String,
    pub throw: bool,
    pub insecure: bool,
    pub no_connection_reuse: bool,
    pub no_vu_connection_reuse: bool,
    pub no_cookies_reset: bool,
    pub discard_response_bodies: bool,
    pub hosts: Tags,
    pub blocked_hosts: Vec<String>,
    /// Each is a network with the length of its prefix.
    pub blocked_networks: Vec<(IpAddr, u32)>,
    pub local_ips: Vec<IpAddr>,
    pub trend_stats: Vec<String>,
    pub time_unit: String,
    /// `vus`, `iterations` and `duration`, which k6 writes into the script's own `options`.
    pub shortcuts: Map<String, Value>,
    /// `exec.test.options`.
    pub merged: Map<String, Value>,
    /// What the user should know of options that have no effect.
    pub notes: Vec<Mistake>,
}

impl Options {
    /// Later layers go over earlier ones.
    pub fn read(
        layers: impl IntoIterator<Item = Fields>,
        no_thresholds: bool,
    ) -> Result<Self, Mistake> {
        let mut all = Fields::default();
        for layer in layers {
            let replaces_load = LOAD_KEYS.iter().any(|key| layer.has(key));
            LOAD_KEYS.iter().filter(|_| replaces_load).for_each(|key| drop(all.remove(key)));
            layer.0.keys().for_each(|key| drop(all.remove(key)));
            all.0.extend(layer.0);
        }
        // Flags and variables give numbers as text, and a script may compute with these.
        for key in ["vus", "iterations"] {
            if let Some(value) = all.remove(key) {
                let number = count(value.clone());
                all.0.insert(key.into(), number.map_or(value, Value::from));
            }
        }
        let mut shortcuts = all.0.clone();
        shortcuts.retain(|key, _| ["vus", "iterations", "duration"].contains(&key.as_str()));
        let mut notes = Vec::new();
        let scenarios = take_scenarios(&mut all, &mut notes)?;
        let mut merged = all.0.clone();
        merged.insert("scenarios".into(), scenarios.0.clone().into());
        let is_set = |value: Value| switch(value) != Ok(false);
        if let Some((key, fix)) = REFUSED.iter().find(|it| all.remove(it.0).is_some_and(is_set)) {
            return Err(Mistake::new(key, format!("throng does not support it; {fix}")));
        }
        for (key, instead) in NOTED.iter().filter(|it| all.remove(it.0).is_some()) {
            notes.push(Mistake::new(key, format!("throng does not apply it: {instead}")));
        }
        IGNORED.iter().for_each(|key| drop(all.remove(key)));

        let scenario = |(name, value): (String, Value)| {
            let fields = Fields::of(value).map_err(|why| Mistake::new(&name, why))?;
            Scenario::read(name.clone(), fields)
                .map_err(|it| Mistake { message: format!("scenario {name}: {}", it.message), ..it })
        };
        let thresholds = all.take("thresholds", Fields::of)?.unwrap_or_default();
        let mut is_on = |key| all.take(key, switch).map(Option::unwrap_or_default);
        let mut options = Self {
            no_setup: is_on("noSetup")?,
            no_teardown: is_on("noTeardown")?,
            throw: is_on("throw")?,
            insecure: is_on("insecureSkipTLSVerify")?,
            no_connection_reuse: is_on("noConnectionReuse")?,
            no_vu_connection_reuse: is_on("noVUConnectionReuse")?,
            no_cookies_reset: is_on("noCookiesReset")?,
            discard_response_bodies: is_on("discardResponseBodies")?,
            scenarios: scenarios.0.into_iter().map(scenario).collect::<Result<_, _>>()?,
            selections: Selection::read_all(&thresholds)?,
            thresholds: if no_thresholds { Vec::new() } else { Threshold::read_all(thresholds)? },
            tags: all.take("tags", tags)?.unwrap_or_default(),
            setup_timeout: all.take("setupTimeout", duration)?.unwrap_or(MINUTE),
            teardown_timeout: all.take("teardownTimeout", duration)?.unwrap_or(MINUTE),
            min_iteration_duration: all.take("minIterationDuration", duration)?.unwrap_or_default(),
            max_redirects: all.take("maxRedirects", count)?.unwrap_or(10),
            batch: all.take("batch", count)?.unwrap_or(20),
            batch_per_host: all.take("batchPerHost", count)?.unwrap_or(6),
            rps: all.take("rps", count)?.unwrap_or(0),
            user_agent: all.take("userAgent", text)?.unwrap_or(format!("Grafana k6/{K6_VERSION}")),
            hosts: all.take("hosts", tags)?.unwrap_or_default(),
            blocked_hosts: all.take("blockHostnames", list)?.unwrap_or_default(),
            blocked_networks: all.take("blacklistIPs", networks)?.unwrap_or_default(),
            local_ips: all.take("localIPs", addresses)?.unwrap_or_default(),
            trend_stats: (all.take("summaryTrendStats", statistics)?)
                .unwrap_or(ScriptMetrics::TREND_STATS.map(String::from).into()),
            time_unit: all.take("summaryTimeUnit", time_unit)?.unwrap_or_default(),
            shortcuts,
            merged,
            notes,
        };
        options.notes.extend(all.0.keys().map(|key| Mistake::new(key, "k6 has no such option")));
        Ok(options)
    }

    /// A tag's value may hold a secret, and results name each series by its tags.
    pub fn mask_series(&mut self, masked: impl Fn(&str) -> String) {
        let mut taken = HashSet::new();
        for Selection { written, series, tags, .. } in &mut self.selections {
            for (_, value) in tags.iter() {
                *series = series.replace(value.as_str(), &masked(value.as_str()));
            }
            // Two that differ only in their secrets stay apart.
            while !taken.insert(series.clone()) {
                let brace = series.rfind('}').unwrap_or(series.len());
                series.insert(brace, '*');
            }
            for threshold in self.thresholds.iter_mut().filter(|it| it.series == *written) {
                threshold.series = series.clone();
            }
        }
    }
}

/// `vus`, `duration`, `iterations` and `stages` are short for one scenario.
fn take_scenarios(all: &mut Fields, notes: &mut Vec<Mistake>) -> Result<Fields, Mistake> {
    let users = all.remove("vus");
    let [length, iterations, stages, scenarios] = LOAD_KEYS
        .map(|key| all.remove(key).filter(|it| *it != json!([]) && *it != json!({}) && *it != ""));
    let only = match (iterations, length, stages, scenarios) {
        (Some(iterations), length, None, None) => json!({
            "executor": "shared-iterations", "vus": users, "iterations": iterations,
            "maxDuration": length,
        }),
        (None, Some(length), None, None) => {
            json!({ "executor": "constant-vus", "vus": users, "duration": length })
        }
        (None, None, Some(stages), None) => {
            json!({ "executor": "ramping-vus", "startVUs": users, "stages": stages })
        }
        (None, None, None, Some(scenarios)) => {
            return Fields::of(scenarios).map_err(|why| Mistake::new("scenarios", why));
        }
        (None, None, None, None) => {
            if users.is_some_and(|users| count(users) != Ok(1)) {
                notes.push(Mistake::new("vus", "alone it is ignored; add duration or iterations"));
            }
            json!({ "executor": "per-vu-iterations" })
        }
        (.., scenarios) => {
            let key = if scenarios.is_some() { "scenarios" } else { "stages" };
            return Err(Mistake::new(
                key,
                "it sets the load: drop duration, iterations and the like",
            ));
        }
    };
    Ok(Fields(Map::from_iter([("default".into(), only)])))
}

fn networks(value: Value) -> Result<Vec<(IpAddr, u32)>, String> {
    let network = |text: &String| {
        let (address, length) = text.split_once('/')?;
        address.parse().ok().zip(length.parse().ok())
    };
    let networks = list(value)?.iter().map(network).collect::<Option<_>>();
    networks.ok_or_else(|| "give networks such as 10.0.0.0/8".into())
}

fn addresses(value: Value) -> Result<Vec<IpAddr>, String> {
    let addresses = list(value)?.iter().map(|text| text.parse().ok()).collect::<Option<_>>();
    addresses.ok_or_else(|| "list each address: throng takes no ranges".into())
}

fn statistics(value: Value) -> Result<Vec<String>, String> {
    list(value)?.into_iter().map(|name| name.parse::<Statistic>().map(|_| name)).collect()
}

fn time_unit(value: Value) -> Result<String, String> {
    let unit = Some(text(value)?).filter(|unit| ["", "s", "ms", "us"].contains(&unit.as_str()));
    unit.ok_or_else(|| "give s, ms or us".into())
}
