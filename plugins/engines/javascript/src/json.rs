//! Values in and out. QuickJS's own JSON does the work wherever it cannot have changed a value.

use crate::hook;
use rquickjs::{Ctx, Error, Exception, Result, Value};
use std::cell::Cell;

/// A double holds every integer that has fewer digits.
const LONG_INTEGER: usize = 16;

thread_local! {
    static IS_RICH: Cell<bool> = const { Cell::new(false) };
}

pub fn use_rich_values() {
    IS_RICH.set(true);
}

pub fn is_rich() -> bool {
    IS_RICH.get()
}

pub fn parse<'js>(ctx: &Ctx<'js>, json: Vec<u8>) -> Result<Value<'js>> {
    let text =
        str::from_utf8(&json).map_err(|error| Exception::throw_syntax(ctx, &format!("it is not UTF-8: {error}")))?;
    if is_rich() {
        return hook(ctx, "readRich", (text, has_long_integer(&json)));
    }
    if has_long_integer(&json) { hook(ctx, "parseExactly", (text,)) } else { ctx.json_parse(json) }
}

/// Digits in a string may look like one too. Those after a point do not.
pub fn has_long_integer(json: &[u8]) -> bool {
    let mut numbers = json.split(|byte| !matches!(byte, b'0'..=b'9' | b'.'));
    numbers.any(|number| number.len() >= LONG_INTEGER && !number.contains(&b'.'))
}

pub fn write<'js>(ctx: &Ctx<'js>, value: Value<'js>) -> Result<String> {
    if is_rich() {
        return hook(ctx, "writeRich", (value,));
    }
    // `JSON.stringify` throws for a `BigInt`, and writes all else that it cannot hold as one of these.
    let is_suspect = |json: &str| ["null", "{}", r#"{"0":"#].iter().any(|part| json.contains(part));
    match ctx.json_stringify(value.clone()).and_then(|json| json.map(|json| json.to_string()).transpose()) {
        Ok(Some(json)) if !is_suspect(&json) => return Ok(json),
        Ok(_) => {}
        Err(Error::Exception) => drop(ctx.catch()),
        Err(error) => return Err(error),
    }
    hook(ctx, "toJson", (value,))
}
