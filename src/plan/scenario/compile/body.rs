//! A step's body.

use toml::{Spanned, Value};

use super::Compiler;
use crate::plan::scenario::file::{Pairs, PartFile, Parts, StepFile, Text};
use crate::plan::scenario::multipart::{self, Part};
use crate::plan::scenario::template::BadPlaceholder;
use crate::plan::scenario::{Body, Escape, Template};
use crate::plan::text_file::read_bytes;
use crate::plan::{PlanError, RequestSpec};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

impl Compiler<'_> {
    pub(super) fn body(
        &mut self,
        place: &Spanned<StepFile>,
    ) -> Result<(Option<Body>, Option<&'static str>), PlanError> {
        let StepFile { json, form, multipart, body, body_file, headers, .. } = place.get_ref();
        let declared =
            headers.iter().find(|(name, _)| name.get_ref().eq_ignore_ascii_case("content-type"));
        Ok(match (json, form, multipart, body, body_file) {
            (None, None, None, None, None) => (None, None),
            (Some(json), None, None, None, None) => {
                (Some(Body::Template(self.json(place, json)?)), Some(JSON))
            }
            (None, Some(form), None, None, None) => {
                (Some(Body::Template(self.form(form)?)), Some(FORM))
            }
            (None, None, Some(fields), None, None) => {
                if let Some((name, _)) = declared {
                    return Err(self.on(
                        name,
                        "multipart sends its own Content-Type, with the boundary: drop this header",
                    ));
                }
                let body = Body::Template(self.multipart(fields)?);
                (Some(body), Some(multipart::CONTENT_TYPE.as_str()))
            }
            (None, None, None, Some(text), None) => {
                let declared =
                    declared.and_then(|(_, value)| value.as_str()).map(str::to_ascii_lowercase);
                let filled = match declared {
                    Some(kind) if kind.contains("json") => Escape::JsonText,
                    Some(kind) if kind.contains(FORM) => Escape::Component,
                    // The type may come from -H, which a scenario cannot see.
                    None if text.get_ref().trim_start().starts_with(['{', '['])
                        && text.get_ref().contains('"') =>
                    {
                        Escape::JsonText
                    }
                    _ => Escape::None,
                };
                let mut body = self.template(text, text.get_ref(), Escape::None, filled)?;
                body.quote_bare_json_values();
                (Some(Body::Template(body)), None)
            }
            (None, None, None, None, Some(name)) => {
                let bytes = read_bytes(&self.beside(name), RequestSpec::MAX_BODY as u64);
                (Some(Body::File(bytes.map_err(|problem| self.on(name, problem))?.into())), None)
            }
            _ => {
                return Err(self.on(
                    place,
                    "a step has one body: keep one of json, form, multipart, body and body_file",
                ));
            }
        })
    }

    pub(super) fn json<T>(&self, place: &Spanned<T>, value: &Value) -> Result<Template, PlanError> {
        let mut template = Template::default();
        self.push_json(&mut template, value).map_err(|bad| self.placed(place, bad))?;
        Ok(template)
    }

    /// The recursion is bounded, because the TOML parser limits nesting.
    fn push_json(&self, out: &mut Template, value: &Value) -> Result<(), BadPlaceholder> {
        let string =
            |out: &mut Template, text: &str| out.push_json_string(text, &|name| self.resolve(name));
        let (ends, members): (_, Vec<_>) = match value {
            Value::String(text) => return string(out, text),
            Value::Datetime(time) => return string(out, &time.to_string()),
            Value::Array(items) => (["[", "]"], items.iter().map(|item| (None, item)).collect()),
            Value::Table(table) => {
                (["{", "}"], table.iter().map(|(key, item)| (Some(key), item)).collect())
            }
            scalar => {
                out.push_text(
                    &serde_json::to_string(scalar).expect("numbers and booleans are JSON"),
                    Escape::None,
                );
                return Ok(());
            }
        };
        out.push_text(ends[0], Escape::None);
        for (index, (key, item)) in members.into_iter().enumerate() {
            out.push_text(if index > 0 { "," } else { "" }, Escape::None);
            if let Some(key) = key {
                string(out, key)?;
                out.push_text(":", Escape::None);
            }
            self.push_json(out, item)?;
        }
        out.push_text(ends[1], Escape::None);
        Ok(())
    }

    fn form(&self, fields: &Pairs<Value>) -> Result<Template, PlanError> {
        let mut form = Template::default();
        for (name, value) in fields {
            for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                form.push_text(if form.0.is_empty() { "" } else { "&" }, Escape::None);
                form.push_text(name.get_ref(), Escape::Component);
                form.push_text("=", Escape::None);
                form.0.extend(
                    self.template(
                        name,
                        &self.scalar(name, value)?,
                        Escape::Component,
                        Escape::Component,
                    )?
                    .0,
                );
            }
        }
        Ok(form)
    }

    fn multipart(&mut self, fields: &Pairs<Parts>) -> Result<Template, PlanError> {
        let files =
            fields.iter().flat_map(|(name, parts)| parts.0.iter().map(move |it| (name, it)));
        let parts = files.map(|(name, file)| self.part(name, file));
        Ok(multipart::body(parts.collect::<Result<_, _>>()?))
    }

    fn part(&mut self, name: &Text, file: &PartFile) -> Result<Part, PlanError> {
        let mut part = match (&file.value, &file.file) {
            (Some(value), None) => {
                let text = self.scalar(name, value)?;
                Part::field(name.get_ref(), self.template(name, &text, Escape::None, Escape::None)?)
            }
            (None, Some(path)) => Part::upload(name.get_ref(), &self.beside(path))
                .map_err(|problem| self.on(path, problem))?,
            _ => return Err(self.on(name, "give a part exactly one of file and value")),
        };
        if let Some(text) = &file.filename {
            part = part.named(self.template(
                text,
                text.get_ref(),
                Escape::PartName,
                Escape::PartName,
            )?);
        }
        let Some(kind) = &file.content_type else { return Ok(part) };
        part.typed(kind.get_ref()).map_err(|problem| self.on(kind, problem))
    }
}
