//! A run's plan as a result holds it, without secrets.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::plan::{
    Arrivals, Client, Contents, Flag, Plan, Profile, Rate, Stage, flag_values, redact_random,
};

/// The plan of a run, without its secrets. The named keys are those of the first file format, and
/// hold the settings as they took effect. A new setting needs no field here.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlanSummary {
    /// Connections asked for.
    pub connections: u64,
    /// Worker threads started.
    pub threads: u64,
    /// The time limit, or null if only a count ended the run.
    pub duration_s: Option<f64>,
    /// The limit on started requests.
    pub requests: Option<u64>,
    /// Requests a second asked for, at the start. Null in a closed loop.
    pub rate: Option<f64>,
    /// Where a ramp ends, or the highest rate of the stages.
    pub rate_end: Option<f64>,
    /// How requests were spaced under a rate.
    pub arrivals: Option<Arrivals>,
    /// The seed that repeats the run's random choices, if it made any.
    pub seed: Option<u64>,
    /// Load sent first and left out.
    pub warmup_s: f64,
    /// When a request was given up.
    pub timeout_s: f64,
    /// The request's method.
    pub method: String,
    /// The headers that the user gave, masked unless harmless.
    pub headers: Vec<String>,
    /// The size of the request's body.
    pub body_bytes: Option<u64>,
    /// Whether connections were to be reused.
    pub keepalive: bool,
    /// HTTP/1.1 requests written together.
    pub pipeline: u64,
    /// Whether only the last of those was timed.
    pub batch_latency: bool,
    /// The protocol and client.
    pub client: Client,
    /// HTTP/2 streams asked for per connection.
    pub streams: u64,
    /// The script's file. Its arguments are not saved.
    pub script: Option<String>,
    /// The scenario's file.
    pub scenario: Option<String>,
    /// The file that lists the URLs.
    pub urls: Option<String>,
    /// The socket file that was dialled.
    pub unix_socket: Option<String>,
    /// The addresses that were dialled in place of the URL's, with commas between them.
    pub connect_to: Option<String>,
    /// The proxy.
    pub proxy: Option<String>,
    /// Source addresses.
    pub bind: Vec<String>,
    /// What tells the run's script, scenario, lists and body from edited ones, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contents: Option<Contents>,
    /// Every other setting by its key in a study file, such as `insecure`.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// For a shard, the summary holds only that shard's share of the load.
impl From<&Plan> for PlanSummary {
    fn from(plan: &Plan) -> Self {
        let (request, profile) = (&plan.request, plan.rate_profile());
        let staged = profile.as_ref().filter(|_| !plan.stages.is_empty());
        let rate = plan.rate.or(staged.and_then(|it| Rate::ramp(it.at(0.0), it.peak()).ok()));
        let shards = plan.part().count() as f64;
        let mut other = plan.masked_settings();
        let text = |key: &str| other[key].as_str().map(String::from);
        let mut summary = Self {
            connections: plan.own_connections() as u64,
            threads: plan.workers() as u64,
            duration_s: plan.time_limit().map(|limit| limit.as_secs_f64()),
            requests: plan.own_requests(),
            rate: rate.map(|rate| rate.start() / shards),
            rate_end: rate.filter(|rate| rate.is_ramp()).map(|rate| rate.end() / shards),
            arrivals: rate.map(|_| plan.arrivals),
            seed: plan.seed,
            warmup_s: plan.warmup.as_secs_f64(),
            timeout_s: plan.timeout.as_secs_f64(),
            method: request.method().to_string(),
            headers: flag_values(&other["header"]),
            body_bytes: request.body().map(|body| body.len() as u64),
            keepalive: !request.closes(),
            pipeline: plan.pipeline as u64,
            batch_latency: plan.batch_latency,
            client: plan.client,
            streams: plan.streams as u64,
            script: text("script"),
            scenario: text("scenario"),
            urls: text("urls"),
            unix_socket: text("unix_socket"),
            connect_to: Some(flag_values(&other["connect_to"]).join(","))
                .filter(|it| !it.is_empty()),
            proxy: text("proxy"),
            bind: flag_values(&other["bind"]),
            contents: plan.contents.clone(),
            other: Map::new(),
        };
        let named = summary.settings();
        other.retain(|key, _| key != "script_args" && !named.contains_key(key.as_str()));
        summary.other = other;
        summary
    }
}

impl PlanSummary {
    pub(crate) fn stages(&self) -> Vec<Stage> {
        let texts = self.other.get("stage").map(flag_values).unwrap_or_default();
        texts.iter().filter_map(|text| text.parse().ok()).collect()
    }

    /// The rate that was asked for over time. In a shard, stages are still those of the whole run.
    pub(crate) fn rate_profile(&self) -> Option<Profile> {
        let (start, stages) = (self.rate?, self.stages());
        if !stages.is_empty() {
            return Some(Profile::of_stages(&stages));
        }
        let rate = Rate::ramp(start, self.rate_end.unwrap_or(start)).ok()?;
        Some(Profile::of_rate(
            rate,
            self.duration_s.and_then(|it| Duration::try_from_secs_f64(it).ok()),
        ))
    }

    /// Each setting by its key in a study file, with its value as its flag takes it.
    pub(crate) fn settings(&self) -> IndexMap<&str, Value> {
        let seconds = |time: f64| format!("{time}s");
        let end = self.rate_end.map(|end| format!("..{end}")).unwrap_or_default();
        // Stages set the length, and either the rate or the connections.
        let stages = self.stages();
        let sets_users = stages.first().is_some_and(|stage| !stage.is_rate);
        let unstaged = |value: Option<f64>| value.filter(|_| stages.is_empty());
        let named = [
            ("threads", json!(self.threads)),
            ("connections", json!(Some(self.connections).filter(|_| !sets_users))),
            ("rate", json!(unstaged(self.rate).map(|start| format!("{start}{end}")))),
            ("duration", json!(unstaged(self.duration_s).map(seconds))),
            ("requests", json!(self.requests)),
            ("warmup", json!(seconds(self.warmup_s))),
            ("timeout", json!(seconds(self.timeout_s))),
            ("dist", json!(if self.arrivals == Some(Arrivals::Poisson) { "exp" } else { "fixed" })),
            ("seed", json!(self.seed)),
            ("method", json!(self.method)),
            ("header", json!(self.headers)),
            ("body", json!(self.body_bytes.map(|size| format!("{size} bytes")))),
            ("script", json!(self.script)),
            ("scenario", json!(self.scenario)),
            ("urls", json!(self.urls)),
            ("no_keepalive", json!(!self.keepalive)),
            ("pipeline", json!(self.pipeline)),
            ("batch_latency", json!(self.batch_latency)),
            ("http2", json!(self.client.flags().http2)),
            ("client", json!(self.client.flags().client)),
            ("streams", json!(self.streams)),
            ("unix_socket", json!(self.unix_socket)),
            ("connect_to", json!(self.connect_to)),
            ("proxy", json!(self.proxy)),
            ("bind", json!(self.bind)),
        ];
        let other = self.other.iter().map(|(key, value)| (key.as_str(), value.clone()));
        named.into_iter().chain(other).collect()
    }

    /// The settings that both runs recorded, and with other values. The seed is left out, since
    /// each run that is given none draws its own.
    pub fn differences(&self, other: &Self) -> Vec<Difference> {
        let theirs = other.settings();
        let difference = |(key, ours): (&str, Value)| {
            let (ours, theirs) = (in_words(key, &ours), in_words(key, theirs.get(key)?));
            (ours != theirs && key != "seed").then(|| Difference { key: key.into(), ours, theirs })
        };
        let edited = (self.contents.as_ref().zip(other.contents.as_ref()))
            .filter(|(ours, theirs)| ours.differ_from(theirs))
            .map(|_| Difference {
                key: "contents".into(),
                ours: "one script, scenario, list or body".into(),
                theirs: "another".into(),
            });
        self.settings().into_iter().filter_map(difference).chain(edited).collect()
    }

    /// The plan as the first file format holds it. Hashes take this, so that they stay the same.
    pub(crate) fn named_keys(&self) -> Self {
        Self { contents: None, other: Map::new(), ..self.clone() }
    }
}

/// A file goes by its name alone, since its folder depends on where throng was started.
fn in_words(key: &str, value: &Value) -> String {
    let text = flag_values(value).join(", ");
    match Path::new(&text).file_name() {
        Some(name) if Flag::named(key).is_some_and(Flag::is_file) => name.display().to_string(),
        _ if text.is_empty() => "none".into(),
        _ => redact_random(&text).into(),
    }
}

/// A setting that two runs do not share.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    /// Its key in a study file, such as `method`.
    pub key: String,
    /// Its value in the one run.
    pub ours: String,
    /// Its value in the other.
    pub theirs: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} against {}", self.key, self.ours, self.theirs)
    }
}
