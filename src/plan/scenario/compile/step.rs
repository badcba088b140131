//! One `[[step]]`.

use std::ops::RangeInclusive;
use std::time::Duration;

use http::{HeaderName, Method};
use toml::{Spanned, Value};

use super::Compiler;
use crate::plan::scenario::file::{ExpectFile, ExtractFile, Pairs, StepFile, Text};
use crate::plan::scenario::template::BadPlaceholder;
use crate::plan::scenario::{Body, Escape, Expect, Extractor, Pointer, Step, Template};
use crate::plan::text_file::read_bytes;
use crate::plan::units::parse_duration;
use crate::plan::{Header, PlanError, RequestSpec, parse_method, redact_query};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

impl Compiler<'_> {
    pub(super) fn step(
        &mut self,
        place: &Spanned<StepFile>,
        is_weighted: bool,
    ) -> Result<Step, PlanError> {
        let file = place.get_ref();
        let (body, content_type) = self.body(place)?;
        let method = match &file.method {
            Some(text) => self.method(text)?,
            None if body.is_some() => Method::POST,
            None => Method::GET,
        };
        let mut step = Step {
            name: self.step_name(place, &method)?,
            once: file.once,
            weight: self.weight(file, is_weighted)?,
            method,
            path: self.path(&file.path)?,
            headers: self.headers(&file.headers)?,
            content_type,
            body,
            follows_redirects: file.follow_redirects,
            extract: file
                .extract
                .iter()
                .map(|(name, how)| self.extractor(name, how))
                .collect::<Result<_, _>>()?,
            expect: self.expect(&file.expect)?,
            think: file
                .think
                .as_ref()
                .map_or(Ok(Duration::ZERO..=Duration::ZERO), |think| self.think(think))?,
            needs: Vec::new(),
        };
        let mut templates: Vec<&Template> =
            step.headers.iter().map(|(_, value)| value).chain([&step.path]).collect();
        templates.extend(
            step.expect.body_contains.iter().chain(step.expect.json.iter().map(|(_, value)| value)),
        );
        if let Some(Body::Template(body)) = &step.body {
            templates.push(body);
        }
        step.needs = templates.into_iter().flat_map(Template::variables).collect();
        Ok(step)
    }

    fn method(&self, text: &Text) -> Result<Method, PlanError> {
        match parse_method(text.get_ref()) {
            Ok(Method::CONNECT) => {
                Err(self.on(text, "CONNECT opens a tunnel and gets no reply to time: use --proxy"))
            }
            method => method.map_err(|problem| self.on(text, format!("method: {problem}"))),
        }
    }

    fn step_name(&self, place: &Spanned<StepFile>, method: &Method) -> Result<String, PlanError> {
        let file = place.get_ref();
        let is_taken = |name: &str| self.scenario.step_names().any(|earlier| earlier == name);
        match &file.name {
            Some(name) if is_taken(name.get_ref()) => {
                Err(self.on(name, format!("two steps are named {name}: give each its own name")))
            }
            Some(name) => Ok(name.get_ref().clone()),
            // Unnamed steps may share a path, or differ only in what is masked.
            None => {
                let plain = format!("{method} {}", redact_query(file.path.get_ref()));
                let numbered = (2..).map(|number| format!("{plain} ({number})"));
                let mut names = std::iter::once(plain.clone()).chain(numbered);
                Ok(names.find(|name| !is_taken(name)).expect("the numbers never end"))
            }
        }
    }

    /// If one step has a weight, those without have 1.
    fn weight(&self, file: &StepFile, is_weighted: bool) -> Result<Option<f64>, PlanError> {
        match &file.weight {
            Some(weight) if file.once => {
                Err(self.on(weight, "a step with once is never drawn: drop its weight"))
            }
            Some(weight) if !(*weight.get_ref() > 0.0 && *weight.get_ref() <= 1e9) => {
                Err(self.on(weight, "give a weight above 0, or remove the step"))
            }
            Some(weight) => Ok(Some(*weight.get_ref())),
            None => Ok((is_weighted && !file.once).then_some(1.0)),
        }
    }

    fn path(&self, path: &Text) -> Result<Template, PlanError> {
        let text = path.get_ref();
        if text.split(['?', '{']).next().is_some_and(|start| start.contains("://")) {
            return Err(
                self.on(path, "give a path such as /login: the server comes from the command line")
            );
        }
        self.template(path, text, Escape::Path, Escape::Component)
    }

    fn headers(&self, headers: &Pairs<Value>) -> Result<Vec<(String, Template)>, PlanError> {
        let header = |(name, value): (&Text, &Value)| {
            let header = Header::new(name.get_ref(), &self.scalar(name, value)?)
                .map_err(|problem| self.on(name, problem))?;
            if header.is("content-length") || header.is("transfer-encoding") {
                return Err(
                    self.on(name, "throng sends the body's length itself: drop this header")
                );
            }
            let filled = Escape::for_header(&header);
            Ok((header.name().into(), self.template(name, header.value(), Escape::None, filled)?))
        };
        headers.iter().map(header).collect()
    }

    fn body(
        &mut self,
        place: &Spanned<StepFile>,
    ) -> Result<(Option<Body>, Option<&'static str>), PlanError> {
        let StepFile { json, form, body, body_file, headers, .. } = place.get_ref();
        Ok(match (json, form, body, body_file) {
            (None, None, None, None) => (None, None),
            (Some(json), None, None, None) => {
                (Some(Body::Template(self.json(place, json)?)), Some(JSON))
            }
            (None, Some(form), None, None) => (Some(Body::Template(self.form(form)?)), Some(FORM)),
            (None, None, Some(text), None) => {
                let declared = headers
                    .iter()
                    .find(|(name, _)| name.get_ref().eq_ignore_ascii_case("content-type"));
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
            (None, None, None, Some(name)) => {
                let bytes = read_bytes(&self.beside(name), RequestSpec::MAX_BODY as u64);
                (Some(Body::File(bytes.map_err(|problem| self.on(name, problem))?.into())), None)
            }
            _ => {
                return Err(self
                    .on(place, "a step has one body: keep one of json, form, body and body_file"));
            }
        })
    }

    fn json<T>(&self, place: &Spanned<T>, value: &Value) -> Result<Template, PlanError> {
        let mut template = Template::default();
        self.push_json(&mut template, value).map_err(|bad| self.placed(place, bad))?;
        Ok(template)
    }

    /// toml has limited the depth.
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

    fn extractor(&self, name: &Text, how: &ExtractFile) -> Result<(usize, Extractor), PlanError> {
        let extractor = match (&how.json, &how.header, &how.regex) {
            (Some(pointer), None, None) => Extractor::Json(self.pointer(name, pointer)?),
            (None, Some(header), None) => Extractor::Header(
                header
                    .parse::<HeaderName>()
                    .map_err(|_| self.on(name, "give a header's name, such as Location"))?,
            ),
            (None, None, Some(pattern)) => {
                Extractor::Regex(regex::bytes::Regex::new(pattern).map_err(|error| {
                    let reason = error.to_string();
                    let reason =
                        reason.lines().last().unwrap_or_default().trim_start_matches("error: ");
                    self.on(name, format!("the regular expression is not valid: {reason}"))
                })?)
            }
            _ => return Err(self.on(name, "give exactly one of json, header and regex")),
        };
        Ok((
            self.scenario.variable(name.get_ref()).expect("every extracted name was declared"),
            extractor,
        ))
    }

    fn pointer(&self, place: &Text, text: &str) -> Result<Pointer, PlanError> {
        if !text.is_empty() && !text.starts_with('/') {
            return Err(self.on(place, "a JSON pointer starts with /, such as /items/0/id"));
        }
        Ok(text
            .split('/')
            .skip(1)
            .map(|token| token.replace("~1", "/").replace("~0", "~"))
            .collect())
    }

    fn expect(&self, file: &ExpectFile) -> Result<Expect, PlanError> {
        let statuses = file.status.as_ref().map_or(Ok(Vec::new()), |place| {
            let value = place.get_ref();
            let status = |value: &Value| {
                value
                    .as_integer()
                    .filter(|status| (200..1000).contains(status))
                    .map(|status| status as u16)
            };
            let statuses: Option<Vec<u16>> = value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice)
                .iter()
                .map(status)
                .collect();
            statuses.ok_or_else(|| {
                self.on(place, "give a status such as 200, or a list such as [200, 201]")
            })
        })?;
        let contains =
            |text: &Text| self.template(text, text.get_ref(), Escape::None, Escape::None);
        let json = |(pointer, value): (&Text, &Value)| {
            Ok((self.pointer(pointer, pointer.get_ref())?, self.json(pointer, value)?))
        };
        Ok(Expect {
            statuses,
            body_contains: file.body_contains.as_ref().map(contains).transpose()?,
            json: file.json.iter().map(json).collect::<Result<_, PlanError>>()?,
        })
    }

    fn think(&self, place: &Spanned<Value>) -> Result<RangeInclusive<Duration>, PlanError> {
        const LONGEST: Duration = Duration::from_secs(24 * 3600);
        let text = self.scalar(place, place.get_ref())?;
        let (least, most) = text.split_once("..").unwrap_or((&text, &text));
        // A bare `100` could mean seconds or milliseconds.
        let time = |text: &str| {
            let is_bare = text.parse::<f64>().is_ok_and(|number| number != 0.0);
            parse_duration(text).ok().filter(|_| !is_bare)
        };
        match (time(least.trim()), time(most.trim())) {
            (Some(least), Some(most)) if least <= most && most <= LONGEST => Ok(least..=most),
            _ => Err(self.on(
                place,
                "give think a time with its unit, up to 24h, such as \"100ms\", or a range, such as \"100ms..2s\"",
            )),
        }
    }
}
