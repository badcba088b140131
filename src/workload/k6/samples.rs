//! One worker's metrics and checks.
//!
//! Tags are compared with the thresholds as each sample comes, and never stored, so any number of
//! them takes no memory.

use std::collections::HashMap;
use std::mem::{replace, take};

use super::options::{Selection, Tags};
use super::script::Script;
use crate::metrics::{Check, Metric, MetricKind, Quantity, ScriptMetrics};
use crate::net::Moment;

const MOST_METRICS: usize = 2000;
/// Checks with further names are counted together, under this one.
const MOST_CHECKS: usize = 1000;
const OTHER_CHECKS: &str = "(checks past the first 1000 names)";

/// Says whether a sample has the tag with this name and value.
pub type HasTag<'a> = &'a dyn Fn(&str, &str) -> bool;

macro_rules! built_in {
    ($($id:ident: $name:literal, $kind:ident, $contains:ident;)*) => {
        /// k6's own metrics. Each is its place among all metrics.
        #[derive(Clone, Copy)]
        pub enum BuiltIn { $($id,)* }

        const BUILT_IN: &[(&str, MetricKind, Quantity)] =
            &[$(($name, MetricKind::$kind, Quantity::$contains),)*];
    };
}

built_in! {
    Requests: "http_reqs", Counter, Default;
    Failed: "http_req_failed", Rate, Default;
    Duration: "http_req_duration", Trend, Time;
    Blocked: "http_req_blocked", Trend, Time;
    Connecting: "http_req_connecting", Trend, Time;
    Handshaking: "http_req_tls_handshaking", Trend, Time;
    Sending: "http_req_sending", Trend, Time;
    Waiting: "http_req_waiting", Trend, Time;
    Receiving: "http_req_receiving", Trend, Time;
    Checks: "checks", Rate, Default;
    GroupDuration: "group_duration", Trend, Time;
    Iterations: "iterations", Counter, Default;
    IterationDuration: "iteration_duration", Trend, Time;
    DroppedIterations: "dropped_iterations", Counter, Default;
    Users: "vus", Gauge, Default;
    MostUsers: "vus_max", Gauge, Default;
    DataSent: "data_sent", Counter, Data;
    DataReceived: "data_received", Counter, Data;
}

struct Series {
    name: String,
    tags: Tags,
    metric: Metric,
}

pub struct Samples {
    /// For each metric, the whole and then the parts that thresholds select.
    metrics: Vec<Vec<Series>>,
    /// The name of each such part, with its metric and its tags.
    parts: Vec<(String, String, Tags)>,
    checks: Vec<Check>,
    /// The place of each check by its group and name, before any masking.
    places: HashMap<String, usize>,
    key: String,
}

impl Samples {
    pub fn new(selections: &[Selection]) -> Self {
        let mut parts = vec![(
            "http_req_duration{expected_response:true}".into(),
            "http_req_duration".into(),
            vec![("expected_response".into(), "true".into())],
        )];
        for Selection { series, metric, tags, .. } in selections {
            if !tags.is_empty() && parts.iter().all(|(name, ..)| name != series) {
                parts.push((series.clone(), metric.clone(), tags.clone()));
            }
        }
        let (metrics, checks, places, key) = Default::default();
        let mut samples = Self { metrics, parts, checks, places, key };
        for (name, kind, contains) in BUILT_IN {
            samples.declare(name, *kind, *contains).expect("their names differ");
        }
        samples
    }

    /// Gives the metric's place.
    pub fn declare(&mut self, name: &str, kind: MetricKind, of: Quantity) -> Result<usize, String> {
        match self.metrics.iter().position(|all| all[0].name == name) {
            Some(place) if self.metrics[place][0].metric.kind == kind => return Ok(place),
            Some(_) => return Err(format!("there is a metric {name} of another type: rename one")),
            None if self.metrics.len() == MOST_METRICS => {
                return Err(format!("a script has at most {MOST_METRICS} metrics: use tags"));
            }
            None => {}
        }
        let series =
            |name: &str, tags| Series { name: name.into(), tags, metric: Metric::new(kind, of) };
        let parts = self.parts.iter().filter(|(_, metric, _)| metric == name);
        let parts = parts.map(|(name, _, tags)| series(name, tags.clone()));
        self.metrics.push([series(name, Tags::new())].into_iter().chain(parts).collect());
        Ok(self.metrics.len() - 1)
    }

    #[inline]
    pub fn add(&mut self, place: usize, value: f64, has_tag: HasTag) {
        for Series { tags, metric, .. } in self.metrics.get_mut(place).into_iter().flatten() {
            if tags.iter().all(|(name, value)| has_tag(name, value)) {
                metric.add(value, || Moment::now().as_nanos());
            }
        }
    }

    pub fn count_check(&mut self, script: &Script, group: &str, name: &str, passed: bool) {
        self.key.clear();
        self.key.extend([group, "::", name]);
        let place = self.places.get(&self.key).copied().unwrap_or_else(|| {
            let place = self.places.len();
            if place < MOST_CHECKS {
                self.places.insert(self.key.clone(), place);
                let groups = Vec::from_iter(group.split("::").map(|it| script.masked_name(it)));
                let (group, name) = (groups.join("::"), script.masked_name(name));
                self.checks.push(Check { group, name, ..Check::default() });
            } else if self.checks.len() == MOST_CHECKS {
                self.checks.push(Check { name: OTHER_CHECKS.into(), ..Check::default() });
            }
            place
        });
        let check = &mut self.checks[place];
        *(if passed { &mut check.passes } else { &mut check.fails }) += 1;
    }

    /// What has been measured since the last call, with every metric that has been declared.
    pub fn take(&mut self) -> ScriptMetrics {
        let metrics = self.metrics.iter_mut().flatten().map(|Series { name, metric, .. }| {
            (name.clone(), replace(metric, Metric::new(metric.kind, metric.contains)))
        });
        let made = self.checks.iter_mut().filter(|check| check.passes + check.fails > 0);
        let checks = made.map(|it| Check {
            passes: take(&mut it.passes),
            fails: take(&mut it.fails),
            ..it.clone()
        });
        ScriptMetrics { metrics: metrics.collect(), checks: checks.collect() }
    }
}
