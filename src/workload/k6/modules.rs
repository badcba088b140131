//! `import`, `require` and `open`.

use std::rc::Rc;

use rquickjs::context::EvalOptions;
use rquickjs::function::{Func, Opt, This};
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{ArrayBuffer, Ctx, Exception, IntoJs, Module, Object, Result, Value};

use super::api::{BuiltIn, LOADED, Text, at_top_level, import, throw};
use super::quickjs::Bytecode;
use super::sources::{Sources, shown};
use super::vu::Vu;

#[derive(Clone)]
pub struct Modules(pub Rc<Vu>);

impl Modules {
    fn sources(&self) -> &Sources {
        &self.0.stage().script.sources
    }

    /// The name of the module that `base` means by `specifier`. It has been read.
    fn find(&self, ctx: &Ctx, base: &str, specifier: &str) -> Result<String> {
        if let Some(module) = BuiltIn::imported_as(specifier) {
            return Ok(module.name.into());
        }
        let found = match specifier.starts_with("k6/") {
            true => Err(format!("throng does not support {specifier}; run this script with k6")),
            false => Sources::resolve(base, specifier),
        };
        found.and_then(|name| self.sources().module(&name).map(|_| name)).map_err(|why| {
            let place = self.sources().place_of(base, specifier);
            Exception::from_message(ctx.clone(), &why).map_or_else(
                |error| error,
                |error| error.set("place", place).err().unwrap_or_else(|| error.throw()),
            )
        })
    }

    /// The exports of a module of either kind, by its name.
    pub fn exports<'js>(&self, ctx: &Ctx<'js>, name: &str) -> Result<Value<'js>> {
        if BuiltIn::named(name).is_some() {
            return import(ctx, name).map(Object::into_value);
        }
        let source = self.sources().module(name).map_err(|why| throw(ctx, why))?;
        if source.code.is_es_module {
            // QuickJS would crash on a module that it has not finished loading.
            let unfinished = self.0.unfinished_modules.borrow().clone();
            if !unfinished.is_empty()
                && let Some(own) = self.sources().first_reached(name, &unfinished)
            {
                let why = "require leads back to it in a circle; use import throughout the circle";
                return Err(throw(ctx, format!("{}: {why}", shown(&own))));
            }
            return self.within(name, || Module::import(ctx, name)?.finish());
        }
        let begun: Object = ctx.globals().get(LOADED)?;
        if let Some(module) = begun.get::<_, Option<Object>>(name)? {
            return module.get("exports");
        }
        let (module, exports) = (Object::new(ctx.clone())?, Object::new(ctx.clone())?);
        module.set("exports", exports.clone())?;
        begun.set(name, module.clone())?;
        let mut options = EvalOptions::default();
        (options.strict, options.filename) = (false, Some(name.into()));
        let code =
            source.code.text.replacen("#!", "//", usize::from(source.code.text.starts_with("#!")));
        let body: rquickjs::Function =
            ctx.eval_with_options(format!("(function (module, exports) {{{code}\n}})"), options)?;
        body.call::<_, Value>((This(exports.clone()), module.clone(), exports))?;
        module.get("exports")
    }

    fn within<T>(&self, module: &str, work: impl FnOnce() -> T) -> T {
        self.0.unfinished_modules.borrow_mut().push(module.into());
        let outcome = work();
        self.0.unfinished_modules.borrow_mut().pop();
        outcome
    }

    /// The module whose top-level code is running, from which paths start as in k6, and the number
    /// of the script's functions on the stack.
    fn running(&self, ctx: &Ctx, what: &str) -> Result<(String, usize)> {
        at_top_level(ctx, &self.0, what)?;
        let stack = Exception::from_message(ctx.clone(), "")?.stack().unwrap_or_default();
        let frames = Vec::from_iter(stack.lines().filter_map(|line| self.sources().frame(line)));
        let own = frames.iter().nth_back(self.0.outer_frames.get()).map(|(name, _)| name);
        Ok((own.unwrap_or(&self.sources().main).clone(), frames.len()))
    }

    pub fn install<'js>(&self, ctx: &Ctx<'js>) -> Result<()> {
        let this = self.clone();
        let require = move |ctx: Ctx<'js>, Text(specifier)| {
            let (base, frames) = this.running(&ctx, "require")?;
            let name = this.find(&ctx, &base, &specifier)?;
            let outer = this.0.outer_frames.replace(frames);
            let exports = this.within(&base, || this.exports(&ctx, &name));
            this.0.outer_frames.set(outer);
            exports
        };
        let this = self.clone();
        let open = move |ctx: Ctx<'js>, Text(name), Opt::<Text>(mode)| {
            let (base, _) = this.running(&ctx, "open")?;
            let bytes = this.sources().open(&base, &name).map_err(|why| throw(&ctx, why))?;
            match mode.is_some_and(|Text(mode)| mode == "b") {
                true => ArrayBuffer::new_copy(ctx, &**bytes).map(ArrayBuffer::into_value),
                false => (&*encoding_rs::UTF_8.decode(&bytes).0).into_js(&ctx),
            }
        };
        let globals = ctx.globals();
        globals.prop(LOADED, Object::new(ctx.clone())?)?;
        globals.set("require", Func::from(require))?;
        globals.set("open", Func::from(open))
    }

    /// An ES module with the exports of a CommonJS one, whose names are known only once it has run.
    fn wrap<'js>(&self, ctx: &Ctx<'js>, name: &str) -> Result<Module<'js>> {
        let exports = self.exports(ctx, name)?;
        let keys = exports.as_object().into_iter().flat_map(|exports| exports.keys::<String>());
        let mut code =
            "const all = import.meta.exports; export default all?.default ?? all;".to_owned();
        for (index, key) in keys.flatten().filter(|key| key != "default").enumerate() {
            let key = serde_json::Value::from(key);
            code += &format!("const _{index} = all[{key}]; export {{ _{index} as {key} }};");
        }
        let module = Module::declare(ctx.clone(), name, code)?;
        module.meta()?.set("exports", exports)?;
        Ok(module)
    }
}

impl Resolver for Modules {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        base: &str,
        specifier: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        // A script's module has a URL for a name, and throng's own have none.
        if self.sources().has(specifier)
            || !base.contains("://") && BuiltIn::named(specifier).is_some()
        {
            return Ok(specifier.into());
        }
        let name = self.find(ctx, base, specifier)?;
        let Some(module) = BuiltIn::named(&name) else { return Ok(name) };
        let importer = self.sources().module(base);
        let wanted = importer.iter().filter_map(|it| it.code.imports.get(specifier)).flatten();
        let lacking = Vec::from_iter(wanted.filter(|it| module.lacks(it)).cloned());
        Ok(if lacking.is_empty() { name } else { format!("{name}?{}", lacking.join(",")) })
    }
}

impl Loader for Modules {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        if let Some(module) = BuiltIn::named(name) {
            return module.load(ctx, &self.0);
        }
        // In k6, a name that one of its modules lacks can be imported, and is undefined.
        if let Some((own, names)) = name.split_once('?').filter(|_| name.starts_with('.')) {
            let code = format!(
                "export * from '{own}'; export {{ default }} from '{own}'; export let {names};"
            );
            return Module::declare(ctx.clone(), name, code);
        }
        let source = self.sources().module(name).map_err(|why| throw(ctx, why))?;
        if !source.code.is_es_module {
            return self.wrap(ctx, name);
        }
        let module = match source.bytecode.get() {
            Some(bytecode) => self.within(name, || bytecode.load(ctx))?,
            None => {
                let code = source.code.text.as_str();
                let module = self.within(name, || Module::declare(ctx.clone(), name, code))?;
                let _ = source.bytecode.set(Bytecode::of(&module)?);
                module
            }
        };
        if source.code.text.contains("import.meta") {
            let base = name.to_owned();
            let resolve =
                move |Text(specifier)| Sources::resolve(&base, &specifier).unwrap_or(specifier);
            module.meta()?.set("resolve", Func::from(resolve))?;
        }
        Ok(module)
    }
}
