//! How each generator is given a load, and how its count is read.

use std::io::read_to_string;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use regex::Regex;
use serde_json::Value;
use wait4::Wait4;

use crate::loads::{Load, Shape};
use crate::servers::Servers;

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/scripts");

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Tool {
    Throng,
    Wrk,
    Oha,
    H2load,
    K6,
}

/// One run. CPU time is the whole process's, user and kernel, start-up included.
#[derive(Clone, Copy)]
pub struct Sample {
    pub per_second: f64,
    pub per_cpu_second: f64,
    pub peak_bytes: u64,
    pub p50_us: Option<f64>,
}

impl Tool {
    pub fn name(self) -> &'static str {
        ["throng", "wrk", "oha", "h2load", "k6"][self as usize]
    }

    pub fn is_installed(self) -> bool {
        Command::new(self.name()).arg("--version").output().is_ok()
    }

    pub fn run(self, load: &Load, servers: &Servers, seconds: u32) -> Result<Sample> {
        let program = if self == Self::Throng { env!("CARGO_BIN_EXE_throng") } else { self.name() };
        let mut child = Command::new("taskset")
            .args(["-c", "1", program])
            .args(self.arguments(load, &servers.url(load.server, load.path), seconds))
            .current_dir(servers.folder())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let output = read_to_string(child.stdout.take().expect("it is piped"))?;
        let ended = child.wait4()?;
        let failed = || format!("{} on {}:\n{output}", self.name(), load.name);
        let (ok, p50_us) = self.read(&output).with_context(failed)?;
        ensure!(ended.status.success() && ok > 0.0, failed());
        let cpu = ended.rusage.utime + ended.rusage.stime;
        Ok(Sample {
            per_second: ok / f64::from(seconds),
            per_cpu_second: ok / cpu.as_secs_f64(),
            peak_bytes: ended.rusage.maxrss,
            p50_us,
        })
    }

    fn arguments(self, load: &Load, url: &str, seconds: u32) -> Vec<String> {
        use {Shape::*, Tool::*};
        let Load { connections, shape, flags, .. } = *load;
        let common = match self {
            Throng => {
                format!("-t1 -c{connections} -d{seconds} --json --insecure {}", flags.join(" "))
            }
            Wrk => format!("-t1 -c{connections} -d{seconds} --latency"),
            Oha => format!(
                "-c{connections} -z{seconds}s --no-tui --output-format json --disable-compression --worker-threads 1"
            ),
            K6 => format!(
                "run -q --no-usage-report -a 127.0.0.1:0 -u{connections} -d{seconds}s -e URL={url}"
            ),
            H2load if matches!(shape, Streams(_)) => format!("-t1 -c{connections} -D{seconds}"),
            H2load => format!("-t1 -c{connections} -D{seconds} --h1"),
        };
        let script = |name| vec!["-s".into(), format!("{SCRIPTS}/{name}")];
        let words = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        let shaped = match (self, shape) {
            (_, Plain) => Vec::new(),
            (Throng, Pipelined) => words("--pipeline 16"),
            (Wrk, Pipelined) => script("pipeline.lua"),
            (_, Pipelined) => words("-m16"),
            (Oha, NoKeepalive) => words("--disable-keepalive"),
            (_, NoKeepalive) => vec!["-H".into(), "Connection: close".into()],
            (Throng, Upload(file)) => words(&format!("--body-file {file}")),
            (Wrk, Upload(file)) => {
                return [words(&common), script("upload.lua"), words(&format!("{url} {file}"))]
                    .concat();
            }
            (Oha, Upload(file)) => words(&format!("-m POST -D {file}")),
            (H2load, Upload(file)) => words(&format!("-d {file}")),
            (Throng, Streams(streams)) => words(&format!("--http2 --streams {streams}")),
            (Oha, Streams(streams)) => words(&format!("--http2 -p{streams}")),
            (_, Streams(streams)) => words(&format!("-m{streams}")),
            (Oha, Rate(rate)) => words(&format!("-q{rate}")),
            (_, Rate(rate)) => words(&format!("-R{rate}")),
            (K6, _) => return [words(&common), vec![format!("{SCRIPTS}/scenario.js")]].concat(),
            (_, Scenario) => vec!["--scenario".into(), format!("{SCRIPTS}/scenario.toml")],
            (_, Script(name)) => script(name),
        };
        [words(&common), shaped, vec![url.into()]].concat()
    }

    /// The requests that succeeded, and the median latency in microseconds.
    fn read(self, output: &str) -> Option<(f64, Option<f64>)> {
        let json = |pointer| serde_json::from_str::<Value>(output).ok()?.pointer(pointer)?.as_f64();
        let number =
            |pattern: &str| Regex::new(pattern).ok()?.captures(output)?[1].parse::<f64>().ok();
        Some(match self {
            Self::Throng => (json("/requests/ok")?, json("/latency_ms/p50").map(|ms| ms * 1e3)),
            Self::Oha => (
                json("/statusCodeDistribution/200")?,
                json("/latencyPercentiles/p50").map(|s| s * 1e6),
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
