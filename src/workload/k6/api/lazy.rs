//! Imports throng's own modules when they are first needed, so that other users do not hold them.

use rquickjs::{Ctx, Module, Object, Result};

/// The global that holds the modules that were loaded by a call: CommonJS, and some of these.
pub const LOADED: &str = "__modules";

/// Imports one of these modules in the middle of a call, unless that has been done before.
pub fn load_lazily<'js>(ctx: Ctx<'js>, name: String) -> Result<Object<'js>> {
    let loaded: Object = ctx.globals().get(LOADED)?;
    if let Some(exports) = loaded.get(&name)? {
        return Ok(exports);
    }
    let exports = import(&ctx, &name)?;
    loaded.set(name, exports.clone()).map(|()| exports)
}

/// The exports of one of these modules. None awaits anything, so no promise has to run.
pub fn import<'js>(ctx: &Ctx<'js>, name: &str) -> Result<Object<'js>> {
    let code = format!("import * as all from '{name}'; export {{ all }};");
    let (module, evaluated) = Module::declare(ctx.clone(), "import", code)?.eval()?;
    evaluated.result::<()>().transpose()?;
    module.get("all")
}
