//! The limits of a plan, and the settings that do not combine.

use std::time::{Duration, SystemTime};

use super::{Arrivals, Plan, PlanError, Profile, Workload};

const MAX_CONCURRENCY: usize = 10_000_000;
const MAX_THREADS: usize = 1024;
const MAX_STAGES: usize = 200;
const MAX_DEPTH: usize = 10_000;
const MAX_REQUESTS: u64 = 1_000_000_000_000_000;
const MAX_TIME: Duration = Duration::from_secs(30 * 24 * 3600);
const MIN_TIME: Duration = Duration::from_millis(1);

impl Plan {
    /// Checks the plan and its files against throng's limits. Every run does this first.
    pub fn validate(&self) -> Result<(), PlanError> {
        self.clone().load()?.check().map_err(|error| self.error(error))
    }

    fn check(&self) -> Result<(), PlanError> {
        self.check_stages()?;
        self.check_limits()?;
        self.check_sharding()?;
        match self.conflicts().into_iter().find(|(applies, _)| *applies) {
            Some((_, message)) => Err(PlanError::new(message)),
            None => self.request.validate().and_then(|()| self.check_workload()),
        }
    }

    fn check_workload(&self) -> Result<(), PlanError> {
        if let Workload::Urls(list) = &self.workload {
            list.check_server(&self.target)?;
        }
        let steps = self.workload.step_names(&self.request.method(), self.pipeline);
        for requirement in &self.requirements {
            if let Some(name) = requirement.step.as_ref().filter(|name| !steps.contains(name)) {
                let fix = match self.workload.files().first().filter(|_| !steps.is_empty()) {
                    Some(file) => format!("{} has {}", file.display(), steps.join(", ")),
                    None => "only --scenario has steps, and --urls without --pipeline".into(),
                };
                return Err(PlanError::new(format!(
                    "--require '{requirement}' names an unknown step {name}: {fix}"
                )));
            }
        }
        Ok(())
    }

    fn check_stages(&self) -> Result<(), PlanError> {
        let Some(first) = self.stages.first() else { return Ok(()) };
        let (length, peak) = (self.time_limit(), Profile::of_stages(&self.stages).peak());
        Err(PlanError::new(if self.stages.len() > MAX_STAGES {
            format!("--stage is given over {MAX_STAGES} times: join some")
        } else if self.stages.iter().any(|stage| stage.is_rate != first.is_rate) {
            "--stage mixes users and rates: end all of them in /s, or none".into()
        } else if self.rate.is_some() {
            "--stage sets the load: drop -R, and give a rate as in 30s:500/s".into()
        } else if self.duration.is_some() || self.requests.is_some() {
            "--stage sets the run's length: drop -d and -n".into()
        } else if !length.is_some_and(|length| (MIN_TIME..=MAX_TIME).contains(&length)) {
            "--stage must last from 1ms to 720h in all: change a stage's time".into()
        } else if peak == 0.0 || !first.is_rate && peak > MAX_CONCURRENCY as f64 {
            format!(
                "--stage must go above 0, and to at most {MAX_CONCURRENCY} users: change a level"
            )
        } else {
            return Ok(());
        }))
    }

    fn check_sharding(&self) -> Result<(), PlanError> {
        const FURTHEST: Duration = Duration::from_secs(24 * 3600);
        let count = self.part().count();
        let least_requests = (count - 1) * self.pipeline as u64 + 1;
        let now = SystemTime::now();
        let is_far = |start| start > now + FURTHEST || start < now - FURTHEST;
        Err(PlanError::new(if (self.connections as u64) < count {
            format!("-c counts the connections of all {count} shards: give at least -c {count}")
        } else if self.requests.is_some_and(|requests| requests < least_requests) {
            format!(
                "-n counts the requests of all {count} shards: give at least -n {least_requests}"
            )
        } else if self.start_at.is_some_and(is_far) {
            "--start-at is over a day from now: give a time such as $(($(date +%s) + 10))".into()
        } else {
            return Ok(());
        }))
    }

    fn check_limits(&self) -> Result<(), PlanError> {
        let counts = [
            ("-c", self.connections as u64, MAX_CONCURRENCY as u64),
            ("-t", self.threads as u64, MAX_THREADS as u64),
            ("-n", self.requests.unwrap_or(1), MAX_REQUESTS),
            ("--requests-per-connection", self.requests_per_connection.unwrap_or(1), 1_000_000_000),
            ("--pipeline", self.pipeline as u64, MAX_DEPTH as u64),
            ("--streams", self.streams as u64, MAX_DEPTH as u64),
        ];
        for (flag, value, max) in counts {
            if !(1..=max).contains(&value) {
                return Err(PlanError::new(format!(
                    "{flag} is out of range: give a number from 1 to {max}"
                )));
            }
        }
        let times = [
            ("-d", self.duration),
            ("-T", Some(self.timeout)),
            ("--warmup", Some(self.warmup).filter(|warmup| !warmup.is_zero())),
        ];
        for (flag, time) in times {
            if time.is_some_and(|time| !(MIN_TIME..=MAX_TIME).contains(&time)) {
                return Err(PlanError::new(format!(
                    "{flag} is out of range: give a time from 1ms to 720h"
                )));
            }
        }
        if self.connections * self.streams > MAX_CONCURRENCY {
            return Err(PlanError::new(format!(
                "-c times --streams is over {MAX_CONCURRENCY}: lower one of them"
            )));
        }
        Ok(())
    }

    fn conflicts(&self) -> Vec<(bool, &'static str)> {
        let Self { route, tls, .. } = self;
        let pipelined = self.pipeline > 1;
        let closes = self.request.closes();
        let scripted = matches!(self.workload, Workload::Script(_));
        let has_steps = self.source.scenario.is_some();
        let is_base = has_steps || matches!(self.workload, Workload::Urls(_));
        let ramps = self.rate.is_some_and(|rate| rate.is_ramp());
        let unix = route.unix_socket.is_some();
        vec![
            (
                pipelined && !self.client.pipelines() && !self.client.has_streams(),
                "hyper's client cannot pipeline: drop --client hyper or --pipeline",
            ),
            (
                pipelined && self.client.has_streams(),
                "--pipeline is for HTTP/1.1: with --http2, use --streams",
            ),
            (
                pipelined && closes,
                "--pipeline needs keep-alive: drop it, or drop --no-keepalive and 'Connection: close'",
            ),
            (
                pipelined && scripted,
                "--pipeline does not combine with -s: return several requests from the script's request()",
            ),
            (
                pipelined && has_steps,
                "--pipeline does not combine with --scenario, whose steps wait for each other: drop it",
            ),
            (
                has_steps && (self.request.method.is_some() || self.request.body().is_some()),
                "a scenario's steps have their own methods and bodies: drop -m, -F, --body and --body-file",
            ),
            (
                self.source.expect.is_some() && (scripted || has_steps),
                "--expect is for one request or a list of URLs: a scenario has it on its steps, and a script has response()",
            ),
            (
                !self.is_k6() && !self.source.env.is_empty(),
                "--env is for a k6 script: add --scenario FILE.js",
            ),
            (
                !scripted && !self.source.script_args.is_empty(),
                "--script-args are for a script: add -s",
            ),
            (
                is_base && self.target.path().contains('?'),
                "the URL is the base of other paths here: move its query to them",
            ),
            (
                self.streams > 1 && !self.client.has_streams(),
                "--streams is for HTTP/2: add --http2, or use --pipeline",
            ),
            (
                self.streams > 1 && closes,
                "--streams needs keep-alive: drop it, or drop --no-keepalive and 'Connection: close'",
            ),
            (
                self.arrivals == Arrivals::Poisson && !self.is_paced(),
                "--dist exp spaces requests at a rate: add -R, such as -R 1000",
            ),
            (
                ramps && self.time_limit().is_none(),
                "a ramp in -R needs a length: add -d, such as -d 30s",
            ),
            (
                unix && (!route.connect_to.is_empty()
                    || route.proxy.is_some()
                    || !route.bind.is_empty()),
                "--unix-socket does not combine with --connect-to, --proxy or --bind: drop one",
            ),
            (
                closes && self.requests_per_connection.is_some_and(|limit| limit > 1),
                "--requests-per-connection needs keep-alive: drop it, or drop --no-keepalive and 'Connection: close'",
            ),
            (
                route.connect_to.len() > 1 && route.proxy.is_some(),
                "a tunnel through --proxy leads to one address: give --connect-to once",
            ),
            (
                !route.connect_to.is_empty() && self.proxy_forwards(),
                "the proxy picks the address of an http:// URL: drop --connect-to or --proxy",
            ),
            (
                route.proxy.as_ref().is_some_and(|proxy| proxy.is_tls()),
                "--proxy takes an http:// URL, such as http://127.0.0.1:3128",
            ),
            (
                self.abort_on_fail && self.requirements.is_empty(),
                "--abort-on-fail needs something that can fail: add --require, such as --require 'errors<100'",
            ),
            (
                tls.insecure && tls.cacert.is_some(),
                "--insecure turns off the check that --cacert asks for: drop one",
            ),
            (
                tls.key.is_some() && tls.cert.is_none(),
                "--key needs its certificate: add --cert FILE",
            ),
        ]
    }
}
