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
use super::requests;
use super::state::State;
use crate::plan::Plan;
use crate::results::Rejection;
use crate::workload::{Batch, Halt, Keep, Reply, Source, SourceSeed, User, WorkloadError};

pub struct Seed {
    request: Option<Function>,
    delay: Option<Function>,
    response: Option<Function>,
    /// Without `request` this is always sent. With it, it is the first worker's discarded first.
    first: Batch,
    /// `--no-keepalive`
    closes: bool,
    pipelines: bool,
    control: Arc<ThreadControl>,
    state: State,
}

impl Seed {
    /// Sets `sample` if this is the first worker.
    pub fn new(
        state: State,
        control: Arc<ThreadControl>,
        plan: &Plan,
        sample: &mut Option<Batch>,
    ) -> Result<Self, WorkloadError> {
        let hook = |name| state.defines(name).then(|| state.hook(name));
        let mut seed = Self {
            request: hook("request"),
            // As in wrk2, a rate takes the place of delays.
            delay: hook("delay").filter(|_| plan.rate.is_none()),
            response: hook("response"),
            first: Batch::default(),
            closes: plan.request.closes(),
            pipelines: plan.client.pipelines() && !plan.request.closes(),
            control,
            state,
        };
        seed.first = match sample.as_ref().filter(|_| seed.request.is_some()) {
            Some(sample) => sample.clone(),
            None => {
                let mut batch = Batch { lasting: seed.request.is_none(), ..Batch::default() };
                seed.fill(&mut batch, &seed.returned(&seed.state.hook("request"))?.as_bytes())?;
                batch
            }
        };
        let sample = sample.get_or_insert_with(|| seed.first.clone());
        // Workers that send the same large body share one copy of it.
        if sample.wire == seed.first.wire {
            seed.first.wire = sample.wire.clone();
        }
        Ok(seed)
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
    fn fill(&self, batch: &mut Batch, bytes: &[u8]) -> Result<(), WorkloadError> {
        let refuse = |problem: &str| self.state.error_in("request", problem);
        requests::split(bytes, &mut batch.parts)
            .map_err(|why| refuse(&format!("gave something other than HTTP: {why}")))?;
        if batch.parts.len() > 1 && !self.pipelines {
            return Err(refuse(
                "pipelines requests, which --http2, --client hyper and --no-keepalive cannot: drop the flag",
            ));
        }
        batch.parts[0].closes |= self.closes;
        batch.wire = Bytes::copy_from_slice(bytes);
        batch.keep = if self.response.is_some() { Keep::All } else { Keep::Nothing };
        Ok(())
    }
}

impl SourceSeed for Seed {
    fn start(self: Box<Self>) -> Rc<dyn Source> {
        // As in wrk, a stop before the load has no effect.
        self.control.stopped.store(false, Relaxed);
        let latest = RefCell::new(Rc::new(self.first.clone()));
        Rc::new(Running {
            seed: *self,
            latest,
            headers: RefCell::default(),
            error: OnceCell::new(),
        })
    }
}

struct Running {
    /// Sent again as long as the script returns the same bytes.
    latest: RefCell<Rc<Batch>>,
    headers: RefCell<Vec<u8>>,
    error: OnceCell<WorkloadError>,
    seed: Seed,
}

impl Running {
    #[inline]
    fn go_on(&self) -> Result<(), Halt> {
        if self.error.get().is_some() || self.seed.control.stopped.load(Relaxed) {
            Err(Halt)
        } else {
            Ok(())
        }
    }

    #[inline]
    fn or_halt<T>(&self, outcome: Result<T, WorkloadError>) -> Result<T, Halt> {
        outcome.map_err(|error| {
            self.error.get_or_init(|| error);
            Halt
        })
    }

    fn ask_for_request(&self, request: &Function) -> Result<(), WorkloadError> {
        let returned = self.seed.returned(request)?;
        let (bytes, mut latest) = (returned.as_bytes(), self.latest.borrow_mut());
        if latest.wire != *bytes {
            let mut batch = Batch::default();
            self.seed.fill(&mut batch, &bytes)?;
            *latest = Rc::new(batch);
        }
        Ok(())
    }

    fn ask_for_delay(&self, delay: &Function) -> Result<Duration, WorkloadError> {
        let state = &self.seed.state;
        let millis = state.lua.unpack::<Option<f64>>(state.checked_in("delay", delay.call(()))?);
        let millis =
            millis.map_err(|_| state.error_in("delay", "must return a number of milliseconds"))?;
        Ok(Duration::from_millis(millis.unwrap_or(0.0) as u64))
    }

    fn show_reply(&self, response: &Function, reply: &Reply) -> Result<(), WorkloadError> {
        let State { lua, .. } = &self.seed.state;
        let mut headers = self.headers.borrow_mut();
        encode_headers(reply, &mut headers);
        let call = || {
            response.call((
                reply.status,
                lua.create_string(&*headers)?,
                lua.create_string(reply.body())?,
            ))
        };
        self.seed.state.checked_in("response", call())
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

impl Source for Running {
    fn user(self: Rc<Self>, _: usize) -> Box<dyn User> {
        Box::new(self)
    }

    fn depth(&self) -> u64 {
        self.seed.first.parts.len() as u64
    }

    fn redirection(&self) -> Option<SocketAddr> {
        self.seed.control.address()
    }

    fn error(&self) -> Option<WorkloadError> {
        self.error.get().cloned()
    }

    fn finish(&self) {
        self.seed.state.flush();
    }
}

impl User for Rc<Running> {
    fn pause(&mut self) -> Result<Duration, Halt> {
        self.go_on()?;
        self.seed
            .delay
            .as_ref()
            .map_or(Ok(Duration::ZERO), |delay| self.or_halt(self.ask_for_delay(delay)))
    }

    fn next(&mut self) -> Result<Rc<Batch>, Halt> {
        self.go_on()?;
        if let Some(request) = &self.seed.request {
            self.or_halt(self.ask_for_request(request))?;
        }
        Ok(self.latest.borrow().clone())
    }

    fn judge(&mut self, reply: &Reply) -> Result<(), Rejection> {
        if let Some(response) = self.seed.response.as_ref().filter(|_| self.error.get().is_none()) {
            // The next pause halts the lane.
            let _ = self.or_halt(self.show_reply(response, reply));
        }
        reply.judged_by_status()
    }
}
