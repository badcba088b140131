//! Files that users write.

use std::fmt::Display;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::PlanError;

/// All of a file, if it is no larger than `most` bytes.
pub(crate) fn read_bytes(path: &Path, most: u64) -> Result<Vec<u8>, PlanError> {
    let mut bytes = Vec::new();
    let size = std::fs::File::open(path).and_then(|file| match file.metadata()?.len() {
        size if size > most => Ok(size),
        size => {
            bytes.reserve_exact(size as usize);
            file.take(most + 1).read_to_end(&mut bytes).map(|size| size as u64)
        }
    });
    let path = path.display();
    match size {
        Ok(size) if size <= most => Ok(bytes),
        Ok(_) => {
            Err(PlanError::new(format!("{path} is over {} MiB: use a smaller file", most >> 20)))
        }
        Err(error) => Err(PlanError::new(format!("cannot read {path}: {error}; check the path"))),
    }
}

/// UTF-8 text without its byte order mark.
pub(crate) fn read_text(path: &Path, most: u64) -> Result<String, PlanError> {
    let mut text = String::from_utf8(read_bytes(path, most)?).map_err(|error| {
        let line = line_of(error.as_bytes(), error.utf8_error().valid_up_to());
        at_line(path, line, "it is not UTF-8 text: save it as UTF-8")
    })?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}

/// TOML as people save and paste it: without CRLF, which multi-line strings would keep, or
/// no-break spaces outside strings. Lines keep their numbers.
pub(crate) fn read_toml(path: &Path, most: u64) -> Result<String, PlanError> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let source = r#""""(?s:\\.|.)*?"""|'''(?s:.)*?'''|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#.*|([\u{a0}\u{202f}])"#;
        Regex::new(source).expect("the pattern is valid")
    });
    let text = read_text(path, most)?.replace("\r\n", "\n");
    if text.trim_start().starts_with("```") {
        return Err(at_line(path, 1, "it starts with a Markdown fence: remove the lines of ```"));
    }
    let replace = |token: &Captures| token.get(1).map_or(&token[0], |_| " ").to_owned();
    Ok(TOKEN.replace_all(&text, replace).into_owned())
}

pub(crate) fn line_of(text: &[u8], offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text[..offset]).count()
}

pub(crate) fn at_line(path: &Path, line: usize, problem: impl Display) -> PlanError {
    // A problem may quote the file, whose text must not break the line or steer the terminal.
    PlanError::new(format!("{}:{line}: {problem}", path.display()).replace(char::is_control, " "))
}
