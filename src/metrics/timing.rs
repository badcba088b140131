//! The times that are measured. Each is declared once, at the end of this file.

use std::ops::{Index, IndexMut};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::distribution::{BadHistogram, Distribution, EncodedHistogram};
use super::summary::Summary;

/// Each line gives a timing the key of its histogram. If its summary stands at the top of a result,
/// that key and a heading for tables follow.
macro_rules! timings {
    ($(#[doc = $doc:literal] $name:ident: $histogram:ident $(, $summary:ident, $title:literal)?;)*) => {
        /// A time that is measured.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Timing {
            $(#[doc = $doc] $name,)*
        }

        impl Timing {
            const ALL: &[Self] = &[$(Self::$name,)*];
        }

        /// The usual figures of each timing.
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct Summaries {
            $($(#[doc = $doc] pub $summary: Summary,)?)*
        }

        /// The histograms behind the figures. One without samples is null.
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[non_exhaustive]
        pub struct Histograms {
            $(#[doc = $doc] pub $histogram: Option<EncodedHistogram>,)*
            /// Each thread's completed requests a second, sampled every 100 ms: the `Req/Sec` row.
            pub thread_requests_per_sec: Option<EncodedHistogram>,
        }

        impl Summaries {
            /// Each summary with its timing, and its heading in a table.
            pub fn all(&self) -> Vec<(Timing, &'static str, Summary)> {
                vec![$($((Timing::$name, $title, self.$summary),)?)*]
            }
        }

        impl Timings {
            pub(crate) fn summaries(&self) -> Summaries {
                Summaries { $($($summary: self[Timing::$name].summary(),)?)* }
            }

            pub(crate) fn encode(&self, thread_rates: &Distribution) -> Histograms {
                Histograms {
                    $($histogram: self[Timing::$name].encode(),)*
                    thread_requests_per_sec: thread_rates.encode(),
                }
            }
        }

        impl Histograms {
            /// The histogram of one timing.
            pub fn of(&self, timing: Timing) -> &Option<EncodedHistogram> {
                match timing {
                    $(Timing::$name => &self.$histogram,)*
                }
            }

            /// The samples of every timing.
            pub fn decode(&self) -> Result<Timings, BadHistogram> {
                Ok(Timings([$(Distribution::decode(&self.$histogram)?,)*]))
            }
        }
    };
}

/// The samples of each [`Timing`], in nanoseconds.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Timings([Distribution; Timing::ALL.len()]);

impl Timings {
    pub(super) fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| ours.merge(theirs));
    }
}

impl Index<Timing> for Timings {
    type Output = Distribution;

    fn index(&self, timing: Timing) -> &Distribution {
        &self.0[timing as usize]
    }
}

impl IndexMut<Timing> for Timings {
    #[inline]
    fn index_mut(&mut self, timing: Timing) -> &mut Distribution {
        &mut self.0[timing as usize]
    }
}

timings! {
    /// From a request's start, or under a rate from when it was due, to its last byte.
    Latency: latency_ns, latency_ms, "Latency";
    /// From a request's real send to its last byte. Without a rate, latency's histogram is its own.
    Service: service_ns, service_ms, "Service";
    /// As latency, but to the reply's first byte.
    Ttfb: ttfb_ns, ttfb_ms, "First byte";
    /// The time to open a connection, handshakes included.
    Connect: connect_ns, connect_ms, "Connect";
    /// The time of a TLS handshake alone.
    Handshake: handshake_ns;
    /// The pauses that a scenario or a script asked for between requests.
    Think: think_ns, think_ms, "Think time";
}
