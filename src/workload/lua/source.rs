//! A script on one worker. It pays only for the functions that it defined by the end of `init`.

use std::cell::{OnceCell, RefCell};
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use mlua::{Function, Value};

use super::objects::ThreadControl;
use super::state::State;
use crate::message::{Batch, Keep, Reply, parse_requests};
use crate::metrics::Rejection;
use crate::plan::Plan;
use crate::workload::user::{Action, User, Users, WorkloadError};

pub struct PreparedScript {
    request: Option<Function>,
    delay: Option<Function>,
    response: Option<Function>,
    /// Without `request`, this is always sent. With it, this is the first worker's first request,
    /// which is only checked.
    first: Batch,
    /// The plan closes each connection after one request.
    closes: bool,
    pipelines: bool,
    control: Arc<ThreadControl>,
    state: State,
}

impl PreparedScript {
    /// Sets `sample` if this is the first worker.
    pub fn new(
        state: State,
        control: Arc<ThreadControl>,
        plan: &Plan,
        sample: &mut Option<Batch>,
    ) -> Result<Self, WorkloadError> {
        let hook = |name| state.defines(name).then(|| state.hook(name));
        let mut prepared = Self {
            request: hook("request"),
            // As in wrk2, a rate takes the place of delays.
            delay: hook("delay").filter(|_| !plan.is_paced()),
            response: hook("response"),
            first: Batch::default(),
            closes: plan.request.closes(),
            pipelines: plan.client.pipelines() && !plan.request.closes(),
            control,
            state,
        };
        prepared.first = match sample.as_ref().filter(|_| prepared.request.is_some()) {
            Some(sample) => sample.clone(),
            None => {
                let bytes = prepared.returned(&prepared.state.hook("request"))?;
                let bytes = bytes.as_bytes();
                // Workers that send the same large body share one copy of it.
                let shared = sample.as_ref().map(Batch::http1).filter(|text| **text == *bytes);
                let mut batch = prepared
                    .batch(shared.cloned().unwrap_or_else(|| Bytes::copy_from_slice(&bytes)))?;
                batch.fixed = prepared.request.is_none();
                batch
            }
        };
        sample.get_or_insert_with(|| prepared.first.clone());
        Ok(prepared)
    }

    #[inline]
    fn returned(&self, request: &Function) -> Result<mlua::LuaString, WorkloadError> {
        match self.state.checked_in("request", request.call(()))? {
            Value::String(bytes) => Ok(bytes),
            other => {
                let problem = format!(
                    "returned {}, not a request: return wrk.format(...)",
                    other.type_name()
                );
                Err(self.state.error_in("request", &problem))
            }
        }
    }

    #[inline]
    fn batch(&self, text: Bytes) -> Result<Batch, WorkloadError> {
        let refuse = |problem: &str| self.state.error_in("request", problem);
        let mut batch = parse_requests(text)
            .map_err(|why| refuse(&format!("gave something other than HTTP: {why}")))?;
        if batch.count() > 1 && !self.pipelines {
            return Err(refuse(
                "pipelines requests, which --http2, --client hyper and --no-keepalive cannot: drop the flag",
            ));
        }
        if self.closes {
            batch.close_after_first();
        }
        batch.keep = if self.response.is_some() { Keep::All } else { Keep::Nothing };
        Ok(batch)
    }

    pub fn into_users(self) -> Users {
        // As in wrk, a stop before the load has no effect.
        self.control.stopped.store(false, Relaxed);
        let address = self.control.address();
        let start = move || {
            let (latest, headers, error) =
                (Rc::new(self.first.clone()).into(), RefCell::default(), OnceCell::new());
            Rc::new(RunningScript { prepared: self, latest, headers, error })
        };
        let make =
            |script: &Rc<RunningScript>, _| ScriptUser { script: script.clone(), has_slept: false };
        Users { address, ..Users::sharing(start, make) }
    }
}

struct RunningScript {
    /// This batch is sent again as long as the script returns the same bytes.
    latest: RefCell<Rc<Batch>>,
    headers: RefCell<Vec<u8>>,
    error: OnceCell<WorkloadError>,
    prepared: PreparedScript,
}

impl RunningScript {
    #[inline]
    fn is_halted(&self) -> bool {
        self.error.get().is_some() || self.prepared.control.stopped.load(Relaxed)
    }

    /// Keeps the first error, which halts every user of this worker.
    #[inline]
    fn or_halt<T>(&self, outcome: Result<T, WorkloadError>) -> Option<T> {
        outcome.map_err(|error| self.error.get_or_init(|| error)).ok()
    }

    fn ask_for_request(&self, request: &Function) -> Result<(), WorkloadError> {
        let returned = self.prepared.returned(request)?;
        let (bytes, mut latest) = (returned.as_bytes(), self.latest.borrow_mut());
        if *latest.http1() != *bytes {
            *latest = Rc::new(self.prepared.batch(Bytes::copy_from_slice(&bytes))?);
        }
        Ok(())
    }

    fn ask_for_delay(&self, delay: &Function) -> Result<Duration, WorkloadError> {
        let state = &self.prepared.state;
        let millis = state.lua.unpack::<Option<f64>>(state.checked_in("delay", delay.call(()))?);
        let millis =
            millis.map_err(|_| state.error_in("delay", "must return a number of milliseconds"))?;
        Ok(Duration::from_millis(millis.unwrap_or(0.0) as u64))
    }

    fn show_reply(&self, response: &Function, reply: &Reply) -> Result<(), WorkloadError> {
        let State { lua, .. } = &self.prepared.state;
        let mut headers = self.headers.borrow_mut();
        encode_headers(reply, &mut headers);
        let call = || {
            response.call((
                reply.status,
                lua.create_string(&*headers)?,
                lua.create_string(reply.body())?,
            ))
        };
        self.prepared.state.checked_in("response", call())
    }
}

/// Writes a table in the format of LuaJIT's `string.buffer`, which builds it in one call where
/// setting each field would cross into Lua twice. Of fields with one name, the last is kept.
fn encode_headers(reply: &Reply, out: &mut Vec<u8>) {
    const HASH_TABLE: u8 = 0x09;
    const STRING: usize = 0x20;
    let put_number = |out: &mut Vec<u8>, number: usize| match number {
        ..0xe0 => out.push(number as u8),
        _ => out.extend([0xff].into_iter().chain((number as u32).to_le_bytes())),
    };
    let is_last =
        |index: usize, name| !reply.headers().skip(index + 1).any(|(later, _)| later == name);
    let fields = || reply.headers().enumerate().filter(|(index, (name, _))| is_last(*index, *name));
    out.clear();
    out.push(HASH_TABLE);
    put_number(out, fields().count());
    for text in fields().flat_map(|(_, (name, value))| [name, value]) {
        put_number(out, STRING + text.len());
        out.extend_from_slice(text);
    }
}

struct ScriptUser {
    script: Rc<RunningScript>,
    /// It has waited for the `delay` before its next request.
    has_slept: bool,
}

impl User for ScriptUser {
    fn next(&mut self) -> Action {
        let script = &*self.script;
        if script.is_halted() {
            return Action::Done;
        }
        match &script.prepared.delay {
            Some(delay) if !std::mem::replace(&mut self.has_slept, true) => {
                script.or_halt(script.ask_for_delay(delay)).map_or(Action::Done, Action::Sleep)
            }
            _ => Action::Send { continues: false },
        }
    }

    fn requests(&mut self) -> Option<Rc<Batch>> {
        let script = Some(&*self.script).filter(|script| !script.is_halted())?;
        self.has_slept = false;
        if let Some(request) = &script.prepared.request {
            script.or_halt(script.ask_for_request(request))?;
        }
        Some(script.latest.borrow().clone())
    }

    fn judge(&mut self, reply: &Reply) -> Result<(), Rejection> {
        let script = &*self.script;
        if let Some(response) =
            script.prepared.response.as_ref().filter(|_| script.error.get().is_none())
        {
            script.or_halt(script.show_reply(response, reply));
        }
        reply.judged_by_status()
    }

    fn address(&self) -> Option<SocketAddr> {
        self.script.prepared.control.address()
    }

    fn error(&self) -> Option<WorkloadError> {
        self.script.error.get().cloned()
    }
}
