//! wrk's Lua scripts. The file runs once in a main state, for `setup` and `done`, and once in a
//! state of each worker's own.

mod objects;
mod source;
mod state;
mod statistics;

use std::sync::Arc;

use mlua::Lua;

use super::user::{Users, Workload, WorkloadError};
use crate::message::Batch;
use crate::plan::text_file::read_bytes;
use crate::plan::{Client, Plan, Script};
use crate::results::{RunResult, Warning};
use objects::{Address, Thread, ThreadControl};
use source::PreparedScript;
use state::State;

const LARGEST_SCRIPT: u64 = 256 << 20;

pub struct LuaWorkload {
    plan: Plan,
    script: Script,
    code: Vec<u8>,
    main: State,
    /// Where a thread connects unless the script gives it another address.
    first_address: Option<Address>,
    /// Keeps the workers' states for `done` to read.
    workers: Vec<Lua>,
    /// The first worker's first request, which is checked and never sent.
    sample: Option<Batch>,
}

impl LuaWorkload {
    pub fn new(plan: &Plan, script: &Script) -> Result<Self, WorkloadError> {
        let code = read_bytes(&script.path, LARGEST_SCRIPT)
            .map_err(|error| WorkloadError(format!("-s: {error}")))?;
        let main = State::new(plan, script, &code)?;
        let addresses = objects::target_addresses(plan);
        let first_address = addresses.first().copied();
        main.checked(main.wrk.set("addrs", addresses))?;
        Ok(Self {
            plan: plan.clone(),
            script: script.clone(),
            code,
            main,
            first_address,
            workers: Vec::new(),
            sample: None,
        })
    }

    fn initialised_state(&self, control: &Arc<ThreadControl>) -> Result<State, WorkloadError> {
        let state = State::new(&self.plan, &self.script, &self.code)?;
        let thread = Thread::new(&state.lua, control.clone(), self.first_address);
        state.checked(state.wrk.set("thread", thread.clone()))?;
        self.main.call::<()>("setup", thread)?;
        // The URL is argument 0.
        let args =
            std::iter::once(self.plan.target.unmasked()).chain(self.script.args.iter().cloned());
        state.call::<()>("init", state.checked(state.lua.create_table_from(args.enumerate()))?)?;
        if state.defines("response") && self.plan.client == Client::Hyper {
            return Err(state.error_in(
                "response",
                "would see header names in lower case: drop --client hyper",
            ));
        }
        Ok(state)
    }
}

impl Workload for LuaWorkload {
    fn users(&mut self) -> Result<Users, WorkloadError> {
        let control = Arc::default();
        let prepared = self.initialised_state(&control).and_then(|state| {
            self.workers.push(state.lua.clone());
            PreparedScript::new(state, control, &self.plan, &mut self.sample)
        });
        self.main.flush();
        Ok(prepared?.into_users())
    }

    fn sample(&self) -> Option<&Batch> {
        self.sample.as_ref()
    }

    /// Compiled Lua cannot be interrupted, so a worker that is stuck in it has to be given up.
    fn stuck(&self) -> Option<WorkloadError> {
        Some(WorkloadError(format!(
            "{}: a function did not return, so the figures stop at the last whole second before it; look for a loop without an end",
            self.script.path.display()
        )))
    }

    fn end(&self) -> Vec<Warning> {
        self.main.flush();
        Vec::new()
    }

    fn done(&mut self, result: &RunResult) -> Result<(), WorkloadError> {
        if !self.main.defines("done") {
            return Ok(());
        }
        let outcome = self
            .main
            .call("done", self.main.checked(statistics::for_done(&self.main.lua, result))?);
        self.main.flush();
        outcome
    }
}
