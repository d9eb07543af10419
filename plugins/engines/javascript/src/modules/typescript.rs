//! Turns TypeScript into JavaScript, and finds the way back from a place in that.

use crate::pack;
use crate::text::Text;
use rquickjs::{Ctx, Function, Object, Result};
use std::sync::mpsc::{self, Sender};
use swc_common::errors::{DiagnosticBuilder, Emitter, HANDLER, Handler};
use swc_common::sync::Lrc;
use swc_common::{GLOBALS, Globals, SourceMap, Span};
use swc_ts_fast_strip::{Mode, Options, TransformConfig, TransformOutput, operate};

/// Passes on the text and the place of each error.
struct Errors(Sender<(String, Option<Span>)>);

impl Emitter for Errors {
    fn emit(&mut self, error: &mut DiagnosticBuilder<'_>) {
        let _ = self.0.send((error.message(), error.span.primary_span()));
    }
}

fn options(keeps_imports: bool) -> Options {
    let mut transform = TransformConfig::default();
    transform.typescript.verbatim_module_syntax = keeps_imports;
    // Fields are then as in Node, and a script with only types to import stays CommonJS.
    (transform.typescript.native_class_properties, transform.typescript.no_empty_export) = (true, true);
    // Only this mode has enums and parameter properties, and drops the imports of types that do not say `type`.
    Options { mode: Mode::Transform, transform: Some(transform), source_map: true, ..Options::default() }
}

/// Gives the `code` and its source `map`, or else an `error` with its `line` and `column`.
pub fn strip_types(ctx: Ctx<'_>, Text(source): Text, keeps_imports: bool) -> Result<Object<'_>> {
    pack::load_tables();
    let (files, (sender, errors)) = (Lrc::<SourceMap>::default(), mpsc::channel());
    let handler = Handler::with_emitter(false, false, Box::new(Errors(sender)));
    let output = GLOBALS
        .set(&Globals::new(), || HANDLER.set(&handler, || operate(&files, &handler, source, options(keeps_imports))));
    let result = Object::new(ctx)?;
    match (errors.try_recv(), output) {
        (Ok((message, span)), _) => super::describe_error(result, &message, span, &files),
        (Err(_), Err(error)) => super::describe_error(result, &error.message, None, &files),
        (Err(_), Ok(TransformOutput { code, map })) => {
            result.set("code", code)?;
            result.set("map", map).map(|()| result)
        }
    }
}

/// Gives a function from a line and a column of the code to those of its source. All count from 1.
pub fn open_source_map(ctx: Ctx<'_>, Text(json): Text) -> Result<Function<'_>> {
    pack::load_tables();
    let map = swc_sourcemap::SourceMap::from_slice(json.as_bytes()).ok();
    Function::new(ctx, move |line: u32, column: u32| {
        let token = map.as_ref().and_then(|map| map.lookup_token(line.checked_sub(1)?, column.saturating_sub(1)));
        token.map_or(vec![line, column], |token| vec![token.get_src_line() + 1, token.get_src_col() + 1])
    })
}
