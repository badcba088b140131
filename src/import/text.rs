//! Splits text into the reports of wrk and ab. Spacing and letter case carry no meaning here.

use std::sync::LazyLock;

use regex::Regex;

use super::{ImportError, Reading, ab, pattern, wrk};
use crate::plan::Target;
use crate::plan::units::parse_number;
use crate::results::{PartialRun, Tool};

/// The landmarks of each tool's report, in the order that it prints them. Any may be missing.
/// One that does not come after the last begins a new report.
const LANDMARKS: [(Tool, &str); 10] = [
    (Tool::Ab, r"(?:^|[$#>%] ?)(?:\S*/)?ab -"),
    (Tool::Ab, r"this is apachebench"),
    (Tool::Ab, r"server software:"),
    (Tool::Ab, r"concurrency level:"),
    (Tool::Ab, r"complete requests:"),
    (Tool::Wrk, r"(?:^|[$#>%] ?)(?:\S*/)?wrk2? -"),
    (Tool::Wrk, r"running \S+ test @"),
    (Tool::Wrk, r"\d+ threads and \d+ connections"),
    (Tool::Wrk, r"thread stats"),
    (Tool::Wrk, r"\d+ requests in \d"),
];

/// One report, with single spaces between its words.
pub struct Report<'a> {
    text: &'a str,
    /// The command that made it, if that was pasted along.
    command: Option<&'a str>,
}

pub fn runs(content: &str) -> Result<Vec<PartialRun>, ImportError> {
    static ANY_LANDMARK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!("(?im){}", LANDMARKS.map(|(_, mark)| format!("({mark})")).join("|")))
    });
    let text: String = (content.lines())
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n")
        .collect();
    let mut starts: Vec<(usize, usize)> = Vec::new();
    let mut last: Option<usize> = None;
    for found in ANY_LANDMARK.captures_iter(&text) {
        let mark = found.iter().skip(1).position(|group| group.is_some()).unwrap_or_default();
        if last.is_none_or(|last| mark <= last || LANDMARKS[mark].0 != LANDMARKS[last].0) {
            starts.push((found.get_match().start(), mark));
        }
        last = Some(mark);
    }
    let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([text.len()]);
    let read = |(&(start, mark), end): (&(usize, usize), usize)| {
        let (tool, landmark) = LANDMARKS[mark];
        let part = &text[start..end];
        let report = Report {
            text: part,
            command: part.lines().next().filter(|_| landmark.ends_with(" -")),
        };
        let reading = if tool == Tool::Ab { ab::read(&report) } else { wrk::read(&report) }?;
        Some(reading.map_err(|figure| ImportError::Damaged {
            tool,
            line: text[..start].matches('\n').count() + 1,
            figure,
        }))
    };
    starts.iter().zip(ends).filter_map(read).collect()
}

/// A pattern that ignores letter case, compiled once.
macro_rules! label {
    ($source:literal) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| super::pattern(concat!("(?i)", $source)));
        &*PATTERN
    }};
}
pub(super) use label;

impl<'a> Report<'a> {
    pub fn has(&self, pattern: &Regex) -> bool {
        pattern.is_match(self.text)
    }

    /// The groups of each match.
    pub fn all<const N: usize>(&self, pattern: &Regex) -> impl Iterator<Item = [&'a str; N]> {
        pattern.captures_iter(self.text).map(|found| found.extract().1)
    }

    /// The groups of the first match.
    pub fn first<const N: usize>(&self, pattern: &Regex) -> Option<[&'a str; N]> {
        self.all(pattern).next()
    }

    /// The first match's only group. It fails if the group is there and is no plain number,
    /// so that `1,234` is never read as 1.
    pub fn number<T: std::str::FromStr>(
        &self,
        pattern: &Regex,
        name: &'static str,
    ) -> Result<Option<T>, &'static str> {
        self.first(pattern).map(|[number]| number.parse().map_err(|_| name)).transpose()
    }

    /// The same, for a figure that every report has.
    pub fn required<T: std::str::FromStr>(
        &self,
        pattern: &Regex,
        name: &'static str,
    ) -> Result<T, &'static str> {
        self.number(pattern, name)?.ok_or(name)
    }

    /// The value of a flag in the command, as in `-c100`, `-c 100` or `--connections=100`.
    pub fn flag(&self, short: &str, long: &str) -> Option<f64> {
        let mut words = self.command?.split([' ', '=']);
        let value = words.find_map(|word| word.strip_prefix(long).or(word.strip_prefix(short)))?;
        parse_number(if value.is_empty() { words.next()? } else { value }).ok()
    }

    /// A run that printed no figures. Its own last words are not kept: they may hold a secret.
    pub fn died(&self, mut run: PartialRun) -> Option<Reading> {
        let cause = self.first(label!(
            "(connection (?:reset by peer|refused|timed out)|timeout specified has expired|too many open files)"
        ));
        let cause = cause.map_or("it printed no figures".into(), |[cause]| cause.to_lowercase());
        run.failure = Some(format!("{}'s run died: {cause}", run.tool));
        Some(Ok(run))
    }
}

/// One that does not parse cannot be masked, and is dropped.
pub fn masked_url(url: &str) -> Option<String> {
    url.parse::<Target>().ok().map(|url| url.to_string())
}
