//! Virtual users that run a scenario. Each has its own cookies, variables and data rows.

mod checks;
mod cookies;
mod dry_run;
mod expecting;
mod origin;
mod pointer;
mod request;
mod shared;
mod user;
mod values;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub use cookies::CookieJar;
pub use expecting::Expecting;
pub use shared::Shared;
use user::VirtualUser;

use super::user::{Users, Workload, WorkloadError};
use crate::plan::Target;
use crate::results::{Exchange, Warning, WarningCode};

impl Workload for Arc<Shared> {
    fn users(&mut self) -> Result<Users, WorkloadError> {
        let shared = self.clone();
        Ok(Users::sharing(
            || shared,
            |shared, number| VirtualUser::new(shared.clone(), number as u64),
        ))
    }

    fn other_origins(&self) -> Vec<Target> {
        self.origins[1..].iter().map(|origin| origin.target.clone()).collect()
    }

    fn steps(&self) -> Vec<&str> {
        self.scenario.step_names().collect()
    }

    fn exchanges(&self) -> Vec<Exchange> {
        dry_run::exchanges(self)
    }

    fn end(&self) -> Vec<Warning> {
        let files = self.scenario.data.iter().zip(&self.rows_taken);
        let reused = files.filter_map(|(data, taken)| {
            let (name, rows, taken) = (&data.name, data.rows.count() as u64, taken.load(Relaxed));
            let (rows, takers) = match data.per_iteration {
                true => (self.shard.share(rows), "iterations"),
                false => (rows, "users"),
            };
            let message = format!(
                "data {name} had {rows} rows for {taken} {takers}, so rows were used again; add rows if caches or locks could favour or slow a repeated one"
            );
            (taken > rows).then(|| Warning::new(WarningCode::RowsReused, message))
        });
        reused.collect()
    }
}
