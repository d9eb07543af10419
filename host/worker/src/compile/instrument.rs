//! Rewrites a core module so that the state of its instances can be read and replaced.
//!
//! Every module gets its memories, mutable globals and start function exported. One that is to be snapshotted is also
//! split: it imports its memories, so that the same compiled code runs on any image. Its data then
//! only reaches the memories through the start function, which an instance with an image skips. Whether a
//! [segment](super::segments) has been dropped becomes a global.
//!
//! Saved states have the memories and globals of the result, in their order. So neither may change for a given module.

use super::linear_stack;
use super::segments::{Additions, Droppable};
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

/// A module that has been rewritten.
pub(crate) struct Instrumented {
    pub(crate) wasm: Vec<u8>,
    /// Why the state of its instances cannot be copied, if it cannot. It is then not split.
    pub(crate) obstacle: Option<String>,
}

/// `wasm` must import only functions, as any module does whose imports are met.
pub(crate) fn instrument(wasm: &[u8], wants_split: bool) -> Result<Instrumented> {
    let droppable = Droppable::find(wasm)?;
    let obstacle = find_obstacle(wasm, &droppable)?;
    let mut rewrite = match obstacle {
        None => Rewrite { is_split: wants_split, droppable, ..Rewrite::default() },
        // A module whose state is never copied may as well really drop its segments.
        Some(_) => Rewrite::default(),
    };
    for payload in Parser::new(0).parse_all(wasm) {
        rewrite.add(payload?, wasm)?;
    }
    Ok(Instrumented { wasm: rewrite.finish(), obstacle })
}

/// Says why memories and numeric globals are not all of the state of this module's instances, if they are not.
fn find_obstacle(wasm: &[u8], droppable: &Droppable) -> Result<Option<String>> {
    let (mut mutable_globals, mut drops_elements, mut reads_elements) = (droppable.count(), false, false);
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::GlobalSection(globals) => {
                let mutable: Vec<_> = globals.into_iter().flatten().filter(|global| global.ty.mutable).collect();
                if mutable.iter().any(|global| matches!(global.ty.content_type, ValType::Ref(_))) {
                    return Ok(Some("it keeps references in a mutable global".to_owned()));
                }
                mutable_globals += mutable.len();
            }
            Payload::CodeSectionEntry(body) => {
                for operator in body.get_operators_reader()? {
                    match operator? {
                        Operator::ElemDrop { .. } => drops_elements = true,
                        Operator::ArrayNewElem { .. } => reads_elements = true,
                        Operator::ArrayNewData { array_data_index, .. } if droppable.contains(array_data_index) => {
                            return Ok(Some("it drops a segment that `array.new_data` reads".to_owned()));
                        }
                        operator if let Some(name) = changes_references(&operator) => {
                            return Ok(Some(format!("it changes a table or an object with `{name}`")));
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
    Ok(if mutable_globals > MAX_MUTABLE_GLOBALS {
        Some(format!("it has more than {MAX_MUTABLE_GLOBALS} mutable globals"))
    } else {
        (drops_elements && reads_elements).then(|| "it has both `elem.drop` and `array.new_elem`".to_owned())
    })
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

#[derive(Default)]
struct Rewrite<'a> {
    is_split: bool,
    droppable: Droppable,
    types: encoder::TypeSection,
    /// A recursion group is one entry of the section, but may have several types.
    type_count: u32,
    imports: encoder::ImportSection,
    imported_functions: u32,
    functions: encoder::FunctionSection,
    memories: Vec<encoder::MemoryType>,
    globals: encoder::GlobalSection,
    /// The indices of those that are mutable.
    mutable_globals: Vec<u32>,
    exports: encoder::ExportSection,
    start: Option<u32>,
    code: encoder::CodeSection,
    data: encoder::DataSection,
    /// The active segments of split code: the instructions of each one's address, its memory and its bytes.
    active: Vec<(Vec<encoder::Instruction<'a>>, u32, &'a [u8])>,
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
            Payload::GlobalSection(globals) => {
                self.note_globals(&globals.clone().into_iter().collect::<Result<Vec<_>, _>>()?);
                copier.parse_global_section(&mut self.globals, globals)?;
            }
            Payload::CodeSectionEntry(body) => _ = self.code.raw(&self.droppable.rewrite(&body, self.next_function())?),
            Payload::DataSection(segments) => segments.into_iter().try_for_each(|segment| self.add_data(segment?))?,
            Payload::CodeSectionStart { .. } | Payload::DataCountSection { .. } => {}
            _ => self.unchanged.extend(section.map(|(id, range)| RawSection { id, data: &wasm[range] })),
        }
        Ok(())
    }

    fn note_globals(&mut self, globals: &[wasmparser::Global<'_>]) {
        self.mutable_globals.extend((0..).zip(globals).filter(|(_, global)| global.ty.mutable).map(|(index, _)| index));
        if globals.first().is_some_and(linear_stack::is_stack_pointer) {
            self.exports.export(linear_stack::EXPORT, ExportKind::Global, 0);
        }
    }

    /// An active segment counts as dropped from the start, so its index gets an empty one.
    fn add_data(&mut self, segment: wasmparser::Data<'a>) -> Result<()> {
        let (DataKind::Active { memory_index, offset_expr }, true) = (&segment.kind, self.is_split) else {
            return Ok(RoundtripReencoder.parse_data(&mut self.data, segment)?);
        };
        let mut address = Vec::new();
        for operator in offset_expr.get_operators_reader() {
            match operator? {
                Operator::End => {}
                operator => address.push(RoundtripReencoder.instruction(operator)?),
            }
        }
        self.active.push((address, *memory_index, segment.data));
        self.data.passive([]);
        Ok(())
    }

    fn next_function(&self) -> u32 {
        self.imported_functions + self.functions.len()
    }

    fn add_function(&mut self, parameters: Vec<encoder::ValType>, body: &encoder::Function) {
        self.types.ty().function(parameters, []);
        self.functions.function(self.type_count);
        self.type_count += 1;
        self.code.function(body);
    }

    fn add_state_of_segments(&mut self) {
        let added = Additions { first_global: self.globals.len(), empty_segment: self.data.len() };
        for _ in 0..self.droppable.count() {
            self.mutable_globals.push(self.globals.len());
            let ty = encoder::GlobalType { val_type: encoder::ValType::I32, mutable: true, shared: false };
            self.globals.global(ty, &encoder::ConstExpr::i32_const(0));
        }
        if self.droppable.count() > 0 {
            self.data.passive([]);
        }
        for (parameters, body) in self.droppable.functions(added, &self.memories) {
            self.add_function(parameters, &body);
        }
    }

    /// Makes a start function that puts the data of split code in place, and then calls the module's own.
    fn add_start(&mut self) {
        let mut body = encoder::Function::new([]);
        for (address, memory, bytes) in std::mem::take(&mut self.active) {
            address.iter().for_each(|instruction| _ = body.instruction(instruction));
            body.instructions().i32_const(0).i32_const(bytes.len() as i32).memory_init(memory, self.data.len());
            self.data.passive(bytes.iter().copied());
        }
        if let Some(own) = self.start.replace(self.next_function()) {
            body.instructions().call(own);
        }
        body.instructions().end();
        self.add_function(Vec::new(), &body);
    }

    fn finish(mut self) -> Vec<u8> {
        self.add_state_of_segments();
        for (number, &index) in self.mutable_globals.iter().take(MAX_MUTABLE_GLOBALS).enumerate() {
            self.exports.export(&global_name(number), ExportKind::Global, index);
        }
        let mut memories = encoder::MemorySection::new();
        for (index, &memory) in self.memories.iter().enumerate() {
            if self.is_split {
                self.imports.import(IMAGE_MODULE, &memory_name(index), memory);
            } else {
                memories.memory(memory);
            }
        }
        if !self.active.is_empty() {
            self.add_start();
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
        copy(module.section(&memories), &[SectionId::Tag]);
        copy(module.section(&self.globals).section(&self.exports), &[SectionId::Element]);
        module.section(&encoder::DataCountSection { count: self.data.len() });
        copy(module.section(&self.code).section(&self.data), &[SectionId::Custom]);
        module.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compile::generated::{Subject, for_each_module};

    #[test]
    fn an_instrumented_module_computes_the_same() {
        for_each_module(None, |wasm| {
            let expected = Subject::start(wasm).map(|mut original| original.observe(wasm));
            for wants_split in [false, true] {
                let rewritten = instrument(wasm, wants_split).unwrap().wasm;
                assert_eq!(Subject::start(&rewritten).map(|mut it| it.observe(wasm)), expected);
            }
            expected.is_some()
        });
    }
}
