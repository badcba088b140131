//! A fixed request or a list of URLs, whose replies are held to a step's `expect`.

use std::rc::Rc;
use std::sync::Arc;

use super::checks;
use super::shared::Shared;
use super::values::Values;
use crate::message::{Batch, Keep, Reply};
use crate::metrics::Rejection;
use crate::plan::{Plan, Scenario};
use crate::workload::user::{User, Users, Workload, WorkloadError};

pub struct Expecting {
    requests: Box<dyn Workload>,
    /// Its one step is never sent.
    shared: Arc<Shared>,
}

impl Expecting {
    pub fn new(
        plan: &Plan,
        table: &str,
        requests: Box<dyn Workload>,
    ) -> Result<Self, WorkloadError> {
        let scenario = Scenario::expecting(table).map_err(|why| WorkloadError(why.to_string()))?;
        // These requests send their headers as written, so none is to be read as a template.
        let mut plan = plan.clone();
        plan.request.headers.clear();
        Ok(Self { requests, shared: Shared::new(&plan, scenario.into())?.into() })
    }
}

impl Workload for Expecting {
    fn users(&mut self) -> Result<Users, WorkloadError> {
        let (Users { start, address, take_metrics }, shared) =
            (self.requests.users()?, self.shared.clone());
        let start = Box::new(move || {
            let mut make = start();
            let checker = move |number: usize| -> Box<dyn User> {
                let (sender, values) = (make(number), Values::new(&shared, number as u64));
                Box::new(Checker { sender, shared: shared.clone(), values, fixed: None })
            };
            Box::new(checker) as Box<dyn FnMut(usize) -> Box<dyn User>>
        });
        Ok(Users { start, address, take_metrics })
    }

    fn sample(&self) -> Option<&Batch> {
        self.requests.sample()
    }

    fn steps(&self) -> Vec<&str> {
        self.requests.steps()
    }
}

struct Checker {
    sender: Box<dyn User>,
    shared: Arc<Shared>,
    values: Values,
    /// A fixed request is copied only once, to ask for the reply's body.
    fixed: Option<Rc<Batch>>,
}

impl User for Checker {
    fn requests(&mut self) -> Option<Rc<Batch>> {
        if self.fixed.is_some() {
            return self.fixed.clone();
        }
        let mut batch = self.sender.requests()?;
        let reads_body = self.shared.scenario.steps[0].reads_body();
        Rc::make_mut(&mut batch).keep = if reads_body { Keep::All } else { Keep::Head };
        self.fixed = batch.fixed.then(|| batch.clone());
        Some(batch)
    }

    fn judge(&mut self, reply: &Reply) -> Result<(), Rejection> {
        checks::check(&self.shared, &self.shared.scenario.steps[0], reply, &mut self.values, |_| {
            None
        })
    }
}
