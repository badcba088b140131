//! What a name in a placeholder stands for, and which values are secrets.

use std::cell::RefCell;

use super::Compiler;
use crate::plan::PlanError;
use crate::plan::redact::{is_harmless_header, suggests_credential};
use crate::plan::scenario::file::Text;
use crate::plan::scenario::template::{BUILT_IN, listed};
use crate::plan::scenario::{Body, Environment, Extractor, Placeholder, Scenario, Template};

impl Compiler<'_> {
    pub(super) fn check_name(&self, name: &Text) -> Result<(), PlanError> {
        let text = name.get_ref().as_str();
        if BUILT_IN.contains(&text) {
            return Err(self.on(name, format!("{text} is a built-in name: choose another")));
        }
        if text.is_empty() || !text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
            return Err(self.on(name, "a name has only letters, digits, _ and -"));
        }
        Ok(())
    }

    pub(super) fn resolve(&self, name: &str) -> Result<Placeholder, String> {
        self.scenario.resolve(name, &self.environment)
    }

    /// A value is a secret if its name or its source suggests so, or if it goes where secrets go.
    pub(super) fn mark_secrets(&mut self) {
        let Scenario { variables, steps, .. } = &self.scenario;
        let mut secret: Vec<bool> =
            variables.iter().map(|variable| suggests_credential(&variable.name)).collect();
        for step in steps {
            let body = step.body.iter().filter_map(|body| match body {
                Body::Template(template) => Some(template),
                Body::File(_) => None,
            });
            secrets_in(&step.headers)
                .chain(body.flat_map(Template::variables))
                .for_each(|variable| secret[variable] = true);
            step.path.variables_in_credentials().for_each(|variable| secret[variable] = true);
            for (variable, extractor) in &step.extract {
                secret[*variable] |= match extractor {
                    Extractor::Json(pointer) => {
                        pointer.iter().any(|token| suggests_credential(token))
                    }
                    Extractor::Header(name) => suggests_credential(name.as_str()),
                    Extractor::Cookie(_) => true,
                    Extractor::Regex(regex) => suggests_credential(regex.as_str()),
                };
            }
        }
        for (index, secret) in secret.into_iter().enumerate() {
            let initial = self.scenario.variables[index].initial.as_ref();
            let secret = secret
                || initial.is_some_and(|text| {
                    text.placeholders().any(|placeholder| self.scenario.is_secret(placeholder, &[]))
                });
            self.scenario.variables[index].secret = secret;
        }
    }
}

impl Scenario {
    pub(super) fn variable(&self, name: &str) -> Option<usize> {
        self.variables.iter().position(|variable| variable.name == name)
    }

    /// An environment variable that `name` stands for is added to `environment`.
    pub(crate) fn resolve(
        &self,
        name: &str,
        environment: &RefCell<Environment>,
    ) -> Result<Placeholder, String> {
        if let Some(variable) = name.strip_prefix("env.") {
            let value = std::env::var_os(variable)
                .ok_or_else(|| format!("environment variable {variable} is not set: export it"))?;
            environment.borrow_mut().insert(variable.into(), value.clone());
            return Ok(Placeholder::Environment(value.into_encoded_bytes()));
        }
        let Scenario { data: sets, variables, .. } = self;
        let Some((set, column)) = name.split_once('.') else {
            return self.variable(name).map(Placeholder::Variable).ok_or_else(|| {
                let known = variables.iter().map(|variable| variable.name.as_str()).chain(BUILT_IN[..4].iter().copied());
                format!("unknown variable {name}: extract it in a step, set it under [vars], or use one of {}", listed(known))
            });
        };
        let data = (sets.iter().position(|data| data.name == set))
            .ok_or_else(|| format!("unknown data {set}: add [data.{set}] with its file"))?;
        let (columns, wanted) = (sets[data].rows.columns(), column.trim().to_lowercase());
        let mut matches = (0..columns.len()).filter(|index| columns[*index] == wanted);
        match (matches.next(), matches.next()) {
            (Some(column), None) => Ok(Placeholder::Column { data, column }),
            (Some(_), Some(_)) => Err(format!("{set} has two columns named {column}: rename one")),
            // Its names are not listed: in a file without a header they would be someone's password.
            _ => Err(format!(
                "unknown column {column} in {set}: its file's first row must be a header with that name, or else columns must list it"
            )),
        }
    }

    /// `common` are the headers of every request to the run's own server.
    pub(crate) fn is_secret(
        &self,
        placeholder: &Placeholder,
        common: &[(String, Template)],
    ) -> bool {
        match placeholder {
            Placeholder::Environment(_) => true,
            Placeholder::Variable(index) => {
                self.variables[*index].secret || secrets_in(common).any(|used| used == *index)
            }
            Placeholder::Column { data, column } => {
                suggests_credential(&self.data[*data].rows.columns()[*column])
            }
            _ => false,
        }
    }
}

/// The variables that are sent in a header that may hold a credential.
fn secrets_in(headers: &[(String, Template)]) -> impl Iterator<Item = usize> {
    let sensitive = headers.iter().filter(|(name, _)| !is_harmless_header(name));
    sensitive.flat_map(|(_, value)| value.variables())
}
