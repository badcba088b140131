//! One machine's share of a plan. The plan stays whole, and each shard derives its part by dealing
//! things out in turn, so that the parts add up exactly.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::PlanError;

/// The variables in which Open MPI, Slurm and Kubernetes give a process its rank, and the count.
/// The innermost launcher comes first: `mpirun` may run inside either of the others.
const RANK_VARIABLES: [(&str, Option<&str>); 3] = [
    ("OMPI_COMM_WORLD_RANK", Some("OMPI_COMM_WORLD_SIZE")),
    ("SLURM_PROCID", Some("SLURM_NTASKS")),
    ("JOB_COMPLETION_INDEX", None),
];

/// Shard `index` of `count`, counted from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// The most shards of one run.
    pub const MAX_COUNT: u64 = 100_000;
    /// The share of a run that is not split.
    pub(crate) const WHOLE: Self = Self { index: 0, count: 1 };

    /// Checks that `index` is one of `count`.
    pub fn new(index: u64, count: u64) -> Result<Self, PlanError> {
        if !(1..=Self::MAX_COUNT).contains(&count) {
            return Err(PlanError::new(format!("give 1 to {} shards", Self::MAX_COUNT)));
        }
        if index >= count {
            let last = count - 1;
            return Err(PlanError::new(format!(
                "shards count from 0: give 0 to {last} of {count}"
            )));
        }
        Ok(Self { index, count })
    }

    /// Reads `I/N`, or `auto` or `auto/N` with the environment's variables from `variable`.
    pub fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, PlanError> {
        let number = |text: &str| {
            text.trim().parse().map_err(|_| PlanError::new("give I/N, such as 0/4, or auto"))
        };
        let (index, count) = text.split_once('/').map_or((text, None), |(i, n)| (i, Some(n)));
        if index != "auto" {
            return Self::new(number(index)?, number(count.unwrap_or_default())?);
        }
        let (rank, size) = (RANK_VARIABLES.into_iter())
            .find_map(|(rank, size)| Some((variable(rank)?, size.and_then(&variable))))
            .ok_or_else(|| {
                PlanError::new(
                    "no rank is set: run it under mpirun, srun or an indexed Job, or give I/N",
                )
            })?;
        let count = match (count.map(number).transpose()?, size.as_deref().map(number).transpose()?)
        {
            (Some(given), Some(size)) if given != size => {
                return Err(PlanError::new(format!(
                    "{size} processes were started: start {given}"
                )));
            }
            (given, size) => given.or(size).ok_or_else(|| {
                PlanError::new("a Job does not tell its size: give it as auto/N, such as auto/4")
            })?,
        };
        Self::new(number(&rank)?, count)
    }

    /// Which shard this is, from 0.
    pub fn index(self) -> u64 {
        self.index
    }

    /// How many shards the run has.
    pub fn count(self) -> u64 {
        self.count
    }

    /// How many of `total` things it gets.
    pub(crate) fn share(self, total: u64) -> u64 {
        total.saturating_sub(self.index).div_ceil(self.count)
    }

    /// The number in the whole run of its own thing `own`.
    #[inline]
    pub(crate) fn number(self, own: u64) -> u64 {
        own * self.count + self.index
    }

    /// [`share`](Self::share), for things that are dealt out `batch` at a time.
    pub(crate) fn share_in_batches(self, total: u64, batch: u64) -> u64 {
        let whole = total / batch;
        self.share(whole) * batch + if whole % self.count == self.index { total % batch } else { 0 }
    }

    /// [`number`](Self::number), for things that are dealt out `batch` at a time.
    #[inline]
    pub(crate) fn number_in_batches(self, own: u64, batch: u64) -> u64 {
        if self.count == 1 {
            return own;
        }
        let first = (own / batch).saturating_mul(self.count * batch);
        first.saturating_add(self.index * batch + own % batch)
    }

    /// The row for its turn `turn`. It goes round its own rows, however far ahead of the others
    /// it is. With fewer rows than shards, a row has to be shared.
    #[inline]
    pub(crate) fn row(self, turn: u64, rows: u64) -> u64 {
        match if self.count == 1 { rows } else { self.share(rows) } {
            0 => self.index % rows,
            own => self.number(turn % own),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// Reads a shard with this process's environment.
pub fn parse_shard(text: &str) -> Result<Shard, PlanError> {
    Shard::parse(text, |name| std::env::var(name).ok())
}

/// Reads a moment: seconds since 1970, or RFC 3339 in UTC.
pub fn parse_moment(text: &str) -> Result<SystemTime, PlanError> {
    let since_epoch =
        text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    (since_epoch.and_then(|since| UNIX_EPOCH.checked_add(since)))
        .or_else(|| humantime::parse_rfc3339(text).ok())
        .ok_or_else(|| {
            PlanError::new("give seconds since 1970, or a UTC time such as 2030-01-31T12:00:00Z")
        })
}

/// A moment as seconds since 1970.
pub(crate) fn unix_seconds(moment: SystemTime) -> f64 {
    moment.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all(count: u64) -> impl Iterator<Item = Shard> {
        (0..count).map(move |index| Shard { index, count })
    }

    #[test]
    fn the_shards_get_every_number_once() {
        for (count, batch) in [(1, 1), (1, 4), (3, 1), (4, 8), (7, 3)] {
            for total in 0..100 {
                let own = |shard: Shard| {
                    (0..shard.share_in_batches(total, batch))
                        .map(move |own| shard.number_in_batches(own, batch))
                };
                let mut numbers: Vec<u64> = all(count).flat_map(own).collect();
                numbers.sort();
                assert_eq!(numbers, Vec::from_iter(0..total), "{count} shards, batches of {batch}");
            }
        }
    }

    #[test]
    fn a_shard_keeps_to_its_own_rows() {
        let rows = |shard: Shard, count| Vec::from_iter((0..4).map(|turn| shard.row(turn, count)));
        let of_seven: Vec<_> = all(3).map(|shard| rows(shard, 7)).collect();
        assert_eq!(of_seven, [[0, 3, 6, 0], [1, 4, 1, 4], [2, 5, 2, 5]]);
        assert_eq!(rows(Shard { index: 3, count: 4 }, 2), [1; 4]);
    }
}
