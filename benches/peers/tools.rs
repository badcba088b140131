//! How each generator is given a load, and how its count is read.

use std::fmt;
use std::io::read_to_string;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use regex::Regex;
use serde_json::Value;
use wait4::Wait4;

use crate::hosts::TwoHosts;
use crate::loads::{Load, Shape};
use crate::servers::{Servers, on_core};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/scripts");

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Tool {
    Throng,
    /// throng over HTTP/1.1, with a connection in place of each stream
    ThrongHttp1,
    Wrk,
    Oha,
    H2load,
    Shb,
    K6,
}

/// A tool in one of its settings.
pub struct Entrant {
    pub tool: Tool,
    pub program: PathBuf,
    setting: &'static str,
}

/// One run. CPU time is the whole process's, user and kernel, start-up included.
#[derive(Clone, Copy)]
pub struct Sample {
    pub per_second: f64,
    pub per_cpu_second: f64,
    pub peak_bytes: u64,
    pub p50_us: Option<f64>,
}

impl fmt::Display for Sample {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:.0} a second, {:.0} a CPU-second", self.per_second, self.per_cpu_second)
    }
}

impl fmt::Display for Entrant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.setting {
            "" => out.write_str(&self.tool.name()),
            setting => write!(out, "{} `{setting}`", self.tool.name()),
        }
    }
}

impl Entrant {
    pub fn new(tool: Tool, program: PathBuf) -> Self {
        Self { tool, program, setting: "" }
    }

    pub fn run(&self, load: &Load, servers: &Servers, mut length: Duration) -> Result<Sample> {
        if self.tool == Tool::Wrk {
            length = Duration::from_secs_f64(length.as_secs_f64().ceil());
        }
        let receiving = || servers.hosts.iter().map(TwoHosts::receiving_time).sum::<Result<_>>();
        let receiving_before: Duration = receiving()?;
        let mut child = on_core("1", servers.folder())
            .arg(&self.program)
            .args(self.setting.split_whitespace())
            .args(self.tool.arguments(load, servers, length))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let output = read_to_string(child.stdout.take().expect("it is piped"))?;
        let ended = child.wait4()?;
        let failed = || format!("{self} failed on {}:\n{output}", load.name);
        let (ok, p50_us) = self.tool.read(&output).with_context(failed)?;
        ensure!(ended.status.success() && ok > 0.0, failed());
        let cpu = ended.rusage.utime + ended.rusage.stime + receiving()? - receiving_before;
        Ok(Sample {
            per_second: ok / length.as_secs_f64(),
            per_cpu_second: ok / cpu.as_secs_f64(),
            peak_bytes: ended.rusage.maxrss,
            p50_us,
        })
    }
}

impl Tool {
    fn name(self) -> String {
        self.to_possible_value().expect("none is hidden").get_name().into()
    }

    /// It gives one for each setting that may be the tool's best, and none if it is not installed.
    pub fn entrants(self, throng: &Path) -> Vec<Entrant> {
        let program =
            if self == Self::ThrongHttp1 { throng.into() } else { PathBuf::from(self.name()) };
        if Command::new(&program).arg("--version").output().is_err() {
            eprintln!("  {} is not installed", self.name());
            return Vec::new();
        }
        let settings: &[_] = match self {
            // It waits up to 500 µs for a batch of completions. By default that is at most 8 on
            // HTTP/1.1, and half of a connection's streams on HTTP/2.
            Self::Shb => &["", "--batch-size 1", "--batch-size 32", "--batch-size 128"],
            _ => &[""],
        };
        settings
            .iter()
            .map(|setting| Entrant { tool: self, program: program.clone(), setting })
            .collect()
    }

    fn arguments(self, load: &Load, servers: &Servers, length: Duration) -> Vec<String> {
        use {Shape::*, Tool::*};
        let Load { mut endpoint, mut connections, streams, shape, flags, .. } = *load;
        if self == ThrongHttp1 {
            (endpoint.http2, connections) = (false, connections * streams);
        }
        let tool = if self == ThrongHttp1 { Throng } else { self };
        let (url, ms) = (servers.url(endpoint, load.path), length.as_millis());
        let k6_flags = format!(
            "run -q --no-usage-report -a 127.0.0.1:0 -u{connections} -d{ms}ms -e URL={url}"
        );
        let common = match tool {
            Throng if matches!(shape, K6Script) => format!("{k6_flags} --json --threads 1"),
            Throng | ThrongHttp1 => {
                format!("-t1 -c{connections} -d{ms}ms --json --insecure {flags}")
            }
            Wrk => format!("-t1 -c{connections} -d{} --latency", length.as_secs()),
            Oha => format!(
                "-c{connections} -z{ms}ms --no-tui --output-format json --disable-compression --worker-threads 1 --insecure"
            ),
            H2load => format!("-t1 -c{connections} -D{ms}ms"),
            Shb => format!("-t1 -c{connections} -z{ms}ms --json"),
            K6 => k6_flags,
        };
        let protocol = match (tool, endpoint.http2) {
            (H2load, false) => "--h1".into(),
            (Oha, false) => "--http-version 1.1".into(),
            (_, false) => String::new(),
            (H2load, true) => format!("-m{streams}"),
            (Throng, true) => format!("--http2 --streams {streams}"),
            (_, true) => format!("--http2 -p{streams}"),
        };
        let script = |name| vec!["-s".into(), format!("{SCRIPTS}/{name}")];
        let words = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        let shaped = match (tool, shape) {
            (_, Plain) => Vec::new(),
            (Throng, Pipelined) => words("--pipeline 16"),
            (Wrk, Pipelined) => script("pipeline.lua"),
            (_, Pipelined) => words("-m16"),
            (Oha | Shb, NoKeepalive) => words("--disable-keepalive"),
            (_, NoKeepalive) => vec!["-H".into(), "Connection: close".into()],
            (Wrk, Upload(file)) => {
                return [words(&common), script("upload.lua"), words(&format!("{url} {file}"))]
                    .concat();
            }
            (Oha, Upload(file)) => words(&format!("-m POST -D {file}")),
            (H2load, Upload(file)) => words(&format!("-d {file}")),
            (Shb, Upload(file)) => words(&format!("-d @{file}")),
            (_, Upload(file)) => words(&format!("--body-file {file}")),
            (Oha, Rate(rate)) => words(&format!("-q{rate}")),
            (_, Rate(rate)) => words(&format!("-R{rate}")),
            (K6, _) | (_, K6Script) => {
                return [words(&common), vec![format!("{SCRIPTS}/scenario.js")]].concat();
            }
            (_, Scenario) => vec!["--scenario".into(), format!("{SCRIPTS}/scenario.toml")],
            (_, Script(name)) => script(name),
        };
        [words(&common), words(&protocol), shaped, vec![url]].concat()
    }

    /// The requests that succeeded, and the median latency in microseconds.
    fn read(self, output: &str) -> Option<(f64, Option<f64>)> {
        let json = |pointer| serde_json::from_str::<Value>(output).ok()?.pointer(pointer)?.as_f64();
        let number =
            |pattern: &str| Regex::new(pattern).ok()?.captures(output)?[1].parse::<f64>().ok();
        Some(match self {
            Self::Throng | Self::ThrongHttp1 => {
                (json("/requests/ok")?, json("/latency_ms/p50").map(|ms| ms * 1e3))
            }
            Self::Oha => (
                json("/statusCodeDistribution/200")?,
                json("/latencyPercentiles/p50").map(|s| s * 1e6),
            ),
            Self::Shb => (
                json("/statusCodes/200")?,
                json("/latencySeconds/percentiles/p50").map(|s| s * 1e6),
            ),
            Self::K6 => (json("/ok")?, json("/p50").map(|ms| ms * 1e3)),
            Self::H2load => (number(r"(\d+) succeeded")?, None),
            Self::Wrk => {
                let p50 =
                    number(r"50% +([\d.]+)us").or(number(r"50% +([\d.]+)ms").map(|ms| ms * 1e3));
                // wrk prints 0 for pipelined requests.
                (
                    number(r"(\d+) requests in")? - number(r"responses: (\d+)").unwrap_or(0.0),
                    p50.filter(|us| *us > 0.0),
                )
            }
        })
    }
}
