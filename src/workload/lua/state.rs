//! One Lua state with the `wrk` table, and errors that name the script's file and line.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use mlua::{FromLuaMulti, Function, IntoLuaMulti, Lua, Table};

use super::objects;
use crate::plan::{Plan, Script};
use crate::workload::WorkloadError;
use crate::workload::defaults::RequestDefaults;

/// How the frames of `wrk.lua` begin in a traceback.
const LIBRARY: &str = "[wrk]";
/// The same for the Lua code with which mlua reaches the fields of objects.
const BINDINGS: &str = "__mlua";

pub struct State {
    pub wrk: Table,
    hooks: Table,
    path: PathBuf,
    /// This field comes last, because the tables need it while they are dropped.
    pub lua: Lua,
}

impl State {
    /// A state in which the script's `code` has run.
    pub fn new(plan: &Plan, script: &Script, code: &[u8]) -> Result<Self, WorkloadError> {
        // SAFETY: this only opens `debug`, `ffi` and C modules to the script. As in wrk, a script
        // is a program that its user chose to run, and is trusted like one.
        #[allow(unsafe_code)]
        let lua = unsafe { Lua::unsafe_new() };
        let (wrk, hooks) = install(&lua, plan)
            .map_err(|error| WorkloadError(format!("cannot start Lua: {error}")))?;
        let state = Self { lua, wrk, hooks, path: script.path.clone() };
        // DeathStarBench's wrk2, which always has a rate, sets this global. A script for wrk may
        // count on it being nil, as in `url = url or "/"`.
        let sets_url = regex::bytes::regex!(r"(?-u)\burl\s*=[^=]");
        if plan.is_paced() || !sets_url.is_match(code) {
            state.checked(state.lua.globals().set("url", plan.target.unmasked()))?;
        }
        let name = format!("@{}", state.path.display());
        state.checked(state.lua.load(code).set_name(name).exec())?;
        Ok(state)
    }

    pub fn hook(&self, name: &str) -> Function {
        self.hooks.get(name).expect("wrk.lua defines every hook")
    }

    pub fn call<R: FromLuaMulti>(
        &self,
        hook: &str,
        args: impl IntoLuaMulti,
    ) -> Result<R, WorkloadError> {
        self.checked_in(hook, self.hook(hook).call(args))
    }

    fn function(&self, name: &str) -> Option<Function> {
        self.lua.globals().raw_get(name).ok()
    }

    pub fn defines(&self, name: &str) -> bool {
        self.function(name).is_some()
    }

    /// Lua prints through C's buffer, which all states share. Whatever is printed next follows it.
    pub fn flush(&self) {
        // It fails only if the script closed stdout.
        let _ = self.call::<()>("flush", ());
    }

    pub fn checked<T>(&self, outcome: mlua::Result<T>) -> Result<T, WorkloadError> {
        outcome.map_err(|error| self.describe(&error, None))
    }

    /// For the outcome of the script's function `name`.
    #[inline]
    pub fn checked_in<T>(&self, name: &str, outcome: mlua::Result<T>) -> Result<T, WorkloadError> {
        outcome.map_err(|error| self.describe(&error, Some(name)))
    }

    /// An error about one of the script's functions, at the line where it begins.
    pub fn error_in(&self, name: &str, problem: &str) -> WorkloadError {
        WorkloadError(match self.start_of(name) {
            Some(place) => format!("{place}: {name}() {problem}"),
            None => format!("{}: the wrk table {problem}", self.path.display()),
        })
    }

    /// Where a function begins, as `file:line`. It may come from a module.
    fn start_of(&self, name: &str) -> Option<String> {
        let info = self.function(name)?.info();
        let file = info.source?.strip_prefix('@')?.to_owned();
        Some(format!("{file}:{}", info.line_defined?))
    }

    /// One line that starts with the innermost place in the user's own code.
    #[cold]
    fn describe(&self, error: &mlua::Error, function: Option<&str>) -> WorkloadError {
        let text = error.to_string();
        let (message, traceback) = text.split_once("\nstack traceback:").unwrap_or((&text, ""));
        let message =
            message.trim_start_matches("runtime error: ").trim_start_matches("syntax error: ");
        let message = match message.split_once("not found:\n\t") {
            // `require` goes on to list every path that it tried.
            Some((start, _)) => {
                format!("{start}not found: install it for Lua 5.1, or set LUA_PATH")
            }
            None => message.replace("\n\t", " "),
        };
        let message = match split_place(&message) {
            Some((place, _)) if is_users(place) => return WorkloadError(message),
            Some((place, rest))
                if place.starts_with(LIBRARY) && rest.starts_with("bad argument") =>
            {
                "wrk.format takes a string for the method, path and body, and a table of headers"
            }
            Some((_, rest)) => rest,
            None => &message,
        };
        let mut places =
            traceback.lines().filter_map(|line| split_place(line.trim())).map(|(place, _)| place);
        let place = places.find(|place| is_users(place)).map(String::from);
        // A tail call, as in `return wrk.format(...)`, leaves no frame of its caller.
        let place = place.or_else(|| self.start_of(function?));
        let place = place.unwrap_or_else(|| self.path.display().to_string());
        WorkloadError(format!("{place}: {message}"))
    }
}

fn is_users(place: &str) -> bool {
    !place.starts_with(LIBRARY) && !place.starts_with(BINDINGS)
}

/// Splits `file:line: rest`.
fn split_place(text: &str) -> Option<(&str, &str)> {
    let (place, rest) = text.split_once(": ")?;
    place.rsplit_once(':')?.1.parse::<u32>().ok().map(|_| (place, rest))
}

/// Gives the `wrk` table and the hooks.
fn install(lua: &Lua, plan: &Plan) -> mlua::Result<(Table, Table)> {
    let Plan { target, request, .. } = plan;
    let endpoint = target.endpoint();
    let headers = lua.create_table()?;
    for header in RequestDefaults::new(plan).headers {
        // The default Host is added later, so that the script can still shape it.
        if !header.is("host") {
            headers.set(header.name(), header.value())?;
        }
    }
    headers.set("Host", request.header("host"))?;

    let wrk = lua.create_table()?;
    wrk.set("scheme", target.scheme())?;
    wrk.set("host", endpoint.host.as_str())?;
    wrk.set(
        "port",
        Some(endpoint.port.to_string())
            .filter(|port| target.authority().ends_with(&format!(":{port}"))),
    )?;
    wrk.set("method", request.method().as_str())?;
    wrk.set("path", target.path())?;
    wrk.set("headers", headers)?;
    wrk.set("body", request.body().map(|body| lua.create_string(body)).transpose()?)?;
    wrk.set("lookup", lua.create_function(objects::lookup)?)?;
    wrk.set("connect", lua.create_function(objects::connect)?)?;
    let time_us = |_: &Lua, ()| {
        Ok(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as f64)
    };
    wrk.set("time_us", lua.create_function(time_us)?)?;

    // Where Linux distributions put modules for Lua 5.1. LuaJIT itself looks only in /usr/local.
    let path = ";/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua";
    let arch = std::env::consts::ARCH;
    let cpath = format!(
        ";/usr/lib/{arch}-linux-gnu/lua/5.1/?.so;/usr/lib/lua/5.1/?.so;/usr/lib64/lua/5.1/?.so"
    );
    let hooks = lua
        .load(include_str!("wrk.lua"))
        .set_name(format!("={LIBRARY}"))
        .call((&wrk, path, cpath))?;
    Ok((wrk, hooks))
}
