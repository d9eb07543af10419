//! Between strings and bytes, and searches in bytes.

use super::add;
use crate::text::{with_both, with_bytes, with_utf8};
use memchr::memmem;
use rquickjs::{Ctx, Error, Object, Result, String, TypedArray, Value, qjs};

type Bytes<'js> = TypedArray<'js, u8>;

pub fn add_functions(native: &Object<'_>) -> Result<()> {
    add!(
        native,
        "compareBytes": compare,
        "decode": decode,
        "decodeLatin1": decode_latin1,
        "decodeUtf16": decode_utf16,
        "encode": encode,
        "findBytes": find,
        "utf8Length": |text: String<'_>| with_utf8(text, str::len),
    );
    Ok(())
}

fn encode<'js>(ctx: Ctx<'js>, text: String<'js>) -> Result<Bytes<'js>> {
    with_utf8(text, |text| Bytes::new_copy(ctx, text))?
}

/// Returns nothing if `is_fatal` and the bytes are not UTF-8.
fn decode<'js>(ctx: Ctx<'js>, bytes: Bytes<'js>, is_fatal: bool) -> Result<Option<String<'js>>> {
    with_bytes(&bytes, |bytes| match str::from_utf8(bytes) {
        Ok(text) => String::from_str(ctx, text).map(Some),
        Err(_) if is_fatal => Ok(None),
        Err(_) => String::from_str(ctx, &std::string::String::from_utf8_lossy(bytes)).map(Some),
    })
}

fn decode_latin1<'js>(ctx: Ctx<'js>, bytes: Bytes<'js>) -> Result<String<'js>> {
    let text: std::string::String = with_bytes(&bytes, |bytes| bytes.iter().copied().map(char::from).collect());
    String::from_str(ctx, &text)
}

/// The bytes are little-endian. Lone surrogates stay.
fn decode_utf16<'js>(ctx: Ctx<'js>, bytes: Bytes<'js>) -> Result<Value<'js>> {
    let units: Vec<_> =
        with_bytes(&bytes, |bytes| bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect());
    // SAFETY: QuickJS copies the units, and gives up the value that it returns.
    let text = unsafe {
        Value::from_raw(ctx.clone(), qjs::JS_NewStringUTF16(ctx.as_raw().as_ptr(), units.as_ptr(), units.len() as _))
    };
    if text.is_exception() { Err(Error::Exception) } else { Ok(text) }
}

fn compare<'js>(left: Bytes<'js>, right: Bytes<'js>) -> i32 {
    with_both([&left, &right], |left, right| left.cmp(right) as i32)
}

/// Returns the index, or -1.
fn find<'js>(haystack: Bytes<'js>, needle: Bytes<'js>, is_backwards: bool) -> f64 {
    let find = if is_backwards { memmem::rfind } else { memmem::find };
    with_both([&haystack, &needle], find).map_or(-1.0, |index| index as f64)
}
