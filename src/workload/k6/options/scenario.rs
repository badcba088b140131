//! A scenario: which function runs, on how many users, and when.

use std::time::Duration;

use serde_json::Value;

use super::fields::{Fields, Mistake, Tags, count, duration, list, tags, text};
use crate::plan::{Profile, Stage};

const GRACE: Duration = Duration::from_secs(30);
const MAX_DURATION: Duration = Duration::from_secs(600);
const MOST_USERS: u64 = 1_000_000;

#[derive(Default)]
pub struct Scenario {
    pub name: String,
    pub executor: String,
    /// The exported function that an iteration calls.
    pub function: String,
    pub environment: Tags,
    pub tags: Tags,
    pub start: Duration,
    /// No iteration begins later than this after the start.
    pub length: Duration,
    /// Those that have begun get this much longer.
    pub graceful_stop: Duration,
    /// The most users that it has at once.
    pub users: usize,
    /// How many of them are made before the test begins.
    pub preallocated: usize,
    pub pace: Pace,
}

/// What begins an iteration.
#[derive(Default)]
pub enum Pace {
    /// Each user begins one when it has ended the last.
    #[default]
    Constant,
    /// The same, until all together have made this many.
    Shared(u64),
    /// The same, until each has made this many.
    PerUser(u64),
    /// The same, while the stages have a use for the user.
    Ramping { start: u64, stages: Vec<(Duration, u64)>, graceful_ramp_down: Duration },
    /// The clock does. Iteration 0 is due when the area under the rate reaches `first`.
    Arrivals { rate: Profile, first: f64 },
}

/// A time, from the scenario's start, in which a user begins iterations.
#[derive(Debug, PartialEq)]
pub struct Window {
    pub opens: Duration,
    pub closes: Duration,
    /// An iteration that is still running then is interrupted.
    pub limit: Duration,
}

impl Scenario {
    pub fn read(name: String, mut fields: Fields) -> Result<Self, Mistake> {
        let executor = fields.require("executor", text)?;
        let (pace, length, users, preallocated) = read_load(&executor, &mut fields)?;
        if fields.take("options", Fields::of)?.is_some_and(|options| options.has("browser")) {
            return Err(Mistake::new("browser", "throng has no browser; run this script with k6"));
        }
        let scenario = Self {
            function: fields.take("exec", text)?.unwrap_or("default".into()),
            environment: fields.take("env", tags)?.unwrap_or_default(),
            tags: fields.take("tags", tags)?.unwrap_or_default(),
            start: fields.take("startTime", duration)?.unwrap_or_default(),
            graceful_stop: fields.take("gracefulStop", duration)?.unwrap_or(GRACE),
            users: users as usize,
            preallocated: preallocated as usize,
            name,
            executor,
            length,
            pace,
        };
        match fields.0.keys().next() {
            Some(key) => Err(Mistake::new(key, format!("{} has no such key", scenario.executor))),
            None if length.is_zero() => Err(Mistake::new("duration", "give one above 0")),
            None if users > MOST_USERS => Err(Mistake::new("vus", "give at most 1,000,000")),
            None => Ok(scenario),
        }
    }

    /// The latest that it can end, from the test's start.
    pub fn end(&self) -> Duration {
        self.start + self.length + self.graceful_stop
    }

    /// The windows of the scenario's user with this index.
    pub fn windows(&self, index: usize) -> Vec<Window> {
        let last = self.length + self.graceful_stop;
        let mut windows = vec![Window { opens: Duration::ZERO, closes: self.length, limit: last }];
        let Pace::Ramping { start, stages, graceful_ramp_down } = &self.pace else {
            return windows;
        };
        // The user joins when the line has risen to its number, and leaves when it is one lower.
        let (index, mut level, mut time) = (index as u64, *start, Duration::ZERO);
        windows.retain(|_| index < level);
        for &(length, target) in stages {
            let reaches = |value: u64| {
                time + length.mul_f64(value.abs_diff(level) as f64 / target.abs_diff(level) as f64)
            };
            if (level..target).contains(&index) {
                let opens = reaches(index + 1);
                // An iteration that lasts until the user is back is not interrupted.
                for earlier in windows.iter_mut().filter(|it| it.limit >= opens) {
                    earlier.limit = last;
                }
                windows.push(Window { opens, closes: self.length, limit: last });
            } else if let Some(open) = windows.last_mut()
                && (target..level).contains(&index)
            {
                open.closes = reaches(index);
                open.limit = last.min(open.closes + *graceful_ramp_down);
            }
            (level, time) = (target, time + length);
        }
        windows
    }
}

/// Gives the pace, the length, the most users, and those made in advance.
fn read_load(executor: &str, fields: &mut Fields) -> Result<(Pace, Duration, u64, u64), Mistake> {
    let positive = |value| match count(value)? {
        0 => Err("give a number above 0".to_owned()),
        number => Ok(number),
    };
    let total = |stages: &[(Duration, u64)]| stages.iter().map(|stage| stage.0).sum();
    match executor {
        "constant-vus" => {
            let users = fields.take("vus", positive)?.unwrap_or(1);
            Ok((Pace::Constant, fields.require("duration", duration)?, users, users))
        }
        "shared-iterations" | "per-vu-iterations" => {
            let users = fields.take("vus", positive)?.unwrap_or(1);
            let iterations = fields.take("iterations", positive)?.unwrap_or(1);
            let pace = match executor {
                "per-vu-iterations" => Pace::PerUser(iterations),
                _ if iterations >= users => Pace::Shared(iterations),
                _ => return Err(Mistake::new("iterations", "give at least as many as vus")),
            };
            Ok((pace, fields.take("maxDuration", duration)?.unwrap_or(MAX_DURATION), users, users))
        }
        "ramping-vus" => {
            let start = fields.take("startVUs", count)?.unwrap_or(1);
            let stages = fields.require("stages", stages)?;
            let graceful_ramp_down = fields.take("gracefulRampDown", duration)?.unwrap_or(GRACE);
            let users = stages.iter().map(|stage| stage.1).fold(start, u64::max);
            let length = total(&stages);
            Ok((Pace::Ramping { start, stages, graceful_ramp_down }, length, users, users))
        }
        "constant-arrival-rate" | "ramping-arrival-rate" => {
            let (start, stages, first) = if executor == "constant-arrival-rate" {
                let rate = fields.require("rate", positive)?;
                (rate, vec![(fields.require("duration", duration)?, rate)], 0.0)
            } else {
                let start = fields.take("startRate", count)?.unwrap_or(0);
                (start, fields.require("stages", stages)?, 1.0)
            };
            let unit = fields.take("timeUnit", duration)?.map_or(1.0, |it| it.as_secs_f64());
            let preallocated = fields.require("preAllocatedVUs", count)?;
            let users = fields.take("maxVUs", count)?.unwrap_or(preallocated);
            if unit == 0.0 {
                return Err(Mistake::new("timeUnit", "give one above 0"));
            } else if users < preallocated.max(1) {
                return Err(Mistake::new("maxVUs", "give at least preAllocatedVUs, and 1"));
            }
            let lines = [(Duration::ZERO, start)].into_iter().chain(stages.clone());
            let stage = |(length, rate)| Stage { length, level: rate as f64 / unit, is_rate: true };
            let rate = Profile::of_stages(&Vec::from_iter(lines.map(stage)));
            Ok((Pace::Arrivals { rate, first }, total(&stages), users, preallocated))
        }
        _ => Err(Mistake::new(
            executor,
            "throng has no such executor; use constant-vus, ramping-vus, shared-iterations, per-vu-iterations, constant-arrival-rate or ramping-arrival-rate",
        )),
    }
}

/// Objects, or text such as `30s:10,1m:0`.
fn stages(value: Value) -> Result<Vec<(Duration, u64)>, String> {
    const SHAPE: &str = "give each stage a duration and a target";
    let items = match value {
        Value::Array(items) => items,
        other => list(other)?.into_iter().map(Value::from).collect(),
    };
    let stage = |item: Value| {
        if let Some((length, target)) = item.as_str().and_then(|text| text.split_once(':')) {
            return Ok((duration(length.into())?, count(target.into())?));
        }
        let mut fields = Fields::of(item).or(Err(SHAPE))?;
        let (length, target) =
            fields.remove("duration").zip(fields.remove("target")).ok_or(SHAPE)?;
        Ok((duration(length)?, count(target)?))
    };
    if items.is_empty() { Err(SHAPE.into()) } else { items.into_iter().map(stage).collect() }
}

/// For each user, its scenarios in order, with its index in each. As in k6, scenarios that do not
/// overlap share users.
pub fn assign_users(scenarios: &[Scenario]) -> Vec<Vec<(usize, usize)>> {
    let mut order = Vec::from_iter(0..scenarios.len());
    order.sort_by_key(|number| scenarios[*number].start);
    let mut users: Vec<Vec<(usize, usize)>> = Vec::new();
    for number in order {
        let (scenario, mut next) = (&scenarios[number], 0);
        let is_busy = |parts: &Vec<(usize, usize)>| {
            parts.last().is_some_and(|(last, _)| scenarios[*last].end() > scenario.start)
        };
        for index in 0..scenario.users {
            next += users[next..].iter().take_while(|parts| is_busy(parts)).count();
            users.resize(users.len().max(next + 1), Vec::new());
            users[next].push((number, index));
        }
    }
    users
}

#[test]
fn a_ramp_adds_and_removes_each_user_at_its_own_moment() {
    let options = serde_json::json!({
        "executor": "ramping-vus", "startVUs": 0, "gracefulRampDown": "2s",
        "stages": "4s:4, 4s:0, 10s:0, 0s:2, 2s:2",
    });
    let scenario = Scenario::read("a".into(), Fields::of(options).unwrap()).unwrap();
    let seconds = |index| {
        let each = |it: Window| [it.opens, it.closes, it.limit].map(|time| time.as_secs());
        Vec::from_iter(scenario.windows(index).into_iter().map(each))
    };
    assert_eq!(seconds(0), [[1, 8, 10], [18, 20, 50]]);
    assert_eq!(seconds(3), [[4, 5, 7]]);
}
