//! What analysis concluded about a run, as it is saved.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A reason to doubt a figure.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    /// What kind of doubt.
    pub code: WarningCode,
    /// What was seen, and what to do.
    pub message: String,
}

impl Warning {
    pub(crate) fn new(code: WarningCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

macro_rules! warning_codes {
    ($($code:ident => $meaning:literal,)*) => {
        /// The kinds of warning.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum WarningCode {
            $(#[doc = $meaning] $code,)*
        }

        impl WarningCode {
            /// What it says about a result, in a few words.
            pub fn meaning(self) -> &'static str {
                match self {
                    $(Self::$code => $meaning,)*
                }
            }
        }
    };
}

// A meaning is the code's footnote in tables, and its description in the JSON Schema.
warning_codes! {
    GeneratorBound => "throng was the limit, so the server may be faster",
    ErrorResponses => "some responses were errors, which ok/s leaves out",
    FailedRequests => "some requests got no whole response",
    RateMissed => "the rate was not reached",
    StalledRequests => "some requests timed out or hung",
    UnservedConnections => "some connections never got a response",
    ClientLimit => "this machine ran out of ports, files or memory",
    StreamLimit => "the server allowed fewer streams than were asked for",
    RowsReused => "rows of a data file were used more than once",
    NoisyMachine => "other processes took CPU",
    UnequalKeepalive => "it got no keep-alive, and another target did",
    LateStart => "the load began after the common start",
    ShardsApart => "the shards did not run at the same time",
    PartialResult => "some shards are missing or ended early",
    TargetDied => "the run or its server died",
    Unsettled => "a server was still slow from the run before",
    Trend => "its speed changed steadily over the sweep",
    CarryOver => "its speed depends on the target that ran before it",
    Imprecise => "the budget ended before the precision was reached",
    MixedTools => "different tools made the runs",
    UnlikeRuns => "the runs differ in URL, settings, load or length",
    Outage => "for a long time no request was ok",
    GeneratorPaused => "throng itself was paused",
    RepliesDiffer => "its replies are not like the baseline's",
    FailedChecks => "some of the script's checks failed",
    ScriptExceptions => "some of the script's iterations ended in an exception",
    UnreadableMemory => "a watched server's memory could not be read",
    WatchLost => "a watched server could not be reached by ssh",
}

/// The code as the JSON spells it.
impl std::fmt::Display for WarningCode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The verdict on one `--require`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequirementCheck {
    /// The requirement, such as `p99<50ms`.
    pub requirement: String,
    /// The measured value, or null if the figure does not exist.
    pub measured: Option<f64>,
    /// The unit of `measured`: `ms`, `%`, `requests` or `ok/s`.
    pub unit: String,
    /// Whether it held.
    pub passed: bool,
    /// Whether throng added it, because no requirement limited errors.
    #[serde(default)]
    pub implied: bool,
    /// Why it failed although its figure is within the limit, such as an outage.
    pub voided_by: Option<String>,
}
