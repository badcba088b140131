//! Reads a study file. A mistake in it names its line.

mod format;
mod syntax;

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Case, Study, StudyError, Target};
use crate::plan::text_file::{at_line, line_of, read_bytes, read_toml};
use crate::plan::units::{parse_count, parse_duration, parse_number};
use crate::plan::{Header, Plan, PlanError, RequestSpec, Scenario, Script, Workload, parse_method};
use format::{At, CaseTable, Headers, List, StudyFile, TargetTable};
use syntax::Mistake;

const MAX_BYTES: u64 = 16 << 20;

/// Also gives the files that it names, which a result must not replace.
pub fn load(path: &Path) -> Result<(Study, Vec<PathBuf>), StudyError> {
    let text = read_toml(path, MAX_BYTES)?;
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let mut reader = Reader { folder: folder.unwrap_or(Path::new(".")), inputs: vec![path.into()] };
    match syntax::parse(&text).and_then(|file| reader.study(&file)) {
        Ok(study) => Ok((study, reader.inputs)),
        Err(Mistake { offset, message }) => {
            Err(at_line(path, line_of(text.as_bytes(), offset), message).into())
        }
    }
}

impl Study {
    /// Reads a study file. Paths and commands in it are relative to its folder.
    pub fn from_file(path: &Path) -> Result<Self, StudyError> {
        Ok(load(path)?.0)
    }
}

impl<T> At<T> {
    fn mistake(&self, key: &str, reason: impl Display) -> Mistake {
        Mistake { offset: self.0.span().start, message: format!("{key}: {reason}") }
    }
}

/// A value, through the parser of its flag.
fn value<W: Display, T, E: Display>(
    key: &str,
    written: &Option<At<W>>,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<Option<T>, Mistake> {
    let parse = |at: &At<W>| parse(&at.to_string()).map_err(|why| at.mistake(key, why));
    written.as_ref().map(parse).transpose()
}

fn list<T, E: Display>(
    key: &str,
    written: &Option<At<List>>,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Vec<T>, Mistake> {
    let Some(at) = written else { return Ok(Vec::new()) };
    if at.items().is_empty() {
        return Err(at.mistake(key, "the list is empty: fill it or remove it"));
    }
    at.items()
        .iter()
        .map(|item| parse(&item.to_string()).map_err(|why| at.mistake(key, why)))
        .collect()
}

fn headers(written: &Option<Headers>) -> Result<Vec<Header>, Mistake> {
    (written.iter().flatten())
        .map(|(name, at)| Header::new(name, at).map_err(|why| at.mistake("headers", why)))
        .collect()
}

fn check_names<'a>(kind: &str, names: impl Iterator<Item = &'a At<String>>) -> Result<(), Mistake> {
    let mut seen = HashSet::new();
    for name in names {
        if name.trim().is_empty() {
            return Err(name.mistake("name", format!("it is empty: name the {kind}")));
        }
        if !seen.insert(name.trim()) {
            let reason = format!("duplicate {kind} {}: give each its own name", name.trim());
            return Err(name.mistake("name", reason));
        }
    }
    Ok(())
}

/// Changes a valid plan and checks it again, so that a broken limit is blamed on this change.
fn change(plan: &mut Plan, apply: impl FnOnce(&mut Plan)) -> Result<(), PlanError> {
    apply(plan);
    plan.validate()
}

struct Reader<'a> {
    folder: &'a Path,
    inputs: Vec<PathBuf>,
}

impl Reader<'_> {
    fn study(&mut self, file: &StudyFile) -> Result<Study, Mistake> {
        check_names("target", file.target.iter().map(|target| &target.name))?;
        check_names("case", file.case.iter().map(|case| &case.name))?;
        let targets =
            file.target.iter().map(|table| self.target(table)).collect::<Result<_, _>>()?;
        let mut study = Study::new(targets).map_err(|_| Mistake {
            offset: 0,
            message: "there is no target: add [[target]] with a name and a url".into(),
        })?;
        study.folder = self.folder.into();
        if !file.case.is_empty() {
            let cases = file.case.iter().map(|table| self.case(table, &study.base));
            study.cases = cases.collect::<Result<_, _>>()?;
        }

        let base = &mut study.base;
        value("duration", &file.duration, |text| {
            parse_duration(text).and_then(|time| change(base, |plan| plan.duration = Some(time)))
        })?;
        value("timeout", &file.timeout, |text| {
            parse_duration(text).and_then(|time| change(base, |plan| plan.timeout = time))
        })?;
        value("requests", &file.requests, |text| {
            parse_count(text).and_then(|count| change(base, |plan| plan.requests = Some(count)))
        })?;
        value("threads", &file.threads, |text| {
            parse_count(text).and_then(|count| change(base, |plan| plan.threads = count as usize))
        })?;
        study.warmup = value("warmup", &file.warmup, |text| -> Result<Duration, PlanError> {
            let time = parse_duration(text)?;
            change(&mut base.clone(), |plan| plan.warmup = time).map(|()| time)
        })?;
        study.connections = list("connections", &file.connections, |text| {
            let count = parse_count(text)? as usize;
            change(&mut base.clone(), |plan| plan.connections = count).map(|()| count)
        })?;
        study.rates = list("rate", &file.rate, str::parse)?;
        if let Some(rate) = &file.rate {
            study.validate().map_err(|why| rate.mistake("rate", why))?;
        }
        value("repeats", &file.repeats, |text| {
            study.repeats = parse_count(text)? as usize;
            study.validate()
        })?;
        study.base.requirements = list("require", &file.require, str::parse)?;
        if let Some(require) = &file.require {
            study.validate().map_err(|why| require.mistake("require", why))?;
        }
        Ok(study)
    }

    fn target(&mut self, table: &TargetTable) -> Result<Target, Mistake> {
        let url = table.url.trim().parse().map_err(|why| table.url.mistake("url", why))?;
        let defaults = Target::new(table.name.trim(), url);
        Ok(Target {
            headers: headers(&table.headers)?,
            start: value("start", &table.start, |script| self.command(script))?,
            start_timeout: value("start_timeout", &table.start_timeout, parse_duration)?
                .unwrap_or(defaults.start_timeout),
            reset: value("reset", &table.reset, |script| self.command(script))?,
            price: value("price", &table.price, parse_number)?,
            watch: list("watch", &table.watch, str::parse)?,
            ..defaults
        })
    }

    /// Only a command that begins with a plain path can be checked without running it.
    fn command(&mut self, script: &str) -> Result<String, String> {
        let program =
            script.split_whitespace().next().ok_or("it is empty: give a shell command")?;
        let is_plain = program.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
        if is_plain && program.contains('/') {
            self.input(program)?;
        }
        Ok(script.into())
    }

    fn input(&mut self, name: &str) -> Result<PathBuf, String> {
        let path: PathBuf = self.folder.join(name).components().collect();
        if !path.is_file() {
            return Err(format!(
                "there is no file {name}: give a path from the study file's folder"
            ));
        }
        self.inputs.push(path.clone());
        Ok(path)
    }

    fn body_file(&mut self, name: &str) -> Result<Vec<u8>, String> {
        read_bytes(&self.input(name)?, RequestSpec::MAX_BODY as u64).map_err(|why| why.to_string())
    }

    /// Compiled and not run, so that a typo in the last case does not wait for that case's turn.
    fn script(&mut self, name: &str) -> Result<PathBuf, String> {
        let path = self.input(name)?;
        // A run refuses a file that cannot be read, and takes a larger one.
        let code = read_bytes(&path, MAX_BYTES).unwrap_or_default();
        match mlua::Lua::new().load(code).set_name(format!("@{name}")).into_function() {
            Err(mlua::Error::SyntaxError { message, .. }) => Err(message),
            _ => Ok(path),
        }
    }

    fn workload(&mut self, table: &CaseTable) -> Result<Option<Workload>, Mistake> {
        let script = value("script", &table.script, |name| self.script(name))?;
        if let (None, Some(args)) = (&script, &table.script_args) {
            return Err(args.mistake("script_args", "the case has no script: add one"));
        }
        if let (Some(_), Some(scenario)) = (&script, &table.scenario) {
            return Err(scenario.mistake("scenario", "the case has a script already: remove one"));
        }
        let scenario = value("scenario", &table.scenario, |name| {
            Scenario::load(&self.input(name)?).map_err(|why| why.to_string())
        })?;
        if let Some(scenario) = scenario {
            return Ok(Some(Workload::Scenario(scenario.into())));
        }
        let args = table.script_args.as_deref().cloned().unwrap_or_default();
        Ok(script.map(|path| Workload::Script(Script { path, args })))
    }

    fn case(&mut self, table: &CaseTable, base: &Plan) -> Result<Case, Mistake> {
        if let (Some(_), Some(file)) = (&table.body, &table.body_file) {
            return Err(file.mistake("body_file", "the case has a body already: remove one"));
        }
        let from_file = value("body_file", &table.body_file, |name| self.body_file(name))?;
        let case = Case {
            name: table.name.trim().into(),
            path: value("path", &table.path, |path| match path.trim() {
                url if url.starts_with("http://") || url.starts_with("https://") => {
                    Err(PlanError::new("give only the path: the server is the target's url"))
                }
                path => base.target.with_path(path).map(|_| path.to_owned()),
            })?,
            method: value("method", &table.method, |method| parse_method(method.trim()))?,
            headers: headers(&table.headers)?,
            body: from_file
                .or(table.body.as_ref().map(|body| body.as_bytes().into()))
                .map(Into::into),
            workload: self.workload(table)?,
        };
        change(&mut base.clone(), |plan| case.apply(plan))
            .map_err(|why| table.name.mistake("case", why))?;
        Ok(case)
    }
}
