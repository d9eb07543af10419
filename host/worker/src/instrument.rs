//! Rewrites a core module so that the state of its instances can be read and replaced.
//!
//! Every module gets its memories, mutable globals and start function exported. One that is to be snapshotted is also
//! split: it imports its memories, so that the same compiled code runs on any [`image`](crate::image). Its data then
//! only reaches the memories through the start function, which an instance with an image skips.

use crate::linear_stack;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{self as encoder, ExportKind, RawSection, SectionId};
use wasmparser::{DataKind, Operator, Parser, Payload, TypeRef, ValType};
use wasmtime::Result;

/// The module from which split code imports its memories, under the names of [`memory_name`].
pub(crate) const IMAGE_MODULE: &str = "wexec_image";
pub(crate) const START: &str = "__wexec_start";
const PREFIX: &str = "__wexec_";
/// Each is copied into every instance of a snapshot.
const MAX_MUTABLE_GLOBALS: usize = 10_000;

pub(crate) fn memory_name(index: usize) -> String {
    format!("{PREFIX}memory_{index}")
}

/// Only mutable globals are counted.
pub(crate) fn global_name(index: usize) -> String {
    format!("{PREFIX}global_{index}")
}

/// Says why memories and numeric globals are not all of the state of this module's instances, if they are not.
pub(crate) fn find_obstacle(wasm: &[u8]) -> Result<Option<String>> {
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::GlobalSection(globals) => {
                let mutable: Vec<_> = globals.into_iter().flatten().filter(|global| global.ty.mutable).collect();
                if mutable.iter().any(|global| matches!(global.ty.content_type, ValType::Ref(_))) {
                    return Ok(Some("it keeps references in a mutable global".to_owned()));
                } else if mutable.len() > MAX_MUTABLE_GLOBALS {
                    return Ok(Some(format!("it has more than {MAX_MUTABLE_GLOBALS} mutable globals")));
                }
            }
            Payload::CodeSectionEntry(body) => {
                for operator in body.get_operators_reader()? {
                    if let Some(name) = changes_references(&operator?) {
                        return Ok(Some(format!("it changes a table or an object with `{name}`")));
                    }
                }
            }
            _ => {}
        }
    }
    Ok(None)
}

fn changes_references(operator: &Operator<'_>) -> Option<&'static str> {
    Some(match operator {
        Operator::TableSet { .. } => "table.set",
        Operator::TableGrow { .. } => "table.grow",
        Operator::TableFill { .. } => "table.fill",
        Operator::TableCopy { .. } => "table.copy",
        Operator::TableInit { .. } => "table.init",
        Operator::StructSet { .. } => "struct.set",
        Operator::ArraySet { .. } => "array.set",
        Operator::ArrayFill { .. } => "array.fill",
        Operator::ArrayCopy { .. } => "array.copy",
        Operator::ArrayInitData { .. } => "array.init_data",
        Operator::ArrayInitElem { .. } => "array.init_elem",
        _ => return None,
    })
}

/// `wasm` must import only functions, as any module does whose imports are met.
pub(crate) fn instrument(wasm: &[u8], is_split: bool) -> Result<Vec<u8>> {
    let mut rewrite = Rewrite { is_split, ..Rewrite::default() };
    for payload in Parser::new(0).parse_all(wasm) {
        rewrite.add(payload?, wasm)?;
    }
    Ok(rewrite.finish())
}

#[derive(Default)]
struct Rewrite<'a> {
    is_split: bool,
    types: encoder::TypeSection,
    /// A recursion group is one entry of the section, but may have several types.
    type_count: u32,
    imports: encoder::ImportSection,
    imported_functions: u32,
    functions: encoder::FunctionSection,
    memories: Vec<encoder::MemoryType>,
    exports: encoder::ExportSection,
    start: Option<u32>,
    code: encoder::CodeSection,
    data: encoder::DataSection,
    /// The instructions that put the data of split code in place.
    data_copies: Vec<encoder::Instruction<'a>>,
    unchanged: Vec<RawSection<'a>>,
}

impl<'a> Rewrite<'a> {
    fn add(&mut self, payload: Payload<'a>, wasm: &'a [u8]) -> Result<()> {
        let (mut copier, section) = (RoundtripReencoder, payload.as_section());
        match payload {
            Payload::TypeSection(types) => {
                self.type_count = types.clone().into_iter().flatten().map(|group| group.types().len() as u32).sum();
                copier.parse_type_section(&mut self.types, types)?;
            }
            Payload::ImportSection(imports) => {
                let functions = imports.clone().into_imports().flatten().filter(|it| matches!(it.ty, TypeRef::Func(_)));
                self.imported_functions = functions.count() as u32;
                copier.parse_import_section(&mut self.imports, imports)?;
            }
            Payload::FunctionSection(functions) => copier.parse_function_section(&mut self.functions, functions)?,
            Payload::MemorySection(memories) => {
                for memory in memories {
                    self.exports.export(
                        &memory_name(self.memories.len()),
                        ExportKind::Memory,
                        self.memories.len() as u32,
                    );
                    self.memories.push(copier.memory_type(memory?)?);
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports.into_iter().flatten().filter(|export| !export.name.starts_with(PREFIX)) {
                    copier.parse_export(&mut self.exports, export)?;
                }
            }
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::CodeSectionEntry(body) => _ = self.code.raw(body.as_bytes()),
            Payload::DataSection(segments) => segments.into_iter().try_for_each(|segment| self.add_data(segment?))?,
            Payload::CodeSectionStart { .. } | Payload::DataCountSection { .. } => {}
            other => {
                if let Payload::GlobalSection(globals) = other {
                    self.export_globals(&globals.into_iter().collect::<Result<Vec<_>, _>>()?);
                }
                self.unchanged.extend(section.map(|(id, range)| RawSection { id, data: &wasm[range] }));
            }
        }
        Ok(())
    }

    fn export_globals(&mut self, globals: &[wasmparser::Global<'_>]) {
        let mutable = (0..).zip(globals).filter(|(_, global)| global.ty.mutable).take(MAX_MUTABLE_GLOBALS);
        for (number, (index, _)) in mutable.enumerate() {
            self.exports.export(&global_name(number), ExportKind::Global, index);
        }
        if globals.first().is_some_and(linear_stack::is_stack_pointer) {
            self.exports.export(linear_stack::EXPORT, ExportKind::Global, 0);
        }
    }

    fn add_data(&mut self, segment: wasmparser::Data<'a>) -> Result<()> {
        use encoder::Instruction::{I32Const, MemoryInit};
        let (DataKind::Active { memory_index, offset_expr }, true) = (&segment.kind, self.is_split) else {
            return Ok(RoundtripReencoder.parse_data(&mut self.data, segment)?);
        };
        for operator in offset_expr.get_operators_reader() {
            match operator? {
                Operator::End => {}
                operator => self.data_copies.push(RoundtripReencoder.instruction(operator)?),
            }
        }
        let copy = MemoryInit { mem: *memory_index, data_index: self.data.len() };
        self.data_copies.extend([I32Const(0), I32Const(segment.data.len() as i32), copy]);
        self.data.passive(segment.data.iter().copied());
        Ok(())
    }

    fn finish(mut self) -> Vec<u8> {
        let mut memories = encoder::MemorySection::new();
        for (index, &memory) in self.memories.iter().enumerate() {
            if self.is_split {
                self.imports.import(IMAGE_MODULE, &memory_name(index), memory);
            } else {
                memories.memory(memory);
            }
        }
        if !self.data_copies.is_empty() {
            let mut body = encoder::Function::new([]);
            let call_start =
                self.start.replace(self.imported_functions + self.functions.len()).map(encoder::Instruction::Call);
            for instruction in self.data_copies.iter().chain(&call_start) {
                body.instruction(instruction);
            }
            body.instructions().end();
            self.types.ty().function([], []);
            self.functions.function(self.type_count);
            self.code.function(&body);
        }
        if let Some(start) = self.start {
            self.exports.export(START, ExportKind::Func, start);
        }

        let mut module = encoder::Module::new();
        let copy = |module: &mut encoder::Module, ids: &[SectionId]| {
            for section in self.unchanged.iter().filter(|section| ids.iter().any(|&id| id as u8 == section.id)) {
                module.section(section);
            }
        };
        copy(module.section(&self.types).section(&self.imports).section(&self.functions), &[SectionId::Table]);
        copy(module.section(&memories), &[SectionId::Tag, SectionId::Global]);
        copy(module.section(&self.exports), &[SectionId::Element]);
        module.section(&encoder::DataCountSection { count: self.data.len() });
        copy(module.section(&self.code).section(&self.data), &[SectionId::Custom]);
        module.finish()
    }
}
