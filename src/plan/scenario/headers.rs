//! The run's `-H` headers, as templates that every step of a scenario sends.

use std::cell::RefCell;

use super::{Environment, Escape, Scenario, Template};
use crate::plan::{Header, PlanError};

type Templates = Vec<(String, Template)>;

impl Scenario {
    /// Compiles `headers`. It also gives every environment variable that they or the file name.
    pub(crate) fn common_headers(
        &self,
        headers: &[Header],
    ) -> Result<(Templates, Environment), PlanError> {
        let environment = RefCell::new(self.environment.clone());
        let compile = |header: &Header| {
            let mut template = Template::default();
            let names = |name: &str| self.resolve(name, &environment);
            template
                .push(header.value(), Escape::None, Escape::for_header(header), &names)
                .map_err(|bad| PlanError::new(format!("-H {}: {}", header.name(), bad.problem)))?;
            Ok((header.name().to_owned(), template))
        };
        let templates = headers.iter().map(compile).collect::<Result<_, PlanError>>()?;
        Ok((templates, environment.take()))
    }
}
