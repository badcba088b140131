//! Results as text. A live run and a saved one go through the same functions.

mod details;
mod notes;
pub(crate) mod progress;
mod table;
mod units;
mod wrk;
mod wrk2;
mod wrk_units;

pub use notes::notes;
pub use wrk::banner;

use crate::results::{FileError, RunResult};

/// What the text of a run includes besides wrk's summary.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct TextOptions {
    /// The percentile block: wrk's, or under a rate wrk2's.
    pub latency: bool,
    /// Under a rate, wrk2's block for the time from the real send too.
    pub uncorrected: bool,
    /// Tables of statuses, error causes, percentiles, connections and the generator's CPU.
    pub details: bool,
}

/// A run as text: [`banner`], then [`figures`].
pub fn text(run: &RunResult, options: TextOptions) -> Result<String, FileError> {
    Ok(banner(&run.plan, &run.url) + &figures(run, options)?)
}

/// The part of a run's text that is known once it has ended.
pub fn figures(run: &RunResult, options: TextOptions) -> Result<String, FileError> {
    let mut text = wrk::summary(run, options)?;
    if options.details {
        text += &details::tables(run)
            .iter()
            .map(|table| format!("\n{}", table.to_text()))
            .collect::<String>();
    }
    Ok(text)
}

/// Text from a user, a file or a server, made unable to steer a terminal or break a line.
pub fn printable(text: &str) -> String {
    let is_bidi_control = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || is_bidi_control(c) {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
    }
    shown
}
