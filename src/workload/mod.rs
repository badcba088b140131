//! What to send next, and whether a reply passed. Each source of requests implements the two traits
//! of `user.rs`, and has a line in [`prepare`].

mod defaults;
mod fixed;
pub mod k6;
mod lua;
mod scenario;
mod urls;
mod user;

use std::sync::Arc;

pub use user::{Action, TakeMetrics, User, Users, Workload, WorkloadError};

use crate::plan::{self, Plan};

/// Reads and checks all that the plan's workload needs, before any load is sent.
pub fn prepare(plan: &Plan) -> Result<Box<dyn Workload>, WorkloadError> {
    let requests: Box<dyn Workload> = match &plan.workload {
        plan::Workload::Fixed => Box::new(fixed::Fixed::new(plan)?),
        plan::Workload::Scenario(steps) => {
            Box::new(Arc::new(scenario::Shared::new(plan, steps.clone())?))
        }
        plan::Workload::Urls(list) => Box::new(Arc::new(urls::UrlCycle::new(plan, list.clone()))),
        plan::Workload::K6(_) => unreachable!("its runner prepares each of its stages"),
        plan::Workload::Script(script) => Box::new(lua::LuaWorkload::new(plan, script)?),
    };
    Ok(match &plan.source.expect {
        Some(table) => Box::new(scenario::Expecting::new(plan, table.expose(), requests)?),
        None => requests,
    })
}
