//! From a scenario's file to its steps. Every mistake is found here, and named by its line.

mod body;
mod names;
mod step;
mod url;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use toml::{Spanned, Value};

use super::data::Layout;
use super::file::{DataFile, Order, Per, ScenarioFile, Text};
use super::template::{BadPlaceholder, Escape, Template};
use super::{Data, Environment, Rows, Scenario, Step, Variable};
use crate::plan::PlanError;
use crate::plan::text_file::{at_line, line_of, parse_toml, read_toml};

const LARGEST_FILE: u64 = 16 << 20;
const MOST_STEPS: usize = 256;

struct Compiler<'a> {
    text: &'a str,
    scenario: Scenario,
    /// By variable: whether it has a value at the step that is being compiled.
    is_set: Vec<bool>,
    /// The variables that some step extracts.
    extracted: Vec<usize>,
    environment: RefCell<Environment>,
}

impl Scenario {
    /// Reads a scenario and the files that it names. An error gives the file and line.
    pub fn load(path: &Path) -> Result<Scenario, PlanError> {
        Self::from_text(path, &read_toml(path, LARGEST_FILE)?)
    }

    /// One step that holds only `expect`, which is given as an inline table.
    pub(crate) fn expecting(table: &str) -> Result<Scenario, PlanError> {
        let text = format!("step = [{{ path = '/', expect = {table} }}]");
        // The line is one of this text, which the user never wrote.
        Self::from_text(Path::new(""), &text).map_err(|error| {
            PlanError::new(error.to_string().split_once(": ").map_or("", |(_, problem)| problem))
        })
    }

    fn from_text(path: &Path, text: &str) -> Result<Scenario, PlanError> {
        let scenario = Scenario {
            path: path.into(),
            text: text.into(),
            data: Vec::new(),
            headers: Vec::new(),
            servers: Vec::new(),
            variables: Vec::new(),
            steps: Vec::new(),
            other_files: Vec::new(),
            environment: BTreeMap::new(),
        };
        let mut compiler = Compiler {
            text,
            scenario,
            is_set: Vec::new(),
            extracted: Vec::new(),
            environment: RefCell::default(),
        };
        compiler.compile(parse_toml(path, text)?)?;
        Ok(Scenario { environment: compiler.environment.take(), ..compiler.scenario })
    }
}

impl Compiler<'_> {
    fn compile(&mut self, file: ScenarioFile) -> Result<(), PlanError> {
        let ScenarioFile { data, vars, headers, step: mut steps } = file;
        if !(1..=MOST_STEPS).contains(&steps.len()) {
            return Err(self.at(
                0,
                format!("a scenario has 1 to {MOST_STEPS} steps: start each with [[step]]"),
            ));
        }
        for (name, data) in &data {
            self.add_data(name, data)?;
        }
        for (name, value) in &vars {
            let initial =
                self.template(name, &self.scalar(name, value)?, Escape::None, Escape::None)?;
            let index = self.declare(name)?;
            (self.scenario.variables[index].initial, self.is_set[index]) = (Some(initial), true);
        }
        steps.sort_by_key(|step| !step.get_ref().once);
        for name in steps.iter().flat_map(|step| step.get_ref().extract.keys()) {
            let variable = self.declare(name)?;
            self.extracted.push(variable);
        }
        self.scenario.headers = self.headers(&headers)?;
        let is_weighted = steps.iter().any(|step| step.get_ref().weight.is_some());
        for file in &steps {
            let step = self.step(file, is_weighted)?;
            if !is_weighted || step.once {
                self.check_needs(file, &step.needs)?;
                self.mark_extracted(&step);
            }
            self.scenario.steps.push(step);
        }
        self.check_drawable(&steps)?;
        self.mark_secrets();
        Ok(())
    }

    fn add_data(&mut self, name: &Text, data: &DataFile) -> Result<(), PlanError> {
        self.check_name(name)?;
        let path = self.beside(&data.file);
        if !path.exists() {
            return Err(self.on(
                &data.file,
                format!("{} does not exist: give a path from this file's folder", path.display()),
            ));
        }
        let layout = Layout {
            columns: data.columns.as_ref().map(|names| self.columns(names)).transpose()?,
            separator: data.separator.as_ref().map(|sign| self.separator(sign)).transpose()?,
        };
        self.scenario.data.push(Data {
            name: name.get_ref().clone(),
            rows: Rows::load(&path, &layout)?,
            per_iteration: data.per == Some(Per::Iteration),
            random: data.order == Some(Order::Random),
        });
        Ok(())
    }

    fn columns(&self, place: &Spanned<Value>) -> Result<Vec<String>, PlanError> {
        let names = place.get_ref().clone().try_into::<Vec<String>>().ok();
        names.filter(|names| names.iter().any(|name| !name.trim().is_empty())).ok_or_else(|| {
            self.on(place, "give columns a list of names, such as [\"email\", \"password\"]")
        })
    }

    fn separator(&self, place: &Text) -> Result<u8, PlanError> {
        match place.get_ref().as_bytes() {
            // TOML's single quotes keep a backslash as it is.
            br"\t" => Ok(b'\t'),
            [sign] if !b"\"\r\n".contains(sign) => Ok(*sign),
            _ => Err(self.on(place, "give separator one ASCII sign, such as \"|\" or \"\\t\"")),
        }
    }

    fn declare(&mut self, name: &Text) -> Result<usize, PlanError> {
        self.check_name(name)?;
        Ok(self.scenario.variable(name.get_ref()).unwrap_or_else(|| {
            self.scenario.variables.push(Variable {
                name: name.get_ref().clone(),
                initial: None,
                secret: false,
            });
            self.is_set.push(false);
            self.is_set.len() - 1
        }))
    }

    fn mark_extracted(&mut self, step: &Step) {
        step.extract.iter().for_each(|(variable, _)| self.is_set[*variable] = true);
    }

    fn check_needs<T>(&self, step: &Spanned<T>, needs: &[usize]) -> Result<(), PlanError> {
        let Some(unset) = needs.iter().find(|variable| !self.is_set[**variable]) else {
            return Ok(());
        };
        let name = &self.scenario.variables[*unset].name;
        Err(self.on(step, format!("this step uses {name} before any step has extracted it: move it down, or set {name} under [vars]")))
    }

    /// A step is drawn only once its variables are set, so each must have a way to get there.
    fn check_drawable<T>(&mut self, files: &[Spanned<T>]) -> Result<(), PlanError> {
        let steps = std::mem::take(&mut self.scenario.steps);
        for step in std::iter::repeat_n(&steps, steps.len()).flatten() {
            if step.needs.iter().all(|variable| self.is_set[*variable]) {
                self.mark_extracted(step);
            }
        }
        files
            .iter()
            .zip(&steps)
            .try_for_each(|(file, step)| self.check_needs(file, &step.needs))?;
        self.scenario.steps = steps;
        Ok(())
    }

    /// A path from the scenario's own folder, in either kind of slash.
    fn beside(&mut self, name: &Text) -> PathBuf {
        let path = self.scenario.path.with_file_name(name.get_ref().replace('\\', "/"));
        self.scenario.other_files.push((path.clone(), name.span()));
        path
    }

    fn scalar<T>(&self, place: &Spanned<T>, value: &Value) -> Result<String, PlanError> {
        match value {
            Value::String(text) => Ok(text.clone()),
            Value::Array(_) | Value::Table(_) => {
                Err(self.on(place, "give text or a number here, not a list or a table"))
            }
            other => Ok(other.to_string()),
        }
    }

    fn template<T>(
        &self,
        place: &Spanned<T>,
        text: &str,
        written: Escape,
        filled: Escape,
    ) -> Result<Template, PlanError> {
        let mut template = Template::default();
        template
            .push(text, written, filled, &|name| self.resolve(name))
            .map_err(|bad| self.placed(place, bad))?;
        Ok(template)
    }

    /// Reports the error at the placeholder's own line, which is at or after `place`.
    fn placed<T>(&self, place: &Spanned<T>, bad: BadPlaceholder) -> PlanError {
        let start = place.span().start;
        let mut offsets = self.text[start..].match_indices(&bad.written).map(|(at, _)| start + at);
        let is_comment = |offset: &usize| {
            self.text[..*offset]
                .rsplit('\n')
                .next()
                .is_some_and(|line| line.trim().starts_with('#'))
        };
        // One that was never closed reads like the start of a sound one.
        let is_another = |offset: &usize| {
            !bad.written.ends_with("}}")
                && self.text[offset + bad.written.len()..].trim_start().starts_with("}}")
        };
        self.at(
            offsets.find(|offset| !is_comment(offset) && !is_another(offset)).unwrap_or(start),
            bad.problem,
        )
    }

    fn on<T>(&self, place: &Spanned<T>, problem: impl Display) -> PlanError {
        self.at(place.span().start, problem)
    }

    fn at(&self, offset: usize, problem: impl Display) -> PlanError {
        at_line(&self.scenario.path, line_of(self.text.as_bytes(), offset), problem)
    }
}
