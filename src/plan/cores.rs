//! A set of CPU cores, written as `taskset -c` and `/proc` write it.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::error::PlanError;

/// The numbers of some cores, such as `0-3,8`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Cores(BTreeSet<usize>);

impl Cores {
    /// The size of the C library's `cpu_set_t`.
    const MAX: usize = 1024;

    /// Each core's number, rising.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().copied()
    }

    /// How many there are: one or more.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn of(cores: &[usize]) -> Option<Self> {
        (!cores.is_empty()).then(|| Self(cores.iter().copied().collect()))
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self(&self.0 | &other.0)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }
}

impl FromStr for Cores {
    type Err = PlanError;

    fn from_str(text: &str) -> Result<Self, PlanError> {
        let number =
            |text: &str| text.trim().parse::<usize>().ok().filter(|core| *core < Self::MAX);
        let mut cores = BTreeSet::new();
        for part in text.split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last) = (number(first).zip(number(last)))
                .filter(|(first, last)| first <= last)
                .ok_or_else(|| {
                    PlanError::new("give core numbers from 0 to 1023, such as 2, 0-3 or 0-3,8")
                })?;
            cores.extend(first..=last);
        }
        Ok(Self(cores))
    }
}

impl fmt::Display for Cores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cores = Vec::from_iter(self.iter());
        let ranges = cores.chunk_by(|a, b| a + 1 == *b).map(|range| match range {
            [first, .., last] => format!("{first}-{last}"),
            _ => range[0].to_string(),
        });
        f.write_str(&Vec::from_iter(ranges).join(","))
    }
}

impl From<Cores> for String {
    fn from(cores: Cores) -> Self {
        cores.to_string()
    }
}

impl TryFrom<String> for Cores {
    type Error = PlanError;

    fn try_from(text: String) -> Result<Self, PlanError> {
        text.parse()
    }
}
