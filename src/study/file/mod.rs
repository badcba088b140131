//! Reads a study file. A mistake in it names its line.

mod matrix;
#[cfg(test)]
mod schema;
mod table;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use toml::de::DeTable;

use super::{Case, Slot, Study, StudyError, Target};
use crate::plan::text_file::{
    at_line, check_is_name, folder_of, line_of, read_bytes, read_toml, toml_error,
};
use crate::plan::units::{parse_duration, parse_number, parse_size};
use crate::plan::{Flag, FormField, Plan, PlanError, Settings};
use matrix::Matrix;
use table::{Entry, Mistake, Table};

const MAX_BYTES: u64 = 16 << 20;

impl Study {
    /// Reads a study file. Paths and commands in it are relative to its folder.
    pub fn from_file(path: &Path) -> Result<Self, StudyError> {
        let (study, file) = StudyFile::load(path)?;
        file.validate(&study).map(|()| study)
    }
}

/// Where each key of one table stands.
type Offsets = HashMap<String, usize>;

/// What is kept of a file until the command line has had its say, and the study can be checked.
pub struct StudyFile {
    /// Itself and the programs that it names, which a result must not replace.
    pub inputs: Vec<PathBuf>,
    path: PathBuf,
    text: String,
    top: Offsets,
    targets: HashMap<String, Offsets>,
    cases: HashMap<String, Offsets>,
}

impl StudyFile {
    pub fn load(path: &Path) -> Result<(Study, Self), StudyError> {
        let text = read_toml(path, MAX_BYTES)?;
        let root = DeTable::parse(&text).map_err(|error| toml_error(path, &text, &error))?;
        let mut file = Self {
            inputs: vec![path.into()],
            path: path.into(),
            text: text.clone(),
            top: Offsets::new(),
            targets: HashMap::new(),
            cases: HashMap::new(),
        };
        match Table::new(root.get_ref(), 0).and_then(|top| file.study(top)) {
            Ok(study) => Ok((study, file)),
            Err(Mistake { offset, message }) => Err(file.at(offset, message)),
        }
    }

    /// Checks the study as a sweep.
    pub fn validate(&self, study: &Study) -> Result<(), StudyError> {
        self.check_each(study, Study::check_run)
    }

    /// Blames an error on the first key that it names and that the file gives to the run.
    pub fn check_each(
        &self,
        study: &Study,
        check: fn(&Study, &Slot) -> Result<(), StudyError>,
    ) -> Result<(), StudyError> {
        let blame = |error: StudyError, tables: &[&Offsets]| {
            let message = error.to_string();
            let mut keys = message.split('`').skip(1).step_by(2);
            let place = |key| tables.iter().find_map(|table| table.get(key));
            keys.find_map(place).map_or(error, |offset| self.at(*offset, &message))
        };
        study.check_design().map_err(|error| blame(error, &[&self.top]))?;
        study.round(0).iter().try_for_each(|slot| {
            let own = [self.cases.get(&slot.case.name), self.targets.get(&slot.target.name)];
            let tables = Vec::from_iter(own.into_iter().flatten().chain([&self.top]));
            check(study, slot).map_err(|error| blame(error, &tables))
        })
    }

    fn at(&self, offset: usize, problem: impl std::fmt::Display) -> StudyError {
        at_line(&self.path, line_of(self.text.as_bytes(), offset), problem).into()
    }

    fn study(&mut self, mut top: Table) -> Result<Study, Mistake> {
        self.top = offsets(&top);
        let at_top = |message: String| Mistake { offset: 0, message };
        // All plans of the study are made from this one, and so share the files that it has read.
        let base =
            Plan::new("localhost").and_then(Plan::load).map_err(|it| at_top(it.to_string()))?;
        let mut targets = Vec::new();
        for table in top.tables("target")? {
            self.add_targets(table, &base, &mut targets)?;
        }
        let mut study = Study::new(targets).map_err(|_| {
            at_top("there is no target: add [[target]] with a name and a url".into())
        })?;
        let cases = top.tables("case")?.into_iter().map(|table| self.case(table, &base));
        let cases: Vec<Case> = cases.collect::<Result<_, _>>()?;
        if !cases.is_empty() {
            study.cases = cases;
        }
        study.title = top.one("title", str::parse)?;
        study.notes = top.one("notes", str::parse)?;
        study.folder = folder_of(&self.path).into();
        let repeats = top.one("repeats", parse_size)?;
        (study.repeats, study.chooses_repeats) =
            (repeats.unwrap_or(study.repeats), repeats.is_none());
        study.precision = top.one("precision", super::parse_precision)?;
        study.budget = top.one("budget", parse_duration)?;
        study.max_regression = top.list("max_regression", str::parse)?;
        let settings = self.settings(top, &base)?;
        study.base = base;
        study.set(&settings).map_err(|why| at_top(why.to_string()))?;
        Ok(study)
    }

    /// One target, or one for each combination of its matrix.
    fn add_targets(
        &mut self,
        mut table: Table,
        base: &Plan,
        targets: &mut Vec<Target>,
    ) -> Result<(), Mistake> {
        let earlier = targets.iter().rev().filter(|target| target.variant.is_some());
        let Some(entry) = table.entries.shift_remove("matrix") else {
            return self.target(table, base).map(|target| targets.push(target));
        };
        for (filled, variant) in Matrix::new(&entry, earlier.count())?.expand(&table)? {
            let target = self.target(Table::new(&filled, table.offset)?, base)?;
            targets.push(Target { variant: Some(variant), ..target });
        }
        Ok(())
    }

    fn target(&mut self, mut table: Table, base: &Plan) -> Result<Target, Mistake> {
        let name = name(&mut table, "target", &mut self.targets)?;
        let defaults = Target::new(name, table.required("url", str::parse)?);
        Ok(Target {
            start: table.one("start", |script| self.command(script))?,
            start_timeout: (table.one("start_timeout", parse_duration)?)
                .unwrap_or(defaults.start_timeout),
            reset: table.one("reset", |script| self.command(script))?,
            server_cpus: table.one("server_cpus", str::parse)?,
            version: table.one("version", |script| self.command(script))?,
            price: table.one("price", parse_number)?,
            watch: table.list("watch", str::parse)?,
            settings: self.settings(table, base)?,
            ..defaults
        })
    }

    fn case(&mut self, mut table: Table, base: &Plan) -> Result<Case, Mistake> {
        Ok(Case {
            name: name(&mut table, "case", &mut self.cases)?,
            path: table.one("path", |path| match path {
                url if url.starts_with("http://") || url.starts_with("https://") => {
                    Err(PlanError::new("give only the path: the server is the target's url"))
                }
                path => base.target.with_path(path).map(|_| path.to_owned()),
            })?,
            settings: self.settings(table, base)?,
        })
    }

    /// The keys that are left in a table, which must be settings of a run.
    fn settings(&mut self, table: Table, base: &Plan) -> Result<Settings, Mistake> {
        let mut settings = Settings::default();
        for entry in table.entries.values() {
            let key = if entry.key == "headers" { "header" } else { &entry.key };
            let flag = Flag::named(key).filter(is_key).ok_or_else(|| unknown(entry))?;
            let mut values = match entry.key.as_str() {
                "headers" => entry.header_lines()?,
                "expect" => vec![entry.inline_table()?],
                "form" => (entry.texts()?.iter())
                    .map(|field| self.form_field(field).map_err(|why| entry.mistake(why)))
                    .collect::<Result<_, _>>()?,
                _ => entry.texts()?,
            };
            if let ([name], true) = (&mut values[..], flag.is_file() || key == "unix_socket") {
                let path = self.beside(name, flag.is_file()).map_err(|why| entry.mistake(why))?;
                if key == "script" {
                    check_syntax(&path, name).map_err(|why| entry.mistake(why))?;
                }
                settings.set(key, [path]).map_err(|why| entry.mistake(why))?;
                // The file is read now, so that a mistake in it is blamed on this key.
                let mut plan = base.clone();
                let loaded = settings.apply(&mut plan).and_then(|()| plan.load());
                loaded.map_err(|why| entry.mistake(why))?;
            } else {
                settings.set(key, values.drain(..)).map_err(|why| entry.mistake(why))?;
            }
        }
        Ok(settings)
    }

    /// Only a command that begins with a plain path can be checked without running it.
    fn command(&mut self, script: &str) -> Result<String, String> {
        let program =
            script.split_whitespace().next().ok_or("it is empty: give a shell command")?;
        let is_plain = program.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
        if is_plain && program.contains('/') {
            self.beside(program, true)?;
        }
        Ok(script.into())
    }

    fn form_field(&mut self, text: &str) -> Result<String, String> {
        let field = text.parse::<FormField>().map_err(|why| why.to_string())?;
        field.relocated(|file| self.beside(&file.to_string_lossy(), true))
    }

    fn beside(&mut self, name: &str, is_input: bool) -> Result<PathBuf, String> {
        let path: PathBuf = folder_of(&self.path).join(name).components().collect();
        if is_input && !path.is_file() {
            check_is_name(&path).map_err(|why| why.to_string())?;
            return Err(format!(
                "there is no file {name}: give a path from the study file's folder"
            ));
        }
        self.inputs.push(path.clone());
        Ok(path)
    }
}

/// Whether a setting can be a key. A study makes many runs, so none of them is a shard.
fn is_key(flag: &Flag) -> bool {
    !matches!(flag.long(), "shard" | "start-at")
}

fn offsets(table: &Table) -> Offsets {
    table
        .entries
        .values()
        .map(|entry| (entry.key.replace("headers", "header"), entry.offset))
        .collect()
}

/// Takes a table's name, and files the places of its keys under that name.
fn name(
    table: &mut Table,
    kind: &str,
    seen: &mut HashMap<String, Offsets>,
) -> Result<String, Mistake> {
    let offsets = offsets(table);
    table.required("name", |name| match seen.insert(name.into(), offsets) {
        _ if name.is_empty() => Err(format!("it is empty: name the {kind}")),
        Some(_) => Err(format!("duplicate {kind} {name}: give each its own name")),
        None => Ok(name.into()),
    })
}

fn unknown(entry: &Entry) -> Mistake {
    if entry.key == "matrix" {
        return entry.mistake("it belongs to a target: move it below a [[target]]");
    }
    let message = format!(
        "unknown key `{}`: check its spelling and its table; a run's settings are named as their long flags",
        entry.key
    );
    Mistake { offset: entry.offset, message }
}

/// Compiles a script, so that a typo in the last case does not wait for that case's turn.
fn check_syntax(path: &Path, name: &str) -> Result<(), String> {
    // A run refuses a file that cannot be read, and takes a larger one.
    let code = read_bytes(path, MAX_BYTES).unwrap_or_default();
    match mlua::Lua::new().load(code).set_name(format!("@{name}")).into_function() {
        Err(mlua::Error::SyntaxError { message, .. }) => Err(message),
        _ => Ok(()),
    }
}
