//! One user's JavaScript engine, with the script loaded. It lives on that user's own stack.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rquickjs::context::intrinsic::{Date, Eval, Json, MapSet, Promise, Proxy};
use rquickjs::context::intrinsic::{RegExp, RegExpCompiler, TypedArrays};
use rquickjs::{Context, Ctx, Error, FromJs, Function, Object, Persistent, Result, Runtime, Value};

use super::api::{BuiltIn, Text, load_lazily};
use super::failure::Reason;
use super::modules::Modules;
use super::options::Tags;
use super::quickjs::LimitedAllocator;
use super::sources::shown;
use super::vu::Vu;
use crate::net::Moment;

/// Only the pages that a script touches take memory.
pub const STACK_BYTES: usize = 2 << 20;
/// The rest of the stack is for the Rust functions that JavaScript calls.
const SCRIPT_STACK_BYTES: usize = STACK_BYTES / 2;

type Intrinsics = (Date, Eval, RegExpCompiler, RegExp, Json, Proxy, MapSet, TypedArrays, Promise);
type Saved = Persistent<Value<'static>>;

/// Why a call into the script did not return.
pub enum Unfinished {
    Interrupted,
    /// It has the file and line, and is masked.
    Threw(String),
}

/// The fields are dropped in this order, and no value may outlive the context.
pub struct Interpreter {
    /// The script's exports, and this user's copy of the setup data.
    values: Option<[Saved; 2]>,
    /// The promises that were rejected and have no handler, each with its reason.
    rejected: Rc<RefCell<Vec<[Saved; 2]>>>,
    context: Context,
    vu: Rc<Vu>,
}

impl Drop for Interpreter {
    fn drop(&mut self) {
        self.rejected.take();
    }
}

impl Interpreter {
    /// Runs the top-level code of the module `main`. A failure ends the stage.
    pub fn load(vu: &Rc<Vu>, main: &str) -> Option<Self> {
        vu.is_loading.set(true);
        vu.computing.set((Moment::now(), Duration::ZERO));
        let made = Self::new(vu).map_err(|error| Unfinished::Threw(error.to_string()));
        let loaded = made.and_then(|mut this| {
            this.values = Some(this.enter(|ctx| this.run_top_level(ctx, main))?);
            Ok(this)
        });
        vu.report_limits(&vu.stage().script.name());
        vu.is_loading.set(false);
        vu.stage().counts.made.fetch_add(1, Relaxed);
        if let Err(Unfinished::Threw(why)) = &loaded {
            vu.stage().fail(Reason::Exception, why);
        }
        loaded.ok()
    }

    fn new(vu: &Rc<Vu>) -> Result<Self> {
        let runtime = Runtime::new_with_alloc(LimitedAllocator::new(vu.is_out_of_memory.clone()))?;
        runtime.set_max_stack_size(SCRIPT_STACK_BYTES);
        runtime.set_loader(Modules(vu.clone()), Modules(vu.clone()));
        let user = vu.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || user.share_thread().is_err())));
        let rejected = Rc::new(RefCell::new(Vec::<[Saved; 2]>::new()));
        let list = rejected.clone();
        runtime.set_host_promise_rejection_tracker(Some(Box::new(
            move |ctx, promise, why, is_handled| {
                let pair = [promise, why].map(|value| Persistent::save(&ctx, value));
                match is_handled {
                    true => list.borrow_mut().retain(|[other, _]| *other != pair[0]),
                    false => list.borrow_mut().push(pair),
                }
            },
        )));
        let context = Context::custom::<Intrinsics>(&runtime)?;
        Ok(Self { values: None, rejected, context, vu: vu.clone() })
    }

    fn run_top_level(&self, ctx: &Ctx, main: &str) -> Result<[Saved; 2]> {
        let (modules, globals) = (Modules(self.vu.clone()), ctx.globals());
        globals.set("__VU", self.vu.number)?;
        globals.set("__ENV", ctx.json_parse(self.vu.stage().environment.as_str())?)?;
        modules.install(ctx)?;
        let own = BuiltIn::named("./globals.js").expect("it is built in").load(ctx, &self.vu)?;
        let own = own.eval()?.0;
        let exports = modules.exports(ctx, main)?;
        self.settle(ctx)?;
        // Under throng's own flags these options do not apply.
        if !self.vu.stage().plan.has_target() {
            let shortcuts = serde_json::json!(self.vu.stage().options.shortcuts).to_string();
            let update: Function = own.get("updateOptions")?;
            update.call::<_, ()>((exports.clone(), ctx.json_parse(shortcuts)?))?;
        }
        let data =
            self.vu.stage().script.setup_data.get().map(|json| ctx.json_parse(json.as_str()));
        let data = data.transpose()?.unwrap_or(Value::new_undefined(ctx.clone()));
        Ok([exports, data].map(|value| Persistent::save(ctx, value)))
    }

    fn values<'js>(&self, ctx: &Ctx<'js>) -> Result<(Object<'js>, Value<'js>)> {
        let [exports, data] = self.values.clone().expect("the script has been loaded");
        Ok((Object::from_js(ctx, exports.restore(ctx)?)?, data.restore(ctx)?))
    }

    /// Calls a function of the event loop, if the script has used that.
    fn tell_events(&self, ctx: &Ctx, function: &str) -> Result<Option<bool>> {
        if !self.vu.has_events.get() {
            return Ok(None);
        }
        load_lazily(ctx.clone(), "./events.js".into())?.get::<_, Function>(function)?.call(())
    }

    /// Runs promises, timers and requests in the background until none is left.
    fn settle(&self, ctx: &Ctx) -> Result<()> {
        loop {
            if let Err(error) = ctx.drain_jobs() {
                return Err(ctx.throw(error.into_value(ctx)?));
            }
            if let Some([_, why]) = self.rejected.take().into_iter().next() {
                return Err(ctx.throw(why.restore(ctx)?));
            }
            if self.tell_events(ctx, "step")? != Some(true) {
                return Ok(());
            }
        }
    }

    fn enter<T>(
        &self,
        work: impl for<'js> FnOnce(&Ctx<'js>) -> Result<T>,
    ) -> std::result::Result<T, Unfinished> {
        self.context.with(|ctx| {
            let error = match work(&ctx) {
                Ok(_) if self.vu.is_over() => return Err(Unfinished::Interrupted),
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let (place, message) = self.describe(&ctx, error);
            self.vu.report_limits(&place);
            self.forget_events(&ctx);
            Err(match self.vu.check(Moment::now()) {
                Ok(()) => Unfinished::Threw(format!("{place}: {message}")),
                Err(_) => Unfinished::Interrupted,
            })
        })
    }

    /// Nothing of an iteration that ended badly may run in the next.
    fn forget_events(&self, ctx: &Ctx) {
        if self.values.is_some() && !self.vu.is_over() {
            let _ = self.tell_events(ctx, "forget");
        }
        ctx.catch();
        self.rejected.take();
        self.vu.background.borrow_mut().queued.clear();
    }

    /// The place of an exception, and its text.
    fn describe(&self, ctx: &Ctx, error: Error) -> (String, String) {
        let script = &self.vu.stage().script;
        let thrown = match error {
            Error::Exception => ctx.catch(),
            Error::WouldBlock => {
                return (script.name(), "top-level code cannot await a timer".into());
            }
            other => return (script.name(), other.to_string()),
        };
        let property = |name: &str| thrown.as_object()?.get::<_, String>(name).ok();
        let stack = property("stack").unwrap_or_default();
        let frames = stack.lines().filter_map(|line| script.sources.frame(line));
        let mut places =
            Vec::from_iter(frames.map(|(name, line)| format!("{}:{line}", shown(&name))));
        places.dedup();
        let mut places = property("place").map_or(places, |place| vec![place]).into_iter();
        let place = places.next().unwrap_or_else(|| script.name());
        let text = Text::from_js(ctx, thrown.clone()).map_or("an exception".into(), |text| text.0);
        let callers = String::from_iter(places.take(3).map(|place| format!(", from {place}")));
        (place, script.masked(text.trim_start_matches("Error: ")) + &callers)
    }

    /// Gives `__ENV` a scenario's variables.
    pub fn set_environment(&self, added: &Tags) -> std::result::Result<(), Unfinished> {
        self.enter(|ctx| {
            let all = Object::from_js(ctx, ctx.json_parse(self.vu.stage().environment.as_str())?)?;
            added.iter().try_for_each(|(name, value)| all.set(name, value))?;
            ctx.globals().set("__ENV", all)
        })
    }

    /// Calls an exported function with the setup data, and waits for all that it starts.
    pub fn iterate(&self, function: &str, number: u64) -> std::result::Result<(), Unfinished> {
        self.enter(|ctx| {
            let (exports, data) = self.values(ctx)?;
            ctx.globals().set("__ITER", number as f64)?;
            exports.get::<_, Function>(function)?.call::<_, Value>((data,))?;
            self.settle(ctx)
        })
    }

    /// Calls a function of one of throng's modules with the script's exports, the setup data and
    /// some JSON. It gives what that returns or resolves to, as JSON.
    pub fn call(
        &self,
        module: &str,
        function: &str,
        input: &str,
    ) -> std::result::Result<Option<String>, Unfinished> {
        self.enter(|ctx| {
            let (exports, data) = self.values(ctx)?;
            let module = Object::from_js(ctx, Modules(self.vu.clone()).exports(ctx, module)?)?;
            let function: Function = module.get(function)?;
            let returned: Value = function.call((exports, data, ctx.json_parse(input)?))?;
            self.settle(ctx)?;
            let value =
                returned.as_promise().and_then(|it| it.result()).unwrap_or(Ok(returned.clone()))?;
            ctx.json_stringify(value)?.map(|json| json.to_string_lossy()).transpose()
        })
    }
}
