//! Values that reach the server, and no output or result.

use std::cell::Cell;
use std::fmt::{self, Display};

use serde::{Serialize, Serializer};

use super::redact::REDACTED;

/// A value that is printed and saved as `REDACTED`. Only [`expose`](Self::expose) gives it.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret<T>(T);

impl<T> Secret<T> {
    /// The value itself, to be sent and never shown.
    pub fn expose(&self) -> &T {
        &self.0
    }
}

impl<T> From<T> for Secret<T> {
    fn from(value: T) -> Self {
        Self(value)
    }
}

impl<T> fmt::Debug for Secret<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(REDACTED)
    }
}

impl Serialize for Secret<String> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_masked(REDACTED, &self.0, serializer)
    }
}

thread_local! {
    /// serde passes no context to a value, so this tells a shard's job from a saved result.
    static IS_FOR_A_SHARD: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn serialize_masked<S: Serializer>(
    masked: impl Display,
    exposed: &str,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match IS_FOR_A_SHARD.get() {
        true => serializer.serialize_str(exposed),
        false => serializer.collect_str(&masked),
    }
}

/// A value with its secrets. Only a shard's job may be made from it.
pub(super) fn serialize_exposed(value: &impl Serialize) -> serde_json::Result<serde_json::Value> {
    IS_FOR_A_SHARD.set(true);
    let exposed = serde_json::to_value(value);
    IS_FOR_A_SHARD.set(false);
    exposed
}
