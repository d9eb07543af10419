//! Gives the JavaScript engine its pack, and moves the constants of its large crates out of its memory.
//!
//! Both become passive segments. The two functions that `javascript/src/pack.rs` imports are defined here to read them.

use crate::module::Module;
use anyhow::{Context, Result, bail, ensure};
use std::convert::Infallible;
use std::ops::Range;
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{self as encoder, ConstExpr, EntityType, Function, RawSection};
use wasmparser::{DataKind, Operator, Parser, Payload};

const IMPORT_MODULE: &str = "pack";
/// The crates that the engine uses without `load_tables`, beside the standard library. All others count as large.
const SMALL_CRATES: &str =
    "bitflags errno foldhash hashbrown libm memchr rquickjs_core rquickjs_sys rustix wexec_engine_abi";

/// Takes a destination, an offset in the passive segment and a length.
pub fn read_segment(segment: u32) -> Function {
    let mut body = Function::new([]);
    body.instructions().local_get(0).local_get(1).local_get(2).memory_init(0, segment).end();
    body
}

/// That of a line of the map. There is none for the engine itself, and for the standard library.
fn crate_of(line: &str) -> Option<&str> {
    let mut path = line.split_once(".rlib(")?.0.rsplit(['/', '\\']);
    let (archive, folder) = (path.next()?, path.next()?);
    Some(archive.strip_prefix("lib")?.split_once('-')?.0).filter(|_| folder == "deps")
}

/// Returns the addresses of the large crates' constants. A line of wasm-ld's `map` has an address, an offset in the file,
/// a size, and then a part such as `deps/libidna-12ab.rlib(idna.o):(.rodata.table)`.
fn tables(map: &str) -> Result<Vec<Range<usize>>> {
    let (mut tables, mut follows_table) = (Vec::<Range<usize>>::new(), false);
    for line in map.lines().filter(|line| line.contains(":(.rodata")) {
        let numbers: Vec<_> = line.split_whitespace().take(3).map(|it| usize::from_str_radix(it, 16)).collect();
        let [Ok(start), _, Ok(len)] = numbers[..] else { bail!("unexpected line in the linker's map: {line}") };
        let is_table = crate_of(line).is_some_and(|name| !SMALL_CRATES.split(' ').any(|small| small == name));
        match tables.last_mut() {
            Some(last) if is_table && follows_table => last.end = start + len,
            _ if is_table => tables.push(start..start + len),
            _ => {}
        }
        follows_table = is_table;
    }
    ensure!(!tables.is_empty(), "the linker's map has no constants of the large crates");
    Ok(tables)
}

/// The new index of each imported function. Those of the pack become the first that are defined, so no other moves.
struct Imports(Vec<u32>);

impl Reencode for Imports {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, reencode::Error> {
        Ok(self.0.get(index as usize).copied().unwrap_or(index))
    }
}

/// Returns the data section, and the bodies of `read_pack` and `write_tables`.
fn segments(
    module: &Module<'_>,
    tables: &[Range<usize>],
    pack: &[u8],
) -> Result<(encoder::DataSection, [Function; 2])> {
    let (mut data, mut moved, mut write_tables) = (encoder::DataSection::new(), Vec::new(), Function::new([]));
    let (pack_segment, tables_segment) = (module.data.len() as u32, module.data.len() as u32 + 1);
    for segment in &module.data {
        let DataKind::Active { offset_expr, .. } = &segment.kind else { bail!("a data segment is passive") };
        let Operator::I32Const { value: address } = offset_expr.get_operators_reader().read()? else {
            bail!("the address of a data segment is not a constant")
        };
        let (start, mut bytes) = (address as usize, segment.data.to_vec());
        for table in tables.iter().filter(|table| (start..start + segment.data.len()).contains(&table.start)) {
            let constants =
                bytes.get_mut(table.start - start..table.end - start).context("a table leaves its segment")?;
            let mut code = write_tables.instructions();
            code.i32_const(table.start as i32).i32_const(moved.len() as i32).i32_const(table.len() as i32);
            code.memory_init(0, tables_segment);
            moved.extend_from_slice(constants);
            constants.fill(0);
        }
        data.active(0, &ConstExpr::i32_const(address), bytes);
    }
    write_tables.instructions().end();
    data.passive(pack.iter().copied()).passive(moved);
    Ok((data, [read_segment(pack_segment), write_tables]))
}

pub fn add(wasm: &[u8], map: &str, pack: &[u8]) -> Result<Vec<u8>> {
    let module = Module::parse(wasm)?;
    let (data, [read_pack, write_tables]) = segments(&module, &tables(map)?, pack)?;
    let (mut imports, mut functions) = (encoder::ImportSection::new(), encoder::FunctionSection::new());
    let (mut code, mut places) = (encoder::CodeSection::new(), Imports(Vec::new()));
    let kept = module.function_imports.iter().filter(|(import, _)| import.module != IMPORT_MODULE).count() as u32;
    for &(import, ty) in &module.function_imports {
        if import.module == IMPORT_MODULE {
            places.0.push(kept + functions.len());
            functions.function(ty);
            code.function(if import.name == "read_pack" { &read_pack } else { &write_tables });
        } else {
            places.0.push(imports.len());
            imports.import(import.module, import.name, EntityType::Function(ty));
        }
    }
    for (&ty, body) in module.functions.iter().zip(&module.bodies) {
        functions.function(ty);
        places.parse_function_body(&mut code, body.clone())?;
    }

    let mut result = encoder::Module::new();
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::ImportSection(_) => _ = result.section(&imports),
            Payload::FunctionSection(_) => _ = result.section(&functions),
            Payload::ElementSection(section) => {
                let mut elements = encoder::ElementSection::new();
                places.parse_element_section(&mut elements, section)?;
                result.section(&elements);
            }
            Payload::CodeSectionStart { .. } => {
                result.section(&encoder::DataCountSection { count: data.len() }).section(&code);
            }
            Payload::DataSection(_) => _ = result.section(&data),
            Payload::DataCountSection { .. } => {}
            other => _ = other.as_section().map(|(id, range)| result.section(&RawSection { id, data: &wasm[range] })),
        }
    }
    Ok(result.finish())
}
