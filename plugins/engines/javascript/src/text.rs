//! Strings and bytes, as arguments of native functions.

use rquickjs::{Ctx, FromJs, Result, TypedArray, Value};

/// A string, in which each lone surrogate has become U+FFFD.
pub struct Text(pub String);

impl<'js> FromJs<'js> for Text {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        with_utf8(rquickjs::String::from_js(ctx, value)?, |text| Self(text.to_owned()))
    }
}

/// Lends a string as a [`Text`] would have it.
pub fn with_utf8<T>(string: rquickjs::String<'_>, read: impl FnOnce(&str) -> T) -> Result<T> {
    let encoded = string.to_cstring()?;
    if let Ok(text) = str::from_utf8(encoded.as_bytes()) {
        return Ok(read(text));
    }
    // QuickJS writes a lone surrogate as three bytes, each of which is invalid. Only the first is 0xed.
    let mut text = String::with_capacity(encoded.len());
    for chunk in encoded.as_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend((chunk.invalid() == [0xed]).then_some(char::REPLACEMENT_CHARACTER));
    }
    Ok(read(&text))
}

/// Lends the bytes of an array. One that is detached has none. `lend` must neither run JavaScript nor borrow an array.
pub fn with_bytes<T>(array: &TypedArray<'_, u8>, lend: impl FnOnce(&mut [u8]) -> T) -> T {
    // SAFETY: the array is alive, and nothing else reaches its bytes while `lend` runs.
    lend(array.as_raw().map_or(&mut [], |mut bytes| unsafe { bytes.as_mut() }))
}

/// As [`with_bytes`], to read two arrays, which may share their bytes.
pub fn with_both<T>(arrays: [&TypedArray<'_, u8>; 2], read: impl FnOnce(&[u8], &[u8]) -> T) -> T {
    // SAFETY: the arrays are alive, and nothing changes their bytes while `read` runs.
    let [first, second] = arrays.map(|array| unsafe { array.as_bytes() }.unwrap_or_default());
    read(first, second)
}
