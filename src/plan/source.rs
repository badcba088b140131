//! Where a plan's requests come from: the files that it names, and what they hold once read.

use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use clap::builder::{OsStringValueParser, TypedValueParser};
use http::Method;
use serde::Serialize;

use super::contents::outline;
use super::form::{self, FormField};
use super::text_file::read_bytes;
use super::{Contents, PlanError, RequestSpec, Scenario, Secret, UrlList, as_text};

/// The body, and the files that make requests vary.
#[derive(Debug, Clone, Default, PartialEq, clap::Args, Serialize)]
#[command(next_help_heading = "Request")]
#[non_exhaustive]
pub struct Source {
    /// The body
    #[arg(long, value_name = "TEXT", conflicts_with = "body_file", allow_hyphen_values = true)]
    #[arg(value_parser = OsStringValueParser::new().map(|it| Secret::from(Bytes::from(it.into_vec()))))]
    #[serde(skip)]
    pub body: Option<Secret<Bytes>>,
    /// The body, from a file
    #[arg(long, value_name = "FILE")]
    #[serde(serialize_with = "as_text::path")]
    pub body_file: Option<PathBuf>,
    /// A field of a multipart body, repeatable: name=value, or name=@FILE for an upload
    #[arg(short = 'F', long, value_name = "NAME=VALUE", conflicts_with_all = ["body", "body_file"])]
    pub form: Vec<FormField>,
    /// A wrk Lua script. Arguments after the URL go to its init()
    #[arg(short, long, value_name = "FILE")]
    #[serde(serialize_with = "as_text::path")]
    pub script: Option<PathBuf>,
    /// Passed to the script's init()
    #[arg(long, hide = true)]
    pub script_args: Vec<Secret<String>>,
    /// Steps for each virtual user, in TOML, or a k6 script. The URL is the base of their paths
    #[arg(long, value_name = "FILE", conflicts_with_all = ["script", "urls"])]
    #[serde(serialize_with = "as_text::path")]
    pub scenario: Option<PathBuf>,
    /// A variable for a k6 script's __ENV, which is kept secret; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable)]
    pub env: Vec<Secret<String>>,
    /// Cycle through the URLs or paths in this file, one a line, or through an access log
    #[arg(long, value_name = "FILE", conflicts_with = "script")]
    #[serde(serialize_with = "as_text::path")]
    pub urls: Option<PathBuf>,
    /// What makes a reply ok, as on a scenario's step: { status = 200, body_contains = "Hello" }
    #[arg(long, hide = true, value_parser = parse_expect)]
    pub expect: Option<Secret<String>>,
}

pub(crate) fn parse_variable(text: &str) -> Result<Secret<String>, PlanError> {
    let name = text.split('=').next().unwrap_or_default();
    match !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        true => Ok(text.to_owned().into()),
        false => {
            Err(PlanError::new("give NAME=VALUE, with only letters, digits and _ in the name"))
        }
    }
}

/// The names and values of variables that [`parse_variable`] took.
pub(crate) fn split_variables(variables: &[Secret<String>]) -> Vec<(String, String)> {
    let pairs = variables.iter().map(|it| it.expose().split_once('=').unwrap_or((it.expose(), "")));
    pairs.map(|(name, value)| (name.into(), value.into())).collect()
}

fn is_k6_script(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["js", "mjs", "cjs", "ts", "mts", "cts"].iter().any(|it| extension.eq_ignore_ascii_case(it))
}

fn parse_expect(table: &str) -> Result<Secret<String>, PlanError> {
    Scenario::expecting(table).map(|_| table.to_owned().into())
}

/// A [`Source`] with its files read.
#[derive(Debug, Clone)]
pub(crate) struct Loaded {
    pub workload: Workload,
    pub body: Option<Secret<Bytes>>,
    pub contents: Option<Contents>,
}

/// The plans that are made from a loaded one share this, so that a study reads each file once.
pub(super) type Cache = Arc<Mutex<Vec<(Source, Loaded)>>>;

impl Source {
    pub(super) fn load(&self, cache: &Cache) -> Result<Loaded, PlanError> {
        let mut cache = cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, loaded)) = cache.iter().find(|(source, _)| source == self) {
            return Ok(loaded.clone());
        }
        let workload = match (&self.script, &self.scenario, &self.urls) {
            (Some(path), None, None) => {
                let args = self.script_args.iter().map(|arg| arg.expose().clone()).collect();
                Workload::Script(Script { path: path.clone(), args })
            }
            (None, Some(path), None) if is_k6_script(path) => Workload::K6(path.clone()),
            (None, Some(path), None) => Workload::Scenario(Scenario::load(path)?.into()),
            (None, None, Some(path)) => Workload::Urls(UrlList::load(path)?.into()),
            (None, None, None) => Workload::Fixed,
            _ => return Err(PlanError::new("give only one of -s, --scenario and --urls")),
        };
        let body = match (&self.body, &self.body_file, &self.form[..]) {
            (body, None, []) => body.clone(),
            (None, None, fields) => Some(Bytes::from(form::body(fields)?).into()),
            (None, Some(path), []) => {
                let bytes = read_bytes(path, RequestSpec::MAX_BODY as u64)
                    .map_err(|error| PlanError::new(format!("--body-file: {error}")))?;
                Some(Bytes::from(bytes).into())
            }
            _ => return Err(PlanError::new("give only one of --body, --body-file and -F")),
        };
        let mut files = workload.files();
        files.extend(self.form.iter().filter_map(FormField::file));
        let contents = (body.is_some() || self.expect.is_some() || !files.is_empty()).then(|| {
            // The boundary of a form differs from run to run, so its fields stand in for it.
            let fields =
                Vec::from_iter(self.form.iter().map(|field| field.written(true))).join("\0");
            let body = body.as_ref().filter(|_| fields.is_empty());
            let body = body.map_or(fields.as_bytes(), |body| body.expose());
            let args = self
                .script_args
                .iter()
                .chain(&self.expect)
                .chain(&self.env)
                .map(|arg| arg.expose().as_bytes());
            let outline = outline([&self.script, &self.scenario, &self.urls]);
            Contents::of(&outline, [body].into_iter().chain(args), &files)
        });
        let loaded = Loaded { workload, body, contents };
        cache.push((self.clone(), loaded.clone()));
        Ok(loaded)
    }
}

/// Where requests come from.
#[derive(Debug, Clone, Default)]
pub(crate) enum Workload {
    /// The same request every time.
    #[default]
    Fixed,
    /// A wrk Lua script.
    Script(Script),
    /// Several steps for each virtual user. The URL is the base of their paths.
    Scenario(Arc<Scenario>),
    /// The default function of a k6 script.
    K6(PathBuf),
    /// The same request to each path of a list in turn.
    Urls(Arc<UrlList>),
}

impl Workload {
    /// The names of its steps. Requests that are written together count together, so a pipelined
    /// list has none.
    pub(crate) fn step_names(&self, method: &Method, pipeline: usize) -> Vec<String> {
        match self {
            Self::Scenario(scenario) => scenario.step_names().map(String::from).collect(),
            Self::Urls(list) if pipeline == 1 => list.step_names(method),
            _ => Vec::new(),
        }
    }

    /// What the user should hear about its files before the run.
    pub(crate) fn note(&self) -> Option<String> {
        if let Self::Urls(list) = self { list.note() } else { None }
    }

    /// What it reads. Any argument of a script may be a file's name.
    pub(crate) fn files(&self) -> Vec<&Path> {
        match self {
            Self::Fixed => Vec::new(),
            Self::K6(path) => vec![path],
            Self::Script(Script { path, args }) => {
                args.iter().map(Path::new).chain([&**path]).collect()
            }
            Self::Scenario(scenario) => scenario.files().collect(),
            Self::Urls(list) => list.files().collect(),
        }
    }
}

/// A wrk Lua script and its arguments.
#[derive(Clone)]
pub(crate) struct Script {
    /// The file.
    pub path: PathBuf,
    /// What `init(args)` receives after the URL.
    pub args: Vec<String>,
}

/// This shows only its name, since the arguments may hold secrets.
impl fmt::Debug for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Script").field(&self.path).finish()
    }
}
