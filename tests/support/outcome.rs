//! What a program printed, and assertions that show all of it when they fail.

use std::fmt::{self, Debug};
use std::ops::RangeBounds;

use serde_json::Value;

pub struct Outcome {
    pub line: String,
    /// `None` if a signal killed it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Null unless stdout is JSON.
    pub json: Value,
}

impl Outcome {
    /// Holds every result, alone or within a study, to the counting rules.
    pub(super) fn checked(self) -> Self {
        assert!(!self.stderr.contains("panicked"), "{self}");
        // Imported and dead runs name their tool, and have gaps.
        let is_whole = |run: &&Value| run["kind"] == "run" && run.get("tool").is_none();
        let runs = self.json["runs"].as_array().into_iter().flatten();
        for run in runs.chain([&self.json]).filter(is_whole) {
            for (rule, left, right) in sums(run) {
                assert_eq!(left, right, "{rule} does not add up\n{self}");
            }
        }
        self
    }

    /// The value at a path such as `requests.ok` or `intervals.0.completed`.
    #[track_caller]
    pub fn get(&self, path: &str) -> &Value {
        let Some(value) = self.json.pointer(&pointer(path)) else { panic!("no {path}\n{self}") };
        value
    }

    #[track_caller]
    pub fn count(&self, path: &str) -> u64 {
        let Some(count) = self.get(path).as_u64() else { panic!("{path} is no count\n{self}") };
        count
    }

    #[track_caller]
    pub fn figure(&self, path: &str) -> f64 {
        let Some(figure) = self.get(path).as_f64() else { panic!("{path} is no number\n{self}") };
        figure
    }

    pub fn warnings(&self) -> Vec<&str> {
        let warnings = self.get("warnings").as_array().unwrap();
        warnings.iter().map(|warning| warning["code"].as_str().unwrap()).collect()
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "exit code\n{self}");
        self
    }

    #[track_caller]
    pub fn has(&self, counts: &[(&str, u64)]) -> &Self {
        for (path, count) in counts {
            assert_eq!(self.count(path), *count, "{path}\n{self}");
        }
        self
    }

    #[track_caller]
    pub fn is(&self, path: &str, value: impl Into<Value>) -> &Self {
        assert_eq!(self.get(path), &value.into(), "{path}\n{self}");
        self
    }

    #[track_caller]
    pub fn within(&self, path: &str, range: impl RangeBounds<f64> + Debug) -> &Self {
        let figure = self.figure(path);
        assert!(range.contains(&figure), "{path} is {figure}, not in {range:?}\n{self}");
        self
    }

    /// Exit 0, and exactly `count` requests, all ok.
    #[track_caller]
    pub fn all_ok(&self, count: u64) -> &Self {
        self.exits(0).has(&[("requests.started", count), ("requests.ok", count)])
    }

    /// The warning is in the JSON and on stderr.
    #[track_caller]
    pub fn warns(&self, code: &str) -> &Self {
        assert!(self.warnings().contains(&code), "no warning {code}\n{self}");
        self.says(code)
    }

    /// stderr holds `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "stderr lacks {text:?}\n{self}");
        self
    }

    /// stdout holds `text`.
    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "stdout lacks {text:?}\n{self}");
        self
    }

    /// Exit 1, nothing on stdout, and one line on stderr that holds `text`.
    #[track_caller]
    pub fn refuses(&self, text: &str) -> &Self {
        assert!(self.stdout.is_empty() && self.stderr.lines().count() == 1, "{self}");
        self.exits(1).says(text)
    }
}

fn pointer(path: &str) -> String {
    format!("/{}", path.replace('.', "/"))
}

fn sums(run: &Value) -> Vec<(&'static str, u64, u64)> {
    let count = |of: &Value, path| of.pointer(&pointer(path)).unwrap().as_u64().unwrap();
    let sum = |paths: &[&'static str]| paths.iter().map(|path| count(run, path)).sum::<u64>();
    let total = |map: &Value| map.as_object().unwrap().values().filter_map(Value::as_u64).sum();
    let (completed, failed) = (sum(&["requests.completed"]), sum(&["requests.failed"]));
    let mut sums = vec![
        ("started", sum(&["requests.started"]), completed + failed + sum(&["requests.unfinished"])),
        ("status", total(&run["status"]), completed),
        (
            "errors",
            sum(&["errors.connect", "errors.write", "errors.read", "errors.timeout"]),
            failed,
        ),
        ("errors.causes", total(&run["errors"]["causes"]), failed),
    ];
    for path in
        ["requests.completed", "requests.ok", "requests.failed", "bytes.read", "bytes.written"]
    {
        let intervals = run["intervals"].as_array().unwrap().iter();
        let parts = intervals.map(|interval| count(interval, path.trim_start_matches("requests.")));
        sums.push((path, parts.sum(), count(run, path)));
    }
    sums
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = self.json.clone();
        let stdout = json.as_object_mut().map_or(self.stdout.clone(), |fields| {
            let bulky = ["histograms", "intervals", "environment", "plan", "connect_ms"];
            fields.retain(|name, _| !bulky.contains(&name.as_str()));
            serde_json::to_string(fields).unwrap()
        });
        write!(f, "$ {}\n{stdout}\nstderr: {}\nexit: {:?}", self.line, self.stderr, self.code)
    }
}
