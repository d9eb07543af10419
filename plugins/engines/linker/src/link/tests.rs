//! Links small modules, and runs the result in an interpreter.

use super::{Part, link, wanted_from_driver};
use crate::module::Module;
use wexec_engine_abi::exports::DESCRIBE;

/// It has 64 bytes of memory. `imports` go before what it defines.
fn library(imports: &str, items: &str) -> Vec<u8> {
    let text = format!(
        r#"(module
            (@dylink.0 (mem-info (memory 64 4)))
            (import "env" "memory" (memory 1))
            (import "env" "table" (table 0 funcref))
            (import "env" "__stack_pointer" (global $stack (mut i32)))
            (import "env" "__memory_base" (global $memory i32))
            (import "env" "__table_base" (global $table i32))
            {imports} {items})"#
    );
    wat::parse_str(text).unwrap()
}

fn cpython() -> Vec<u8> {
    library(
        "",
        r#"(global (export "shared") i32 (i32.const 4))
        (data (global.get $memory) "....\07")
        (elem (global.get $table) func $twice)
        (func $twice (export "twice") (param i32) (result i32) (i32.mul (local.get 0) (i32.const 2)))
        (func (export "address_of_twice") (result i32) (global.get $table))
        (func $_Py_Dealloc (export "_Py_Dealloc") (param i32) (i32.store (local.get 0) (global.get $stack)))"#,
    )
}

/// Its export starts the libraries, and returns the sum of what each extension's first function gives.
fn driver() -> Vec<u8> {
    let text = format!(
        r#"(module
            (import "python" "start_libraries" (func $start))
            (import "python" "extensions" (func $extensions (result i32)))
            (import "host" "number" (func $number (result i32)))
            (memory 1) (table 2 funcref) (elem (i32.const 1) func $seed)
            (global (mut i32) (i32.const 4096))
            (func (export "seed") (result i32) (i32.const -1))
            (func $seed (export "override_seed") (result i32) (i32.const 30))
            (func (export "{DESCRIBE}") (result i32) (local $entry i32) (local $sum i32)
                (call $start)
                (local.set $entry (call $extensions))
                (loop $next (if (i32.load (local.get $entry)) (then
                    (call_indirect (result i32) (i32.load offset=4 (local.get $entry)))
                    (local.set $sum (i32.add (local.get $sum)))
                    (local.set $entry (i32.add (local.get $entry) (i32.const 8)))
                    (br $next))))
                (local.get $sum)))"#
    );
    wat::parse_str(text).unwrap()
}

fn with_parts<T>(extensions: &[(&str, Vec<u8>)], work: impl FnOnce(&[Part<'_>]) -> T) -> T {
    let base = [("driver", driver()), ("cpython", cpython())];
    let parts = base.iter().chain(extensions).enumerate().map(|(index, (name, wasm))| Part {
        name,
        module: Module::parse(wasm).unwrap(),
        is_extension: index >= base.len(),
    });
    work(&parts.collect::<Vec<_>>())
}

fn run(extensions: &[(&str, Vec<u8>)]) -> i32 {
    let (engine, wasm) = (wasmi::Engine::default(), with_parts(extensions, |parts| link(parts, b"")).unwrap());
    let (mut store, mut imports) = (wasmi::Store::new(&engine, ()), wasmi::Linker::new(&engine));
    imports.func_wrap("host", "number", || 1000).unwrap().func_wrap("host", "other", || 5).unwrap();
    let instance = imports.instantiate_and_start(&mut store, &wasmi::Module::new(&engine, wasm).unwrap()).unwrap();
    instance.get_typed_func::<(), i32>(&store, DESCRIBE).unwrap().call(&mut store, ()).unwrap()
}

fn error(imports: &str, items: &str) -> String {
    format!("{:#}", with_parts(&[("a", extension(imports, items, "(i32.const 0)"))], |it| link(it, b"")).unwrap_err())
}

fn extension(imports: &str, items: &str, result: &str) -> Vec<u8> {
    library(imports, &format!(r#"{items} (func (export "PyInit_a") (result i32) {result})"#))
}

#[test]
fn each_extension_has_its_own_data_and_symbols_and_shares_cpythons() {
    let with_number = |number: u8| {
        extension(
            r#"(import "GOT.mem" "own" (global $own (mut i32))) (import "GOT.mem" "shared" (global $shared (mut i32)))
            (import "env" "twice" (func $twice (param i32) (result i32)))"#,
            &format!(r#"(global (export "own") i32 (i32.const 1)) (data (global.get $memory) ".\{number:02x}")"#),
            "(i32.mul (call $twice (i32.load8_u (global.get $own))) (i32.load8_u (global.get $shared)))",
        )
    };
    let many: Vec<_> = (1..=40).map(|number| ("package.a", with_number(number))).collect();
    assert_eq!([run(&[]), run(&many)], [0, (1..=40).sum::<i32>() * 2 * 7]);
}

#[test]
fn addresses_are_filled_in_before_the_constructors_run() {
    let items = r#"(global $hidden (mut i32) (i32.const 0))
        (elem (global.get $table) func $five)
        (func $five (result i32) (i32.const 5))
        (func $start (global.set $hidden (i32.add (global.get $memory) (i32.const 8))))
        (start $start)
        (func (export "__wasm_apply_data_relocs") (i32.store (global.get $hidden) (global.get $table)))
        (func (export "__wasm_call_ctors")
            (i32.store (global.get $hidden) (call_indirect (result i32) (i32.load (global.get $hidden)))))"#;
    assert_eq!(run(&[("a", extension("", items, "(i32.load offset=8 (global.get $memory))"))]), 5);
}

#[test]
fn a_function_has_the_address_that_cpython_uses_for_it() {
    let imports = r#"(import "env" "address_of_twice" (func $theirs (result i32)))
        (import "GOT.func" "twice" (global $ours (mut i32)))"#;
    assert_eq!(run(&[("a", extension(imports, "", "(i32.eq (call $theirs) (global.get $ours))"))]), 1);
}

#[test]
fn extensions_call_the_host_the_drivers_overrides_and_the_wrapper_for_freeing() {
    let imports = r#"(import "host" "other" (func $other (result i32))) (import "host" "number" (func $number (result i32)))
        (import "env" "seed" (func $seed (result i32))) (import "env" "_Py_Dealloc" (func $free (param i32)))"#;
    let sum = extension(imports, "", "(i32.add (call $other) (i32.add (call $number) (call $seed)))");
    // The object's type is at the address 0, and its `tp_dealloc` is the extension's own function.
    let freeing = |tp_flags| {
        let own =
            "(elem (global.get $table) func $own) (func $own (param i32) (i32.store (local.get 0) (i32.const 7)))";
        let make_type =
            format!("(i32.store (i32.const 24) (global.get $table)) (i32.store (i32.const 84) (i32.const {tp_flags}))");
        extension(
            imports,
            own,
            &format!("{make_type} (call $free (global.get $memory)) (i32.load (global.get $memory))"),
        )
    };
    assert!(with_parts(&[("a", sum.clone())], |parts| wanted_from_driver(&parts[1..]) == ["seed"].into()));
    assert_eq!([run(&[("a", sum)]), run(&[("a", freeing(1 << 14))]), run(&[("a", freeing(0))])], [1035, 4096 - 256, 7]);
}

#[test]
fn what_cannot_be_linked_is_named() {
    let cases = [
        (r#"(import "env" "absent" (func))"#, "", "in `a`: the function `absent` is not defined"),
        (r#"(import "GOT.mem" "absent" (global (mut i32)))"#, "", "in `a`: the variable `absent` is not defined"),
        (r#"(import "env" "twice" (func (result i32)))"#, "", "`twice` is called as (func (result i32)), but is"),
        ("", "(global $it (mut i32) (i32.const 0)) (func (global.set $it (i32.const 1)))", "is written to"),
    ];
    for (imports, items, expected) in cases {
        assert!(error(imports, items).contains(expected), "{}", error(imports, items));
    }
}

#[test]
fn a_function_that_would_trap_is_found() {
    // The data has `words`, and the name `f` at its end. `$one` takes one parameter, and `$two` two.
    let with_words = |words: &[&str]| {
        let (mut data, mut stores) = ([0; 64], String::new());
        data[60] = b'f';
        for (offset, &word) in (0..).step_by(4).zip(words) {
            let (base, addend) = match word {
                "name" => ("$memory", 60),
                "one" => ("$table", 0),
                "two" => ("$table", 1),
                number => {
                    data[offset..offset + 4].copy_from_slice(&number.parse::<i32>().unwrap().to_le_bytes());
                    continue;
                }
            };
            let value = format!("(i32.add (global.get {base}) (i32.const {addend}))");
            stores += &format!("(i32.store offset={offset} (global.get $memory) {value})");
        }
        let data: String = data.iter().map(|byte| format!("\\{byte:02x}")).collect();
        format!(
            r#"(data (global.get $memory) "{data}") (elem (global.get $table) func $one $two)
            (func $one (param i32) (result i32) unreachable) (func $two (param i32 i32) (result i32) unreachable)
            (func (export "__wasm_apply_data_relocs") {stores})"#
        )
    };
    let immortal = (7 << 28).to_string();
    let wrong: [(&[&str], _); 5] = [
        (&["name", "one", "4"], "the method `f` is (func (param i32) (result i32))"),
        (&["name", "two", "19", "name"], "the method `f`"),
        (&["name", "one"], "the getter of `f`"),
        (&["name", "two", "two"], "the setter of `f`"),
        (&[&immortal, "0", "0", "name", "8", "0", "one"], "word 6 of the type `f`"),
    ];
    for (words, expected) in wrong {
        let message = error("", &with_words(words));
        assert!(message.contains(&format!("in `a`, {expected}")), "{message}");
    }
    // The last is none of CPython's structures.
    for words in [&["name", "two", "4"][..], &["name", "two"], &["name", "one", "9"]] {
        assert_eq!(run(&[("a", extension("", &with_words(words), "(i32.const 1)"))]), 1);
    }
}
