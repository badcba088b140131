//! One `[[step]]`.

use std::ops::RangeInclusive;
use std::time::Duration;

use http::{HeaderName, Method};
use toml::{Spanned, Value};

use super::Compiler;
use super::url::Destination;
use crate::plan::scenario::file::{ExpectFile, ExtractFile, Pairs, StepFile, Text};
use crate::plan::scenario::numbered;
use crate::plan::scenario::{Body, Escape, Expect, Extractor, Pointer, Step, Template};
use crate::plan::units::parse_duration;
use crate::plan::{Header, PlanError, parse_method};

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
        let mut headers = self.headers(&file.headers)?;
        let Destination { server, path, shown } = self.address(place, &mut headers)?;
        let unset = (0..self.is_set.len()).filter(|variable| file.once && !self.is_set[*variable]);
        let mut step = Step {
            name: self.step_name(file, format!("{method} {shown}"))?,
            once: file.once,
            renew_on: match &file.renew_on {
                Some(status) if !file.once => {
                    return Err(self.on(status, "only a once step is renewed: add once = true"));
                }
                statuses => self.statuses(statuses)?,
            },
            weight: self.weight(file, is_weighted)?,
            method,
            server,
            path,
            headers,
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
            unset: unset.collect(),
        };
        let mut templates: Vec<&Template> =
            step.headers.iter().map(|(_, value)| value).chain([&step.path]).collect();
        let Expect { body_contains, body_lacks, json, .. } = &step.expect;
        templates.extend(body_contains.iter().chain(body_lacks).chain(json.iter().map(|it| &it.1)));
        if let Some(Body::Template(body)) = &step.body {
            templates.push(body);
        }
        step.needs = templates.into_iter().flat_map(Template::variables).collect();
        Ok(step)
    }

    fn method(&self, text: &Text) -> Result<Method, PlanError> {
        match parse_method(text.get_ref()) {
            Ok(Method::CONNECT) => Err(self.on(
                text,
                "CONNECT opens a tunnel and gets no reply to time: give the run a proxy",
            )),
            method => method.map_err(|problem| self.on(text, format!("method: {problem}"))),
        }
    }

    fn step_name(&self, file: &StepFile, plain: String) -> Result<String, PlanError> {
        let is_taken = |name: &str| self.scenario.step_names().any(|earlier| earlier == name);
        match &file.name {
            Some(name) if is_taken(name.get_ref()) => {
                Err(self.on(name, format!("two steps are named {name}: give each its own name")))
            }
            Some(name) => Ok(name.get_ref().clone()),
            None => Ok(numbered(plain, is_taken)),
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

    pub(super) fn headers(
        &self,
        headers: &Pairs<Value>,
    ) -> Result<Vec<(String, Template)>, PlanError> {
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

    fn extractor(&self, name: &Text, how: &ExtractFile) -> Result<(usize, Extractor), PlanError> {
        let extractor = match (&how.json, &how.header, &how.cookie, &how.regex) {
            (Some(pointer), None, None, None) => Extractor::Json(self.pointer(name, pointer)?),
            (None, Some(header), None, None) => Extractor::Header(
                header
                    .parse::<HeaderName>()
                    .map_err(|_| self.on(name, "give a header's name, such as Location"))?,
            ),
            (None, None, Some(cookie), None) => Extractor::Cookie(cookie.clone()),
            (None, None, None, Some(pattern)) => {
                Extractor::Regex(regex::bytes::Regex::new(pattern).map_err(|error| {
                    let reason = error.to_string();
                    let reason =
                        reason.lines().last().unwrap_or_default().trim_start_matches("error: ");
                    self.on(name, format!("the regular expression is not valid: {reason}"))
                })?)
            }
            _ => return Err(self.on(name, "give exactly one of json, header, cookie and regex")),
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

    fn statuses(&self, place: &Option<Spanned<Value>>) -> Result<Vec<u16>, PlanError> {
        place.as_ref().map_or(Ok(Vec::new()), |place| {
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
        })
    }

    fn expect(&self, file: &ExpectFile) -> Result<Expect, PlanError> {
        if let Some(empty) = file.body_lacks.as_ref().filter(|text| text.get_ref().is_empty()) {
            return Err(self.on(empty, "every body holds the empty text: give body_lacks some"));
        }
        let text = |text: &Text| self.template(text, text.get_ref(), Escape::None, Escape::None);
        let json = |(pointer, value): (&Text, &Value)| {
            Ok((self.pointer(pointer, pointer.get_ref())?, self.json(pointer, value)?))
        };
        Ok(Expect {
            statuses: self.statuses(&file.status)?,
            body_contains: file.body_contains.as_ref().map(text).transpose()?,
            body_lacks: file.body_lacks.as_ref().map(text).transpose()?,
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
