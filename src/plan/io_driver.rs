//! The I/O drivers by name.

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How sockets are driven.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum IoDriver {
    /// Linux's io_uring.
    Uring,
    /// tokio's own driver: epoll or kqueue.
    Portable,
}

impl IoDriver {
    pub(super) fn parser() -> impl TypedValueParser<Value = Option<Self>> {
        let names = Self::value_variants().iter().filter_map(Self::to_possible_value);
        PossibleValuesParser::new(["auto".into()].into_iter().chain(names))
            .map(|name| Self::from_str(&name, false).ok())
    }
}
