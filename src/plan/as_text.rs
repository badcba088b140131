//! Saves a setting in the form that its flag takes, for `#[serde(serialize_with)]`.

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Serialize, Serializer};

pub fn displayed<S: Serializer>(value: &Option<impl Display>, to: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(ToString::to_string).serialize(to)
}

pub fn each_displayed<S: Serializer>(values: &[impl Display], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(values.iter().map(ToString::to_string))
}

pub fn time<S: Serializer>(
    time: &(impl Copy + Into<Option<Duration>>),
    to: S,
) -> Result<S::Ok, S::Error> {
    displayed(&(*time).into().map(humantime::format_duration), to)
}

/// serde's own way fails on a name that is not UTF-8.
pub fn path<S: Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
    displayed(&path.as_ref().map(|path| path.display()), to)
}
