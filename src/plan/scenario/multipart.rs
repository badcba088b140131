//! Writes a `multipart/form-data` body (RFC 7578), for `-F` and for a scenario's steps.

use std::path::Path;
use std::sync::LazyLock;

use super::template::{Escape, Piece, Template};
use crate::plan::PlanError;
use crate::plan::request::{Header, RequestSpec};
use crate::plan::text_file::read_bytes;

/// It is random, so that no file or value holds it.
pub static BOUNDARY: LazyLock<String> =
    LazyLock::new(|| format!("throng-{:032x}", fastrand::u128(..)));
pub static CONTENT_TYPE: LazyLock<String> =
    LazyLock::new(|| format!("multipart/form-data; boundary={}", *BOUNDARY));

/// These are the endings that curl knows.
const TYPES: [(&str, &str); 10] = [
    ("gif", "image/gif"),
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("png", "image/png"),
    ("svg", "image/svg+xml"),
    ("txt", "text/plain"),
    ("htm", "text/html"),
    ("html", "text/html"),
    ("pdf", "application/pdf"),
    ("xml", "application/xml"),
];

pub struct Part {
    name: String,
    content: Template,
    filename: Option<Template>,
    content_type: Option<String>,
}

impl Part {
    pub fn field(name: &str, content: Template) -> Self {
        Self { name: name.into(), content, filename: None, content_type: None }
    }

    /// A field whose value is in a file.
    pub fn read(name: &str, path: &Path) -> Result<Self, PlanError> {
        let bytes = read_bytes(path, RequestSpec::MAX_BODY as u64)?;
        Ok(Self::field(name, Template(vec![Piece::Text(bytes)])))
    }

    pub fn upload(name: &str, path: &Path) -> Result<Self, PlanError> {
        let part = Self {
            content_type: Some("application/octet-stream".into()),
            ..Self::read(name, path)?
        };
        let filename = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(part.named(Template::of_text(&filename, Escape::PartName)))
    }

    /// Gives it a file's name, and the type that the name's ending stands for.
    pub fn named(self, filename: Template) -> Self {
        let end = match filename.0.last() {
            Some(Piece::Text(text)) => String::from_utf8_lossy(text).to_lowercase(),
            _ => String::new(),
        };
        let known = TYPES.iter().find(|(ending, _)| end.ends_with(&format!(".{ending}")));
        let content_type = known.map(|(_, kind)| (*kind).into()).or(self.content_type);
        Self { filename: Some(filename), content_type, ..self }
    }

    pub fn typed(self, content_type: &str) -> Result<Self, PlanError> {
        let header = Header::new("Content-Type", content_type)?;
        Ok(Self { content_type: Some(header.value().into()), ..self })
    }
}

pub fn body(parts: Vec<Part>) -> Template {
    let mut body = Template::default();
    for Part { name, content, filename, content_type } in parts {
        let start = format!("--{}\r\nContent-Disposition: form-data; name=\"", *BOUNDARY);
        body.push_text(&start, Escape::None);
        body.push_text(&name, Escape::PartName);
        if let Some(filename) = filename {
            body.push_text("\"; filename=\"", Escape::None);
            body.0.extend(filename.0);
        }
        let kind = content_type.map(|kind| format!("Content-Type: {kind}\r\n")).unwrap_or_default();
        body.push_text(&format!("\"\r\n{kind}\r\n"), Escape::None);
        body.0.extend(content.0);
        body.push_text("\r\n", Escape::None);
    }
    body.push_text(&format!("--{}--\r\n", *BOUNDARY), Escape::None);
    body
}
