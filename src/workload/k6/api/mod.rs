//! k6's modules. Each is JavaScript from `js/`, which finds its Rust functions in `import.meta`.

/// Defines a function on `$host`. Its closure has a clone of `$vu`.
macro_rules! define {
    ($host:ident, $vu:ident, $name:expr, $function:expr) => {{
        let $vu = $vu.clone();
        $host.set($name, rquickjs::function::Func::from($function))?;
    }};
}

mod convert;
mod core;
mod crypto;
mod data;
mod html;
mod http;
mod lazy;
mod params;
mod response;

use std::rc::Rc;
use std::sync::OnceLock;

use rquickjs::function::Func;
use rquickjs::{Ctx, Module, Object, Result};

pub use self::core::at_top_level;
use super::quickjs::Bytecode;
use super::vu::Vu;
pub use convert::{Text, throw};
pub use lazy::{LOADED, import, load_lazily};

type Install = for<'js> fn(&Object<'js>, &Rc<Vu>) -> Result<()>;

pub struct BuiltIn {
    /// How these modules import each other: `./http.js`.
    pub name: &'static str,
    /// How scripts import it, if they may.
    public_name: Option<&'static str>,
    code: &'static str,
    install: Install,
    bytecode: OnceLock<Bytecode>,
}

macro_rules! modules {
    ($($file:literal: $public_name:expr, $install:expr;)*) => {
        static MODULES: [BuiltIn; [$($file),*].len()] = [$(BuiltIn {
            name: concat!("./", $file, ".js"),
            public_name: $public_name,
            code: include_str!(concat!("../js/", $file, ".js")),
            install: $install,
            bytecode: OnceLock::new(),
        },)*];
    };
}

modules! {
    "body": None, data::install_body;
    "crypto": Some("k6/crypto"), crypto::install;
    "data": Some("k6/data"), data::install_shared_array;
    "details": None, response::install_details;
    "encoding": Some("k6/encoding"), data::install_encoding;
    "events": None, http::install_events;
    "execution": Some("k6/execution"), core::install_execution;
    "figures": None, nothing;
    "formdata": Some("https://jslib.k6.io/formdata/"), nothing;
    "forms": None, nothing;
    "globals": None, core::install_globals;
    "html": Some("k6/html"), html::install;
    "http": Some("k6/http"), http::install;
    "k6": Some("k6"), core::install_k6;
    "k6-summary": Some("https://jslib.k6.io/k6-summary/"), nothing;
    "k6-utils": Some("https://jslib.k6.io/k6-utils/"), data::install_utils;
    "metrics": Some("k6/metrics"), core::install_metrics;
    "requests": None, http::install_requests;
    "selector": None, nothing;
    "summary": None, nothing;
    "timers": Some("k6/timers"), nothing;
    "url": Some("https://jslib.k6.io/url/"), data::install_url;
}

fn nothing(_: &Object, _: &Rc<Vu>) -> Result<()> {
    Ok(())
}

impl BuiltIn {
    pub fn named(name: &str) -> Option<&'static Self> {
        MODULES.iter().find(|module| module.name == name)
    }

    /// The module that a script means. One of jslib stands in for every version.
    pub fn imported_as(specifier: &str) -> Option<&'static Self> {
        let is_meant = |name: &str| match specifier.strip_prefix(name) {
            Some(rest) if name.ends_with('/') => rest.ends_with("/index.js"),
            rest => rest == Some(""),
        };
        MODULES.iter().find(|module| module.public_name.is_some_and(is_meant))
    }

    /// Each of k6's modules ends in a default export that lists the others.
    pub fn lacks(&self, export: &str) -> bool {
        let list = self.code.split_once("export default").map(|(_, list)| list);
        let is_separator = |c: char| !c.is_alphanumeric() && c != '_';
        export != "default"
            && list.is_some_and(|it| it.split(is_separator).all(|name| name != export))
    }

    pub fn load<'js>(&self, ctx: &Ctx<'js>, vu: &Rc<Vu>) -> Result<Module<'js>> {
        let module = match self.bytecode.get() {
            Some(bytecode) => bytecode.load(ctx)?,
            None => {
                let module = Module::declare(ctx.clone(), self.name, self.code)?;
                let _ = self.bytecode.set(Bytecode::of(&module)?);
                module
            }
        };
        let host = module.meta()?;
        host.set("load", Func::from(load_lazily))?;
        (self.install)(&host, vu)?;
        Ok(module)
    }
}
