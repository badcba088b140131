//! A few lines on the terminal that are drawn again and again, and erased at the end.

use console::{Term, truncate_str};

/// Between frames the cursor rests on a blank line above the view, and each frame erases all below
/// it. Counting lines back up from the bottom would go wrong once a resize had wrapped them.
pub struct Screen(Term);

impl Screen {
    /// There is one if stderr is a terminal that can move its cursor.
    pub fn open() -> Option<Self> {
        let term = Term::buffered_stderr();
        (term.is_term() && !console::is_dumb()).then(|| Self(term))
    }

    /// `lines` is given the columns that it may fill.
    pub fn draw(&self, lines: impl FnOnce(usize) -> Vec<String>) {
        let term = &self.0;
        let (rows, columns) = term.size();
        let width = usize::from(columns).saturating_sub(1);
        let mut lines = lines(width);
        lines.truncate(usize::from(rows).saturating_sub(1));
        let frame: String =
            lines.iter().map(|line| format!("\r\n{}", truncate_str(line, width, ""))).collect();
        // A terminal that has gone away must not end the run.
        let _ = (term.clear_to_end_of_screen())
            .and_then(|()| term.write_str(&(frame + "\r")))
            .and_then(|()| term.move_cursor_up(lines.len()))
            .and_then(|()| term.flush());
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.draw(|_| Vec::new());
    }
}
