//! A guest's frames as text.

use crate::compile::lines::Lines;
use rustc_demangle::demangle;
use std::fmt::Write;
use wasmtime::{Error, WasmBacktrace};
use wexec_wire::text::clip;

const SHOWN_FRAMES: usize = 20;
/// The functions through which Rust code panics or aborts. What they call says nothing of the cause.
const PANIC_ENTRIES: [&str; 4] = [
    "core::panicking::",
    "std::panicking::begin_panic",
    "alloc::alloc::handle_alloc_error",
    "alloc::raw_vec::handle_error",
];

/// One frame to a line, innermost first. It is empty if the error did not come from guest code.
pub(super) fn render(error: &Error, table: &[u8]) -> String {
    let captured = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    // All the frames are from one artifact.
    let lines = if captured.is_empty() { Lines::default() } else { Lines::decode(table) };
    let mut frames = Vec::new();
    for frame in captured {
        let name = |inlined: Option<&str>| match inlined.or(frame.func_name()) {
            Some(name) => format!("{:#}", demangle(&name[..name.floor_char_boundary(4096)])),
            None => format!("<function {}>", frame.func_index()),
        };
        let locations: Vec<_> =
            frame.module_offset().into_iter().flat_map(|offset| lines.locate(offset)).take(SHOWN_FRAMES).collect();
        frames.extend(locations.iter().map(|it| format!("{} at {}:{}", name(it.function), it.file, it.line)));
        if locations.is_empty() {
            frames.push(name(None));
        }
    }
    let last_entry = frames.iter().rposition(|frame| PANIC_ENTRIES.iter().any(|entry| frame.starts_with(entry)));
    let first = last_entry.map(|last| last + 1).filter(|&first| first < frames.len()).unwrap_or(0);
    let mut text = String::new();
    for (depth, frame) in frames[first..].iter().take(SHOWN_FRAMES).enumerate() {
        let _ = writeln!(text, "{depth:>3}: {frame}");
    }
    clip(text.trim_end().as_bytes())
}
