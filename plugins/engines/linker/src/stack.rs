//! Lets an engine's stack in linear memory grow. `abi/src/guest/stack.rs` says how.

use crate::module::Module;
use anyhow::{Context, Result, bail};
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{self as encoder, BlockType, Function, MemArg, RawSection, ValType};
use wasmparser::{Operator, Parser, Payload};
use wexec_engine_abi::exports::{FOR_LINKER, STACK_FLOOR, STACK_MOVED, STACK_POP, STACK_PUSH};

/// The functions through which CPython recurses: for calls, and for nested data and source.
pub const PYTHON: &[&str] = &[
    "_PyEval_EvalFrameDefault",
    "PyObject_Repr",
    "PyObject_RichCompare",
    "encoder_listencode_obj",
    "scan_once_unicode",
    "save",
    "gen_close",
    "_gen_throw",
    "elif_stmt_rule",
    "ast2obj_stmt",
    "obj2ast_stmt",
    "validate_stmts",
    "astfold_stmt",
    "symtable_visit_stmt",
    "codegen_visit_stmt",
    "ast2obj_expr",
    "obj2ast_expr",
    "validate_expr",
    "astfold_expr",
    "symtable_visit_expr",
    "codegen_visit_expr",
];
/// Those of QuickJS.
pub const JAVASCRIPT: &[&str] = &["JS_CallInternal", "json_parse_value", "js_json_to_str"];

const STACK_POINTER: u32 = 0;

/// Adds the check to each of the functions that are `recursive`. It drops the custom sections.
pub fn let_grow(wasm: &[u8], recursive: &[&str]) -> Result<Vec<u8>> {
    let module = Module::parse(wasm)?;
    let imported = module.function_imports.len() as u32;
    let first_mover = imported + module.functions.len() as u32;
    let checked = recursive.iter().map(|name| module.function_named(name)).collect::<Result<Vec<_>>>()?;
    let type_of = |function: u32| module.functions[(function - imported) as usize];
    let parameters = |function: u32| module.types[type_of(function) as usize].params().len() as u32;

    let (mut functions, mut code) = (encoder::FunctionSection::new(), encoder::CodeSection::new());
    for (function, body) in (imported..).zip(&module.bodies) {
        functions.function(type_of(function));
        let Some(index) = checked.iter().position(|&other| other == function) else {
            code.raw(body.as_bytes());
            continue;
        };
        let mut new = RoundtripReencoder.new_function_with_parsed_locals(body)?;
        add_check(&mut new, floor(&module)?, first_mover + index as u32, parameters(function));
        let start = body.get_operators_reader()?.original_position() - body.range().start;
        code.function(new.raw(body.as_bytes()[start..].iter().copied()));
    }
    for &function in &checked {
        functions.function(type_of(function));
        code.function(&mover(&module, function, parameters(function))?);
    }
    let mut exports = encoder::ExportSection::new();
    for export in module.exports.values().filter(|export| !FOR_LINKER.contains(&export.name)) {
        RoundtripReencoder.parse_export(&mut exports, *export)?;
    }

    let mut result = encoder::Module::new();
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::FunctionSection(_) => _ = result.section(&functions),
            Payload::ExportSection(_) => _ = result.section(&exports),
            Payload::CodeSectionStart { .. } => _ = result.section(&code),
            Payload::CustomSection(_) => {}
            other => _ = other.as_section().map(|(id, range)| result.section(&RawSection { id, data: &wasm[range] })),
        }
    }
    Ok(result.finish())
}

fn export(module: &Module<'_>, name: &str) -> Result<u32> {
    Ok(module.exports.get(name).with_context(|| format!("`{name}` is not exported"))?.index)
}

/// Its address.
fn floor(module: &Module<'_>) -> Result<i32> {
    match module.globals[export(module, STACK_FLOOR)? as usize].init_expr.get_operators_reader().read()? {
        Operator::I32Const { value } => Ok(value),
        other => bail!("unexpected {other:?} in an address"),
    }
}

fn add_check(body: &mut Function, floor: i32, mover: u32, parameters: u32) {
    let mut code = body.instructions();
    code.global_get(STACK_POINTER).i32_const(floor).i32_load(MemArg { offset: 0, align: 2, memory_index: 0 });
    code.i32_lt_u().if_(BlockType::Empty);
    (0..parameters).for_each(|parameter| _ = code.local_get(parameter));
    code.call(mover).return_().end();
}

/// Calls `function` on the next segment.
fn mover(module: &Module<'_>, function: u32, parameters: u32) -> Result<Function> {
    let (mut body, saved_pointer, moved) =
        (Function::new([(1, ValType::I32)]), parameters, export(module, STACK_MOVED)?);
    let mut code = body.instructions();
    code.global_get(STACK_POINTER).local_tee(saved_pointer).call(export(module, STACK_PUSH)?).global_set(STACK_POINTER);
    code.call(moved);
    (0..parameters).for_each(|parameter| _ = code.local_get(parameter));
    code.call(function);
    code.local_get(saved_pointer).global_set(STACK_POINTER).call(export(module, STACK_POP)?).call(moved).end();
    Ok(body)
}
