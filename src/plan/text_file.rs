//! Files that users write.

use std::fmt::Display;
use std::io::Read;
use std::path::Path;

use regex::{Captures, regex};
use serde::de::DeserializeOwned;

use super::PlanError;

/// The error for a missing file repeats its name, so a header, a body or a URL must not get there.
pub(crate) fn check_is_name(path: &Path) -> Result<(), PlanError> {
    if path.to_string_lossy().contains([':', '=', '{', '@']) && !path.exists() {
        return Err(PlanError::new("there is no such file: give a file's path, and not its text"));
    }
    Ok(())
}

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

/// A text file, in which what cannot be decoded becomes U+FFFD, and whether there is any of that.
/// It is UTF-8, unless its byte order mark says UTF-16, as in what Windows PowerShell writes.
pub(crate) fn read_lossy(path: &Path, most: u64) -> Result<(String, bool), PlanError> {
    let bytes = read_bytes(path, most)?;
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    Ok((text.into_owned(), is_damaged))
}

/// A text file, all of which can be decoded.
pub(crate) fn read_text(path: &Path, most: u64) -> Result<String, PlanError> {
    let (text, is_damaged) = read_lossy(path, most)?;
    if is_damaged {
        let line = line_of(text.as_bytes(), text.find('\u{fffd}').unwrap_or_default());
        return Err(at_line(path, line, "it is not UTF-8 text: save it as UTF-8"));
    }
    Ok(text)
}

/// TOML as people save and paste it: without CRLF, which multi-line strings would keep, or
/// no-break spaces outside strings. Lines keep their numbers.
pub(crate) fn read_toml(path: &Path, most: u64) -> Result<String, PlanError> {
    let tokens = regex!(
        r#""""(?s:\\.|.)*?"""|'''(?s:.)*?'''|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#.*|([\u{a0}\u{202f}])"#
    );
    let text = read_text(path, most)?.replace("\r\n", "\n");
    if text.trim_start().starts_with("```") {
        return Err(at_line(path, 1, "it starts with a Markdown fence: remove the lines of ```"));
    }
    let replace = |token: &Captures| token.get(1).map_or(&token[0], |_| " ").to_owned();
    Ok(tokens.replace_all(&text, replace).into_owned())
}

pub(crate) fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, PlanError> {
    toml::from_str(text).map_err(|error| toml_error(path, text, &error))
}

/// An error with its line. It never repeats a value, which may be a secret.
pub(crate) fn toml_error(path: &Path, text: &str, error: &toml::de::Error) -> PlanError {
    let message = error.message();
    let expected = message.rsplit_once(", expected ").map(|(_, expected)| expected);
    let problem =
        match expected.filter(|_| message.starts_with("invalid") && message.contains(": ")) {
            Some("a sequence") => "start each step with [[step]], in two brackets".into(),
            Some("a map") => "this value has the wrong type: give { name = value }".into(),
            Some("f64") => "this value has the wrong type: give a number".into(),
            Some(expected) => format!("this value has the wrong type: give {expected}"),
            None => message
                .replace("unknown field", "unknown key")
                .replace("missing field", "add the missing key"),
        };
    at_line(path, line_of(text.as_bytes(), error.span().unwrap_or_default().start), problem)
}

pub(crate) fn line_of(text: &[u8], offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text[..offset]).count()
}

pub(crate) fn at_line(path: &Path, line: usize, problem: impl Display) -> PlanError {
    // A problem may quote the file, whose text must not break the line or steer the terminal.
    PlanError::new(format!("{}:{line}: {problem}", path.display()).replace(char::is_control, " "))
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
