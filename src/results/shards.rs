//! What a result says about shards: that it is one, or which ones it was merged from.

use aws_lc_rs::digest::{SHA256, digest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{PlanSummary, Warning};
use crate::metrics::EncodedHistogram;
use crate::plan::{Flag, Plan, short_hex, unix_seconds};

/// What merging needs to know of one shard. The result's own `plan` is the shard's share.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ShardRecord {
    /// Which shard this is, from 0.
    pub index: u64,
    /// How many shards the run has.
    pub count: u64,
    /// The same for all shards of one run. No secret goes into it.
    pub fingerprint: String,
    /// The machine's name.
    pub host: String,
    /// When measuring began, in seconds since 1970.
    pub started_unix_s: f64,
    /// How long after `--start-at` the load began. Null without that flag.
    pub late_s: Option<f64>,
    /// The plan of the whole run.
    pub whole_plan: PlanSummary,
    /// The histogram behind each interval's `latency_ms`.
    pub interval_latency_ns: Vec<Option<EncodedHistogram>>,
}

impl ShardRecord {
    /// What follows from the plan alone, if it is a shard's. Its seeds are settled.
    pub(crate) fn of(plan: &Plan) -> Option<Self> {
        let shard = plan.shard?;
        let whole_plan = PlanSummary::from(&Plan { shard: None, ..plan.clone() });
        Some(Self {
            index: shard.index(),
            count: shard.count(),
            fingerprint: fingerprint(plan, &whole_plan),
            whole_plan,
            ..Self::default()
        })
    }

    /// Whether the two were given the same plan, but for what each machine may have its own of.
    pub(crate) fn is_of_same_run(&self, other: &Self) -> bool {
        let may_differ = |key: &str| {
            let heading = Flag::named(key).and_then(|flag| flag.0.get_help_heading());
            heading == Some("Where to connect")
                || ["threads", "pin", "io", "cacert", "cert", "key"].contains(&key)
        };
        let differences = self.whole_plan.differences(&other.whole_plan);
        (&self.fingerprint, self.count) == (&other.fingerprint, other.count)
            && differences.iter().all(|difference| may_differ(&difference.key))
    }
}

/// A hash lets anyone test a guess at what went into it. So it takes only what a result shows
/// anyway, and of that, only what cannot differ between machines.
fn fingerprint(plan: &Plan, whole: &PlanSummary) -> String {
    let name = |path: &Option<String>| Some(path.as_ref()?.rsplit('/').next()?.to_owned());
    let common = PlanSummary {
        threads: 0,
        seed: plan.is_random().then_some(plan.common_seed),
        script: name(&whole.script),
        scenario: name(&whole.scenario),
        urls: name(&whole.urls),
        unix_socket: None,
        connect_to: None,
        proxy: None,
        bind: Vec::new(),
        ..whole.named_keys()
    };
    let steps: Vec<&str> = plan.scenario().iter().flat_map(|steps| steps.step_names()).collect();
    let start_ms = plan.start_at.map(|start| (unix_seconds(start) * 1e3).round());
    let facts = (plan.target.to_string(), plan.part().count(), start_ms, common, steps);
    short_hex(digest(&SHA256, &serde_json::to_vec(&facts).expect("every key is a string")).as_ref())
}

/// The shards that a result was merged from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Merged {
    /// How many shards the run had.
    pub count: u64,
    /// Whether a shard is missing or ended early, so that the figures are not the whole run's.
    pub partial: bool,
    /// The shards that are missing.
    pub missing: Vec<u64>,
    /// The shards that are here.
    pub shards: Vec<MergedShard>,
}

/// One shard of a merged result.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MergedShard {
    /// Which shard this is, from 0.
    pub index: u64,
    /// Its machine's name.
    pub host: String,
    /// When it began measuring, after the first shard did.
    pub start_s: f64,
    /// Its measured time.
    pub elapsed_s: f64,
    /// How long after `--start-at` its load began.
    pub late_s: Option<f64>,
    /// Its completed requests.
    pub completed: u64,
    /// Its ok requests.
    pub ok: u64,
    /// Its own 99th percentile.
    pub p99_ms: Option<f64>,
    /// All its warnings.
    pub warnings: Vec<Warning>,
}

/// `shard 3`, or `shards 1, 4, 9 and 12 more`.
pub(crate) fn name_shards(indexes: &[u64]) -> String {
    const MOST: usize = 8;
    let named: Vec<String> = indexes.iter().take(MOST).map(ToString::to_string).collect();
    let named = named.join(", ");
    match indexes.len() {
        1 => format!("shard {named}"),
        ..=MOST => format!("shards {named}"),
        count => format!("shards {named} and {} more", count - MOST),
    }
}
