//! Imports, which come only from granted folders.

use crate::describe;
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Ctx, Exception, Module, Result};

pub struct Files;

impl Resolver for Files {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        if let Some(name) = describe::resolve(base, name) {
            return Ok(name);
        }
        let folder = match name.split('/').next() {
            Some("") => "",
            Some("." | "..") => base.rsplit_once('/').map_or(".", |(folder, _)| folder),
            _ => {
                let advice = "import a file of a granted folder by a path that starts with `/` or `./`";
                return Err(Exception::throw_reference(ctx, &format!("cannot import `{name}`: {advice}")));
            }
        };
        // A module is known by its path, so that must have one spelling.
        let mut parts = Vec::new();
        for part in folder.split('/').chain(name.split('/')) {
            match part {
                "" | "." => {}
                ".." if parts.last().is_some_and(|&last| last != "..") => drop(parts.pop()),
                part => parts.push(part),
            }
        }
        let root = if name.starts_with('/') || base.starts_with('/') { "/" } else { "" };
        Ok(format!("{root}{}", parts.join("/")))
    }
}

impl Loader for Files {
    fn load<'js>(&mut self, ctx: &Ctx<'js>, path: &str, _: Option<ImportAttributes<'js>>) -> Result<Module<'js>> {
        if let Some(source) = describe::stand_in(path) {
            return Module::declare(ctx.clone(), path, source);
        }
        let refuse = |error| format!("cannot import `{path}`: {error}; a script can only import from granted folders");
        let text = std::fs::read_to_string(path).map_err(|error| Exception::throw_reference(ctx, &refuse(error)))?;
        let text = text.trim_start_matches('\u{feff}');
        if path.ends_with(".json") {
            let literal = ctx.json_stringify(text)?.map(|json| json.to_string()).transpose()?.unwrap_or_default();
            return declare(ctx, path, format!("export default JSON.parse({literal})"));
        }
        declare(ctx, path, text.to_owned())
    }
}

pub fn declare<'js>(ctx: &Ctx<'js>, path: &str, source: String) -> Result<Module<'js>> {
    let module = Module::declare(ctx.clone(), path, source)?;
    module.meta()?.set("url", format!("file://{path}"))?;
    Ok(module)
}
