//! What a reader can ask to see more of.

/// What the text of a run includes besides wrk's summary.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct TextOptions {
    /// The percentile block: wrk's, or under a rate wrk2's.
    pub latency: bool,
    /// Under a rate, wrk2's block for the time from the real send too.
    pub uncorrected: bool,
    /// The latency histogram, and tables of statuses, error causes, percentiles,
    /// connections and the generator's CPU.
    pub details: bool,
}
