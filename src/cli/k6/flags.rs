//! The flags and `K6_` variables of `k6 run`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Value, json};

use crate::cli::live::LiveFlags;
use crate::cli::tracing::TracingFlags;
use crate::plan::text_file::read_text;
use crate::plan::{Secret, TlsOptions, parse_variable, split_variables};
use crate::watch::Tree;
use crate::workload::k6::{Fields, Inputs, system_environment};

/// A flag that sets an option: its name, the option, its variable after `K6_`, its value, and its
/// help. A switch has no value, and a flag without help is hidden.
type OptionFlag = (&'static str, &'static str, &'static str, &'static str, &'static str);

#[rustfmt::skip]
const OPTIONS: [OptionFlag; 33] = [
    ("vus", "vus", "VUS", "N", "Virtual users"),
    ("duration", "duration", "DURATION", "TIME", "How long they run"),
    ("iterations", "iterations", "ITERATIONS", "N", "Iterations, shared by all users"),
    ("stage", "stages", "STAGES", "TIME:N", "Go to this many users over this time; repeatable"),
    ("rps", "rps", "RPS", "N", "The most requests a second"),
    ("min-iteration-duration", "minIterationDuration", "MIN_ITERATION_DURATION", "TIME", "Pause after a quicker iteration"),
    ("no-setup", "noSetup", "NO_SETUP", "", "Skip setup()"),
    ("no-teardown", "noTeardown", "NO_TEARDOWN", "", "Skip teardown()"),
    ("setup-timeout", "setupTimeout", "SETUP_TIMEOUT", "TIME", ""),
    ("teardown-timeout", "teardownTimeout", "TEARDOWN_TIMEOUT", "TIME", ""),
    ("max-redirects", "maxRedirects", "MAX_REDIRECTS", "N", "Follow this many redirects [default: 10]"),
    ("batch", "batch", "BATCH", "N", "Requests of a batch in flight [default: 20]"),
    ("batch-per-host", "batchPerHost", "BATCH_PER_HOST", "N", "The same for one host [default: 6]"),
    ("user-agent", "userAgent", "USER_AGENT", "TEXT", "The User-Agent header"),
    ("insecure-skip-tls-verify", "insecureSkipTLSVerify", "INSECURE_SKIP_TLS_VERIFY", "", "Accept any certificate"),
    ("no-connection-reuse", "noConnectionReuse", "NO_CONNECTION_REUSE", "", "Connect for each request"),
    ("no-vu-connection-reuse", "noVUConnectionReuse", "NO_VU_CONNECTION_REUSE", "", "Connect for each iteration"),
    ("no-cookies-reset", "noCookiesReset", "NO_COOKIES_RESET", "", ""),
    ("discard-response-bodies", "discardResponseBodies", "DISCARD_RESPONSE_BODIES", "", "Keep no bodies"),
    ("throw", "throw", "THROW", "", "Make a failed request an exception"),
    ("blacklist-ip", "blacklistIPs", "BLACKLIST_IPS", "CIDR", "Send nothing to this network; repeatable"),
    ("block-hostnames", "blockHostnames", "BLOCK_HOSTNAMES", "PATTERN", "Send nothing to these hosts; repeatable"),
    ("local-ips", "localIPs", "LOCAL_IPS", "IP,IP", "Source addresses"),
    ("summary-trend-stats", "summaryTrendStats", "SUMMARY_TREND_STATS", "LIST", "A trend's figures, such as avg,p(99)"),
    ("summary-time-unit", "summaryTimeUnit", "SUMMARY_TIME_UNIT", "UNIT", "s, ms or us"),
    ("tag", "tags", "TAGS", "NAME=VALUE", "A tag of every sample; repeatable"),
    ("paused", "paused", "PAUSED", "", ""),
    ("execution-segment", "executionSegment", "EXECUTION_SEGMENT", "PART", ""),
    ("execution-segment-sequence", "executionSegmentSequence", "EXECUTION_SEGMENT_SEQUENCE", "PARTS", ""),
    ("dns", "dns", "DNS", "SETTINGS", ""),
    ("http-debug", "httpDebug", "HTTP_DEBUG", "", ""),
    ("system-tags", "systemTags", "SYSTEM_TAGS", "LIST", ""),
    ("linger", "linger", "LINGER", "", ""),
];

const SHORT: [(&str, char); 7] = [
    ("vus", 'u'),
    ("duration", 'd'),
    ("iterations", 'i'),
    ("stage", 's'),
    ("paused", 'p'),
    ("linger", 'l'),
    ("throw", 'w'),
];
const REPEATABLE: [&str; 4] = ["stage", "tag", "blacklist-ip", "block-hostnames"];

/// These are about parts of k6 that throng lacks, and change no load.
const IGNORED_SWITCHES: [&str; 2] = ["no-usage-report", "profiling-enabled"];
const IGNORED_VALUES: [&str; 4] =
    ["log-format", "compatibility-mode", "traces-output", "secret-source"];

/// The options that flags set.
pub struct OptionFlags(Fields);

/// As in Go, a switch may be given a value: `--throw=false`.
fn switch(arg: Arg) -> Arg {
    arg.num_args(0..=1).require_equals(true).default_missing_value("true").value_name("BOOL")
}

impl clap::Args for OptionFlags {
    fn augment_args(command: Command) -> Command {
        let flags = OPTIONS.map(|(name, _, _, value, help)| {
            let short = SHORT.iter().find(|(long, _)| *long == name).map(|(_, short)| *short);
            let arg = Arg::new(name).long(name).short(short).help(help).hide(help.is_empty());
            let action =
                if REPEATABLE.contains(&name) { ArgAction::Append } else { ArgAction::Set };
            if value.is_empty() { switch(arg) } else { arg.value_name(value).action(action) }
        });
        let hidden = |name| Arg::new(name).long(name).hide(true);
        (command.next_help_heading("Options of k6").args(flags))
            .args(IGNORED_SWITCHES.map(hidden).map(switch))
            .args(IGNORED_VALUES.map(hidden))
            .args([hidden("address").short('a'), hidden("type").short('t')])
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for OptionFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let typed = |name: &str, _: &str| {
            matches.get_many::<String>(name).map(|all| Vec::from_iter(all.cloned()).join(","))
        };
        Ok(Self(options_from(typed)))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

/// `text_of` gives an option's text, from the names of its flag and its variable.
fn options_from(text_of: impl Fn(&str, &str) -> Option<String>) -> Fields {
    let mut fields = Fields::default();
    for (name, option, variable, ..) in OPTIONS {
        let value = |text: String| match name {
            "tag" => {
                let pairs = text.split(',').map(|it| it.split_once(['=', ':']).unwrap_or((it, "")));
                Value::Object(pairs.map(|(name, value)| (name.into(), json!(value))).collect())
            }
            _ => json!(text),
        };
        fields.0.extend(text_of(name, variable).map(|text| (option.into(), value(text))));
    }
    fields
}

/// How a script is loaded.
#[derive(clap::Args)]
pub struct ScriptFlags {
    /// The script, or - to read it from stdin
    pub script: PathBuf,
    /// A variable for __ENV, which is kept secret; repeatable
    #[arg(short, long = "env", value_name = "NAME=VALUE", value_parser = parse_variable)]
    environment: Vec<Secret<String>>,
    /// Give the script this process's variables too
    #[arg(long, env = "K6_INCLUDE_SYSTEM_ENV_VARS", value_name = "BOOL", default_value = "true")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", action = ArgAction::Set)]
    include_system_env_vars: bool,
    /// Options in JSON, which the script's own go over
    #[arg(short, long, env = "K6_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Write the script's console to this file
    #[arg(long, env = "K6_CONSOLE_OUTPUT", value_name = "FILE")]
    console_output: Option<PathBuf>,
    /// Where the console and the script's warnings go: stderr, stdout, none or file=FILE
    #[arg(long, env = "K6_LOG_OUTPUT", value_name = "WHERE", default_value = "stderr")]
    log_output: String,
    /// Show console.debug
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    options: OptionFlags,
}

impl ScriptFlags {
    pub fn inputs(self) -> Result<Inputs> {
        let given_environment = split_variables(&self.environment);
        let mut inputs = Inputs { given_environment, ..Inputs::default() };
        let mut variables = system_environment();
        if self.include_system_env_vars {
            inputs.system_environment = variables.clone();
            // As in k6, only then can `-e` set a `K6_` variable.
            variables.extend(inputs.given_environment.clone());
        }
        if self.script.as_os_str() == "-" {
            inputs.text =
                Some(std::io::read_to_string(std::io::stdin()).context("cannot read stdin")?);
        }
        if let Some(path) = &self.config {
            let json =
                serde_json::from_str(&read_text(path, 1 << 24)?).map_err(|it| it.to_string());
            inputs.defaults =
                json.and_then(Fields::of).map_err(|why| anyhow!("{}: {why}", path.display()))?;
        }
        let append = |path: &std::path::Path| -> Result<Box<dyn std::io::Write + Send>> {
            let file = std::fs::File::options().append(true).create(true).open(path);
            Ok(Box::new(file.with_context(|| format!("cannot write {}", path.display()))?))
        };
        let log = || match self.log_output.split_once('=').unwrap_or((&self.log_output, "")) {
            ("stderr", _) => Ok(Box::new(std::io::stderr()) as Box<dyn std::io::Write + Send>),
            ("stdout", _) => Ok(Box::new(std::io::stdout()) as _),
            ("none", _) => Ok(Box::new(std::io::sink()) as _),
            ("file", path) => append(path.as_ref()),
            (other, _) => {
                bail!("throng has no --log-output {other}: give stderr, stdout, none or file=FILE")
            }
        };
        inputs.log.warnings = log()?;
        inputs.log.console = self.console_output.as_deref().map_or_else(log, append)?;
        inputs.log.shows_debug = self.verbose;
        let variable = |_: &str, name: &str| {
            variables.get(&format!("K6_{name}")).filter(|value| !value.is_empty()).cloned()
        };
        inputs.overrides = vec![options_from(variable), self.options.0];
        Ok(inputs)
    }
}

/// What is said at the end.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct SummaryFlags {
    /// Print no heading and no progress
    #[arg(short, long)]
    pub quiet: bool,
    /// Print no colours
    #[arg(long, env = "K6_NO_COLOR", value_parser = BoolishValueParser::new())]
    pub no_color: bool,
    /// Print no summary, and do not call handleSummary
    #[arg(long, env = "K6_NO_SUMMARY", value_parser = BoolishValueParser::new())]
    pub no_summary: bool,
    /// Judge no thresholds
    #[arg(long, env = "K6_NO_THRESHOLDS", value_parser = BoolishValueParser::new())]
    pub no_thresholds: bool,
    /// The summary's form
    #[arg(long, env = "K6_SUMMARY_MODE", value_name = "NAME", default_value = "compact")]
    #[arg(value_parser = ["compact", "full", "legacy", "disabled"])]
    pub summary_mode: String,
    /// Write the summary to this file, in k6's JSON
    #[arg(long, env = "K6_SUMMARY_EXPORT", value_name = "FILE")]
    pub summary_export: Option<PathBuf>,
    /// Print throng's result in JSON; the summary then goes to stderr
    #[arg(long)]
    pub json: bool,
    /// Write throng's result to this file, repeatable. Its extension names the format
    #[arg(short, long, env = "K6_OUT", alias = "output", value_name = "FILE", value_parser = parse_out)]
    pub out: Vec<PathBuf>,
    #[command(flatten)]
    pub live: LiveFlags,
}

fn parse_out(text: &str) -> Result<PathBuf> {
    match text.split('=').next().filter(|name| !name.contains(['.', '/'])) {
        None => Ok(text.into()),
        Some(name) => bail!(
            "throng lacks k6's output {name}; use -o FILE.json, -o FILE.csv, --summary-export or --prometheus"
        ),
    }
}

/// What k6 has no flags for.
#[derive(clap::Args)]
#[command(next_help_heading = "Options of throng")]
pub struct OwnFlags {
    /// Worker threads [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// Only HTTP/1.1, even if a server offers HTTP/2
    #[arg(long, conflicts_with = "http2")]
    pub http1: bool,
    /// Only HTTP/2: by ALPN for https, by prior knowledge for http
    #[arg(long)]
    pub http2: bool,
    /// Report the CPU and memory of this process and its descendants; repeatable
    #[arg(long = "watch", value_name = "PID|NAME")]
    pub watched: Vec<Tree>,
    /// Add throng's own figures and tables: statuses, error causes, percentiles, connections, CPU
    #[arg(long)]
    pub details: bool,
    #[command(flatten)]
    pub tracing: TracingFlags,
    #[command(flatten)]
    pub tls: TlsOptions,
}
