//! Calls of host functions, as `lib/engine/host.js` makes them.

use super::add;
use crate::json;
use rquickjs::convert::List;
use rquickjs::{Ctx, IntoJs, Object, Result, Value};
use wexec_engine_abi::session::STRUCTURED_ERROR;
use wexec_engine_abi::{guest, shape};

pub fn add_functions(native: &Object<'_>) -> Result<()> {
    add!(
        native,
        "callHost": call,
        "hasRichValues": json::is_rich,
        "nextReply": next_reply,
        "startCall": |name: String, argument: String, is_spread| {
            guest::start_call(name.as_bytes(), argument.as_bytes(), shape_of(is_spread))
        },
    );
    Ok(())
}

fn shape_of(is_spread: bool) -> u32 {
    if is_spread { shape::SPREAD } else { 0 }
}

/// Returns an array with the value, the text of an error, or an object with the `details` of a structured one.
fn to_js<'js>(ctx: &Ctx<'js>, reply: std::result::Result<Vec<u8>, Vec<u8>>) -> Result<Value<'js>> {
    match reply {
        Ok(json) => vec![json::parse(ctx, json)?].into_js(ctx),
        Err(error) => match error.strip_prefix(&[STRUCTURED_ERROR]).filter(|_| crate::session::has_begun()) {
            Some(details) => {
                let object = Object::new(ctx.clone())?;
                object.set("details", &*String::from_utf8_lossy(details)).map(|()| object.into_value())
            }
            None => String::from_utf8_lossy(&error).as_ref().into_js(ctx),
        },
    }
}

fn call(ctx: Ctx<'_>, name: String, argument: String, is_spread: bool) -> Result<Value<'_>> {
    if super::has_exited() {
        return super::job::stop(ctx.clone()).map(|()| Value::new_undefined(ctx));
    }
    to_js(&ctx, guest::call_host(name.as_bytes(), argument.as_bytes(), shape_of(is_spread)))
}

/// Returns the number of a call that was started and its reply, or nothing if none comes in time.
fn next_reply(ctx: Ctx<'_>, millis: f64) -> Result<Option<List<(u64, Value<'_>)>>> {
    guest::next_reply(millis / 1e3).map(|(number, reply)| Ok(List((number, to_js(&ctx, reply)?)))).transpose()
}
