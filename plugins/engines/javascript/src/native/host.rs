//! Calls of host functions and HTTP requests, as `lib/engine/host.js` and `lib/web/fetch` make them.

use super::add;
use crate::json;
use crate::text::with_bytes;
use rquickjs::convert::List;
use rquickjs::{Ctx, IntoJs, Object, Result, TypedArray, Value};
use wexec_engine_abi::session::STRUCTURED_ERROR;
use wexec_engine_abi::{guest, shape};

type Bytes<'js> = TypedArray<'js, u8>;

pub fn add_functions(native: &Object<'_>) -> Result<()> {
    add!(
        native,
        "abandon": guest::abandon,
        "callHost": call,
        "hasRichValues": json::is_rich,
        "nextReply": next_reply,
        "readReply": read_reply,
        "startCall": |name: String, argument: String, is_spread| {
            guest::start_call(name.as_bytes(), argument.as_bytes(), shape_of(is_spread))
        },
        "startRequest": |request: Bytes<'_>| with_bytes(&request, |request| guest::start_request(request)),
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

/// Returns the number of a call that was started, whether it has succeeded, and its bytes. It returns nothing if no reply
/// comes in time.
fn next_reply(ctx: Ctx<'_>, millis: f64) -> Result<Option<List<(u64, bool, Bytes<'_>)>>> {
    let Some((number, reply)) = guest::next_reply(millis / 1e3) else { return Ok(None) };
    Ok(Some(List((number, reply.is_ok(), Bytes::new_copy(ctx, reply.unwrap_or_else(|text| text))?))))
}

fn read_reply<'js>(ctx: Ctx<'js>, has_succeeded: bool, bytes: Bytes<'js>) -> Result<Value<'js>> {
    let bytes = with_bytes(&bytes, |bytes| bytes.to_vec());
    to_js(&ctx, if has_succeeded { Ok(bytes) } else { Err(bytes) })
}
