//! Text that others wrote, made safe to show.

/// Text from a user, a file or a server, made unable to steer a terminal or break a line.
pub fn printable(text: &str) -> String {
    let is_bidi_control = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        // XML does not allow the last two.
        if c.is_control() || is_bidi_control(c) || matches!(c, '\u{fffe}' | '\u{ffff}') {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
    }
    shown
}
