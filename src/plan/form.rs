//! `-F`: the fields of a multipart body, written as for curl.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Serialize, Serializer};

use super::scenario::multipart::{self, Part};
use super::scenario::{Escape, Template};
use super::secret::serialize_masked;
use super::text_file::check_is_name;
use super::{PlanError, REDACTED};

/// `name=value`, `name=@FILE` or `name=<FILE`, with an optional `;type=` and `;filename=`.
#[derive(Clone, PartialEq)]
pub struct FormField {
    name: String,
    content: Content,
    content_type: Option<String>,
    filename: Option<String>,
}

#[derive(Clone, PartialEq)]
enum Content {
    Text(String),
    TextInFile(PathBuf),
    Upload(PathBuf),
}

impl FromStr for FormField {
    type Err = PlanError;

    fn from_str(text: &str) -> Result<Self, PlanError> {
        let (name, value) = (text.split_once('=').filter(|(name, _)| !name.is_empty()))
            .ok_or_else(|| PlanError::new("give name=value or name=@FILE"))?;
        let (word, mut rest) = split_word(value.strip_prefix(['@', '<']).unwrap_or(value));
        let path = || PathBuf::from(if word == "-" { "/dev/stdin" } else { &word });
        let content = match value.chars().next() {
            Some('@') => Content::Upload(path()),
            Some('<') => Content::TextInFile(path()),
            _ => Content::Text(word),
        };
        let mut field = Self { name: name.into(), content, content_type: None, filename: None };
        while let Some((key, after)) = rest.split_once('=') {
            let option = match key.trim_start_matches([';', ' ']).to_lowercase().as_str() {
                "type" => &mut field.content_type,
                "filename" => &mut field.filename,
                _ => return Err(PlanError::new("only ;type= and ;filename= may follow the value")),
            };
            let word;
            (word, rest) = split_word(after);
            *option = Some(word);
        }
        Ok(field)
    }
}

/// The text up to the next option, or within quotes, and the options that follow it.
fn split_word(text: &str) -> (String, &str) {
    const OPTION: &str = "(?i:; *(?:type|filename|headers|encoder)=.*)";
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        let source = format!(r#"(?s)^(?:"((?:\\.|[^"\\])*)"|(.*?))({OPTION}?)$"#);
        Regex::new(&source).expect("the pattern is valid")
    });
    let found = WORD.captures(text).expect("the pattern matches any text");
    let unquoted = |quoted: &str| {
        Vec::from_iter(quoted.split(r"\\").map(|part| part.replace("\\\"", "\""))).join("\\")
    };
    let word = found.get(1).map_or_else(|| found[2].to_owned(), |it| unquoted(it.as_str()));
    (word, found.get(3).map_or("", |options| options.as_str()))
}

impl FormField {
    pub(crate) fn file(&self) -> Option<&Path> {
        match &self.content {
            Content::Text(_) => None,
            Content::TextInFile(path) | Content::Upload(path) => Some(path),
        }
    }

    /// The flag's value with its secret, and with its file at the place that `relocate` gives.
    pub(crate) fn relocated<E>(
        mut self,
        relocate: impl FnOnce(&Path) -> Result<PathBuf, E>,
    ) -> Result<String, E> {
        if let Content::TextInFile(path) | Content::Upload(path) = &mut self.content {
            *path = relocate(path)?;
        }
        Ok(self.written(true))
    }

    pub(super) fn written(&self, exposes: bool) -> String {
        let quoted = |word: &str| match word.contains([';', '"']) || word.starts_with(['@', '<']) {
            true => format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"")),
            false => word.into(),
        };
        let value = match &self.content {
            Content::Text(text) => quoted(if exposes { text } else { REDACTED }),
            Content::TextInFile(path) => format!("<{}", quoted(&path.to_string_lossy())),
            Content::Upload(path) => format!("@{}", quoted(&path.to_string_lossy())),
        };
        let kind = self.content_type.iter().map(|kind| format!(";type={}", quoted(kind)));
        let filename = self.filename.iter().map(|name| format!(";filename={}", quoted(name)));
        format!("{}={value}{}", self.name, String::from_iter(kind.chain(filename)))
    }

    fn part(&self) -> Result<Part, PlanError> {
        self.file().map_or(Ok(()), check_is_name)?;
        let mut part = match &self.content {
            Content::Text(text) => Part::field(&self.name, Template::of_text(text, Escape::None)),
            Content::TextInFile(path) => Part::read(&self.name, path)?,
            Content::Upload(path) => Part::upload(&self.name, path)?,
        };
        if let Some(filename) = &self.filename {
            part = part.named(Template::of_text(filename, Escape::PartName));
        }
        self.content_type.iter().try_fold(part, |part, kind| part.typed(kind))
    }
}

/// Reads the fields' files.
pub(super) fn body(fields: &[FormField]) -> Result<Vec<u8>, PlanError> {
    let parts = fields.iter().map(FormField::part).collect::<Result<_, _>>();
    let parts = parts.map_err(|problem| PlanError::new(format!("-F: {problem}")))?;
    Ok(multipart::body(parts).constant().expect("a field has no placeholders"))
}

impl Serialize for FormField {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_masked(self.written(false), &self.written(true), serializer)
    }
}

impl fmt::Debug for FormField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written(false))
    }
}
