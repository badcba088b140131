//! Conclusions from results. Pure functions: no I/O and no clock.

pub(crate) mod abort;
mod comparison;
pub mod contention;
mod likeness;
mod point;
mod pooled;
pub mod ranking;
mod regression;
mod requirements;
mod run;
mod samples;
mod searches;
mod sequence;
mod statistics;
pub mod step;
mod stopping;
mod study;
mod sum;
mod targets;
pub mod usage;
mod warnings;

pub use likeness::{LENGTH, repeats_differ};
pub use point::is_held_back;
pub use regression::RegressionLimit;
pub use requirements::check;
pub use run::judge;
pub use searches::compare_searches;
pub use sequence::as_outage;
pub use stopping::{LEAST_ROUNDS, look, precision_of};
pub use study::conclude;
pub use sum::sum_short_runs;

use crate::results::{Warning, WarningCode};

pub fn has(warnings: &[Warning], code: WarningCode) -> bool {
    warnings.iter().any(|warning| warning.code == code)
}

/// Groups in the order that their keys first appear.
pub fn group_by<T, K: Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut groups = indexmap::IndexMap::<K, Vec<T>>::new();
    items.into_iter().for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups.into_values().collect()
}
