//! Notes and errors.

use std::io::Write;

use crate::render::printable;

/// Writes to stderr. If that is closed, there is nowhere left to complain.
pub fn say(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// Passes on a line that another program printed.
pub fn quote(line: &str) {
    say(&format!("  | {}\n", printable(line)));
}
