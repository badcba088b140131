//! The text of one report, and ways to find figures in it.

use std::collections::BTreeMap;

use regex::Regex;

use super::command::Command;
use super::figures::{Reading, millis, pattern, percentiles};
use crate::metrics::Summary;
use crate::results::PartialRun;

pub struct TextReport<'a> {
    /// It has single spaces between its words.
    pub text: &'a str,
    /// The command that made it, if that was saved too.
    pub command: Option<&'a Command>,
}

impl<'a> TextReport<'a> {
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

    /// The part that follows the first match, if there is one.
    pub fn after(&self, pattern: &Regex) -> Option<Self> {
        Some(Self { text: &self.text[pattern.find(self.text)?.end()..], ..*self })
    }

    /// The first match's only group, as a time in milliseconds.
    pub fn millis(&self, pattern: &Regex) -> Option<f64> {
        self.first(pattern).and_then(|[time]| millis(time))
    }

    /// The percentiles in rows of a rank and a time. The first row of a rank counts.
    pub fn percentiles(&self, row: &Regex) -> Summary {
        let rows: Vec<[&str; 2]> = self.all(row).collect();
        let at = |rank| millis(rows.iter().find(|[label, _]| label.parse() == Ok(rank))?[1]);
        Summary { max: at(100.0), ..percentiles(at) }
    }

    /// The counts in rows of a status and a count.
    pub fn statuses(&self, row: &Regex) -> Option<BTreeMap<u16, u64>> {
        self.all(row).map(|[status, count]| status.parse().ok().zip(count.parse().ok())).collect()
    }

    /// Marks a run that printed no figures. Its error text is not kept, since it may hold a secret.
    pub fn died(&self, mut run: PartialRun) -> Option<Reading> {
        let cause = self.first(pattern!(
            "(connection (?:reset by peer|refused|timed out)|timeout specified has expired|too many open files)"
        ));
        let cause = cause.map_or("it printed no figures".into(), |[cause]| cause.to_lowercase());
        run.failure = Some(format!("{}'s run died: {cause}", run.tool));
        Some(Ok(run))
    }
}
