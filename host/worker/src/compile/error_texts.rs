//! All that wasmtime and its parsers tell only in the text of an error.
//!
//! A release of theirs may reword any of these. Each has a test that provokes the real error.

use wasmparser::BinaryReaderError;
use wasmtime::Error;

/// The address at which a load or store was out of bounds.
pub(crate) fn fault_address(error: &Error) -> Option<u64> {
    error.chain().find_map(|cause| {
        let text = cause.to_string();
        u64::from_str_radix(text.strip_prefix("memory fault at wasm address 0x")?.split(' ').next()?, 16).ok()
    })
}

/// What a trap or an import says of its cause, without wasmtime's preamble.
pub(crate) fn cause(error: &Error) -> String {
    error.root_cause().to_string().trim_start_matches("wasm trap: ").to_owned()
}

pub(crate) fn is_out_of_memory(error: &Error) -> bool {
    error.is::<wasmtime::OutOfMemory>() || error.root_cause().to_string().starts_with("Cannot allocate memory")
}

/// Whether a component's value was larger than `Store::set_hostcall_fuel` allows.
pub(crate) fn is_too_large_to_copy(error: &Error) -> bool {
    error.root_cause().to_string().contains("fuel allocated for hostcalls")
}

/// Whether the error of linking a component is about its import `name`.
pub(crate) fn names_import(error: &Error, name: &str) -> bool {
    format!("{error:#}").contains(&format!("`{name}`"))
}

/// Whether a binary is invalid because it ends too early.
pub(crate) fn is_cut_short(error: &BinaryReaderError) -> bool {
    error.message().contains("unexpected end") || error.message().contains("out of bounds") && error.offset() < 16
}

/// The text parser draws the line in question under its message. This names the place instead.
pub(crate) fn on_one_line(error: &wat::Error) -> String {
    let text = error.to_string();
    let message = text.lines().next().unwrap_or_default();
    let place = text.split_once("<anon>:").and_then(|(_, rest)| rest.split_whitespace().next()?.split_once(':'));
    place.map_or(message.to_owned(), |(line, column)| format!("{message} at line {line} column {column}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use wasmtime::component::{Component, Linker};
    use wasmtime::{Config, Engine, Instance, Module, Store};

    fn start(wasmtime: &Engine, module: &str) -> Error {
        let module = Module::new(wasmtime, wat::parse_str(module).unwrap()).unwrap();
        Instance::new(&mut Store::new(wasmtime, ()), &module, &[]).unwrap_err()
    }

    fn trap(body: &str) -> Error {
        start(&Engine::default(), &format!("(module (memory 1) (func {body}) (start 0))"))
    }

    fn component(wasmtime: &Engine, text: &str) -> Component {
        Component::new(wasmtime, wat::parse_str(text).unwrap()).unwrap()
    }

    #[test]
    fn a_fault_has_its_address() {
        // The processor may round it down to a page.
        assert_eq!(fault_address(&trap("(drop (i32.load (i32.const 0xffff0000)))")), Some(0xffff_0000));
        assert_eq!(fault_address(&trap("unreachable")), None);
    }

    #[test]
    fn a_trap_has_its_cause() {
        assert_eq!(cause(&trap("(drop (i32.div_u (i32.const 1) (i32.const 0)))")), "integer divide by zero");
    }

    #[test]
    fn a_mapping_that_fails_is_out_of_memory() {
        let wasmtime = Engine::new(Config::new().memory_reservation(1 << 62)).unwrap();
        assert!(is_out_of_memory(&start(&wasmtime, "(module (memory 1))")));
        assert!(!is_out_of_memory(&trap("unreachable")));
    }

    #[test]
    fn a_result_can_be_too_large_to_copy() {
        let wasmtime = Engine::default();
        let text = r#"(component
            (core module $m (memory (export "memory") 1) (data (i32.const 0) "\08\00\00\00\00\10\00\00")
                (func (export "f") (result i32) i32.const 0))
            (core instance $i (instantiate $m))
            (func (export "f") (result string) (canon lift (core func $i "f") (memory (core memory $i "memory")))))"#;
        let mut store = Store::new(&wasmtime, ());
        let instance = Linker::new(&wasmtime).instantiate(&mut store, &component(&wasmtime, text)).unwrap();
        store.set_hostcall_fuel(100);
        let function = instance.get_typed_func::<(), (String,)>(&mut store, "f").unwrap();
        assert!(is_too_large_to_copy(&function.call(&mut store, ()).unwrap_err()));
        assert!(!is_too_large_to_copy(&trap("unreachable")));
    }

    #[test]
    fn an_import_that_is_missing_is_named() {
        let wasmtime = Engine::default();
        let component = component(&wasmtime, r#"(component (import "look-up" (func)))"#);
        let error = Linker::<()>::new(&wasmtime).instantiate_pre(&component).err().unwrap();
        assert!(names_import(&error, "look-up") && !names_import(&error, "look"));
    }

    #[test]
    fn a_binary_that_is_cut_in_a_section_is_cut_short() {
        let wasm = wat::parse_str("(module (func (export \"a long name\") nop nop nop))").unwrap();
        let error = |wasm: &[u8]| wasmparser::validate(wasm).err().unwrap();
        for len in [4, 9, 11, wasm.len() - 1] {
            assert!(is_cut_short(&error(&wasm[..len])), "{len}");
        }
        assert!(!is_cut_short(&error(b"\0asm\x09\0\0\0")));
    }

    #[test]
    fn an_error_in_text_has_its_place() {
        let error = wat::parse_str("(module\n  (func nonsense))").unwrap_err();
        assert_eq!(on_one_line(&error), "unknown operator or unexpected token at line 2 column 9");
    }
}
