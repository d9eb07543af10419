//! Lets a JavaScript function take as many arguments as in Node, so that `Math.max(...items)` works for 100,000 items.
//!
//! QuickJS refuses more than it could have local variables, though it keeps such arguments on the heap. It has no setting
//! for that, so this changes the constants in its code.

use crate::module::Module;
use anyhow::{Result, ensure};
use wasm_encoder::Encode;
use wasmparser::Operator;

/// The function that checks the number, and names the limit in its error.
const FUNCTION: &str = "build_arg_list";
/// The first number that is refused. Both take three bytes in the code.
const OLD_LIMIT: i32 = 1 << 16;
const NEW_LIMIT: i32 = 1 << 19;

pub fn raise_limit(wasm: &[u8]) -> Result<Vec<u8>> {
    let (module, mut result, mut changed) = (Module::parse(wasm)?, wasm.to_vec(), 0);
    let body = &module.bodies[module.function_named(FUNCTION)? as usize - module.function_imports.len()];
    for operator in body.get_operators_reader()?.into_iter_with_offsets() {
        if let (Operator::I32Const { value }, offset) = operator?
            && (OLD_LIMIT - 1..=OLD_LIMIT).contains(&value)
        {
            let mut bytes = Vec::new();
            (value - OLD_LIMIT + NEW_LIMIT).encode(&mut bytes);
            result[offset + 1..][..bytes.len()].copy_from_slice(&bytes);
            changed += 1;
        }
    }
    ensure!(changed == 2, "`{FUNCTION}` has changed, and has its limit {changed} times");
    Ok(result)
}
