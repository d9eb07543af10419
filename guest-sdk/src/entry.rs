//! The bodies of the entry points that `#[export]` and `#[init]` generate.

use crate::abi;
use crate::value::{Codec, Input, Output};

/// What the bytes given to the `set_result` import are.
#[derive(Clone, Copy)]
pub enum ResultKind {
    /// A value in the codec of the call.
    Value = 0,
    /// Raw bytes.
    Bytes = 1,
    /// The text of the function's error.
    Error = 2,
    /// Why the input could not be decoded.
    InvalidInput = 3,
    /// Why the result could not be encoded.
    InvalidOutput = 4,
}

/// Decodes the input, runs `function`, and hands its result to the host.
pub fn serve<I: Input, O: Output>(len: u32, codec: u32, function: impl FnOnce(I) -> Result<O, String>) {
    abi::enter();
    let codec = if codec == 1 { Codec::Postcard } else { Codec::Json };
    let result = I::decode(abi::input(len as usize), codec)
        .map_err(|why| (ResultKind::InvalidInput, why))
        .and_then(|input| function(input).map_err(|why| (ResultKind::Error, why)))
        .and_then(|output| output.encode(codec).map_err(|why| (ResultKind::InvalidOutput, why)));
    match result {
        Ok(bytes) => abi::set_result(O::KIND, bytes),
        Err((kind, why)) => abi::set_result(kind, why.into_bytes()),
    }
}

/// Runs the plugin's `#[init]` function.
pub fn serve_init(function: impl FnOnce() -> Result<(), String>) {
    abi::enter();
    match function() {
        Ok(()) => abi::set_result(ResultKind::Bytes, Vec::new()),
        Err(why) => abi::set_result(ResultKind::Error, why.into_bytes()),
    }
}

/// Joins `parts` into one line of the `wexec` custom section. Only the compiler knows whether an alias is
/// [`Bytes`](crate::Bytes), so the macro cannot do this alone.
pub const fn describe<const N: usize>(parts: [&str; 3]) -> [u8; N] {
    let mut line = [0; N];
    let mut rest = line.as_mut_slice();
    let mut part = 0;
    while part < parts.len() {
        let (head, tail) = rest.split_at_mut(parts[part].len());
        head.copy_from_slice(parts[part].as_bytes());
        rest = tail;
        part += 1;
    }
    line
}
