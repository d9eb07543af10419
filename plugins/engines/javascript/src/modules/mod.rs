//! The functions that `lib/engine/modules` is built on, and QuickJS's way into it.

mod resolver;
mod steps;
mod typescript;

pub use resolver::forget_files;

use crate::native::add;
use crate::text::Text;
use crate::{grants, hook};
use rquickjs::context::EvalOptions;
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Ctx, Function, Module, Object, Result, Value};
use swc_common::{SourceMap, Span};

/// Leaves finding and reading a module to the hooks.
pub struct Hooks;

impl Resolver for Hooks {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        importer: &str,
        specifier: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        hook(ctx, "resolveImport", (specifier, importer))
    }
}

impl Loader for Hooks {
    fn load<'js>(&mut self, ctx: &Ctx<'js>, name: &str, _: Option<ImportAttributes<'js>>) -> Result<Module<'js>> {
        let Text(source) = hook(ctx, "loadImport", (name,))?;
        declare(ctx, name, source)
    }
}

pub fn add_functions(native: &Object<'_>) -> Result<()> {
    add!(
        native,
        "compileModule": compile_module,
        "evaluate": evaluate,
        "openSourceMap": typescript::open_source_map,
        "readSource": read_source,
        "resolve": resolver::resolve,
        "rewriteStep": steps::rewrite,
        "stripTypes": typescript::strip_types,
    );
    Ok(())
}

/// This also loads all that the module imports.
fn declare<'js>(ctx: &Ctx<'js>, name: &str, source: String) -> Result<Module<'js>> {
    let module = Module::declare(ctx.clone(), name, source)?;
    hook::<()>(ctx, "fillImportMeta", (module.meta()?, name))?;
    Ok(module)
}

/// Returns a function that starts to run the module, and gives its `namespace` and the `promise` of its end.
fn compile_module<'js>(ctx: Ctx<'js>, Text(name): Text, Text(source): Text) -> Result<Function<'js>> {
    let module = declare(&ctx, &name, source)?;
    Function::new(ctx, move |ctx: Ctx<'js>| {
        let ((module, promise), started) = (module.clone().eval()?, Object::new(ctx)?);
        started.set("namespace", module.namespace()?)?;
        started.set("promise", promise).map(|()| started)
    })
}

/// Returns the value of the last expression, or if `may_await`, a promise of an object with that as `value`.
fn evaluate(ctx: Ctx<'_>, Text(code): Text, Text(name): Text, may_await: bool) -> Result<Value<'_>> {
    let mut options = EvalOptions::default();
    (options.filename, options.strict, options.promise) = (Some(name), false, may_await);
    ctx.eval_with_options(code, options)
}

/// Returns nothing if there is no such file.
fn read_source(Text(path): Text) -> Option<String> {
    let bytes = std::fs::read(grants::locate(&path)).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

/// Gives `result` the `error` of a parser, and its `line` and `column`.
fn describe_error<'js>(
    result: Object<'js>,
    error: &str,
    place: Option<Span>,
    files: &SourceMap,
) -> Result<Object<'js>> {
    if let Some(place) = place.and_then(|span| files.try_lookup_char_pos(span.lo).ok()) {
        result.set("line", place.line)?;
        result.set("column", place.col.0 + 1)?;
    }
    result.set("error", error).map(|()| result)
}
