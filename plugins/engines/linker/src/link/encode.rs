//! Writes the linked module.

use super::{DEALLOC, DRIVER, Linker, Made, PAGE, Part, STACK_POINTER};
use crate::pack::read_segment;
use anyhow::{Context, Result, anyhow, bail};
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{self as encoder, BlockType, ConstExpr, EntityType, ExportKind, Function, MemArg, ValType};
use wasmparser::{DataKind, ExternalKind};
use wexec_engine_abi::exports::{FOR_LINKER, FOR_WORKER};

/// A library has the first of these to run its constructors, or else the second.
const CONSTRUCTORS: [&str; 2] = ["_initialize", "__wasm_call_ctors"];
const FREEING_NUMBERS: [&str; 2] = ["long_dealloc", "float_dealloc"];

impl Linker<'_> {
    pub(super) fn encode(mut self, bytecode: &[u8]) -> Result<Vec<u8>> {
        let mut types = encoder::TypeSection::new();
        for ty in self.parts.iter().flat_map(|part| &part.module.types) {
            types.ty().func_type(&RoundtripReencoder.func_type(ty.clone())?);
        }
        let mut imports = encoder::ImportSection::new();
        for (import, ty) in &self.imports {
            imports.import(import.module, import.name, EntityType::Function(*ty));
        }
        let extensions = self.extensions()?;
        let (mut data, (mut functions, mut code)) = (self.data()?, self.code()?);
        // In the order of `Made`, each with the number of its parameters and results.
        let made = [
            (0, 0, self.start_libraries()),
            (3, 0, read_segment(data.len())),
            (0, 1, extensions),
            (1, 0, self.dealloc(types.len() + Made::Dealloc as u32)?),
        ];
        for (parameters, results, body) in made {
            functions.function(types.len());
            types.ty().function(vec![ValType::I32; parameters], vec![ValType::I32; results]);
            code.function(&body);
        }
        // A passive segment stays in the compiled code, which all instances share, and is in no snapshot.
        data.passive(bytecode.iter().copied());

        let mut module = encoder::Module::new();
        module.section(&types).section(&imports).section(&functions);
        self.encode_state(&mut module)?;
        module.section(&encoder::DataCountSection { count: data.len() }).section(&code).section(&data);
        module.section(&self.names());
        Ok(module.finish())
    }

    fn code(&mut self) -> Result<(encoder::FunctionSection, encoder::CodeSection)> {
        let (mut functions, mut code) = (encoder::FunctionSection::new(), encoder::CodeSection::new());
        let mut empty = Function::new([]);
        empty.instructions().end();
        for (Part { name, module, .. }, placement) in self.parts.iter().zip(&mut self.placements) {
            let indices = module.function_imports.len() as u32..;
            for (index, (&ty, body)) in indices.zip(module.functions.iter().zip(&module.bodies)) {
                functions.function(placement.first_type + ty);
                if placement.evaluated.contains(&index) {
                    code.function(&empty);
                } else {
                    placement
                        .parse_function_body(&mut code, body.clone())
                        .map_err(|why| anyhow!("in `{name}`: {why}"))?;
                }
            }
        }
        Ok((functions, code))
    }

    fn data(&self) -> Result<encoder::DataSection> {
        let mut data = encoder::DataSection::new();
        for segment in &self.parts[DRIVER].module.data {
            let DataKind::Active { offset_expr, .. } = &segment.kind else { bail!("a data segment is passive") };
            let address = self.placements[DRIVER].evaluate(offset_expr)?;
            data.active(0, &ConstExpr::i32_const(address), segment.data.iter().copied());
        }
        let len = self.memory.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        data.active(0, &ConstExpr::i32_const(self.memory.start), self.memory.bytes[..len].iter().copied());
        Ok(data)
    }

    /// Only the libraries', so that none of the driver's is taken for one of CPython's.
    fn names(&self) -> encoder::NameSection {
        let (mut section, mut names) = (encoder::NameSection::new(), encoder::NameMap::new());
        for (part, Part { module, .. }) in self.parts.iter().enumerate().skip(DRIVER + 1) {
            for (&index, name) in &module.names {
                if let Some(function) = self.defined(part, index) {
                    names.append(function, name);
                }
            }
        }
        section.functions(&names);
        section
    }

    /// Adds the sections from the table to the elements.
    fn encode_state(&self, module: &mut encoder::Module) -> Result<()> {
        let (driver, placement) = (&self.parts[DRIVER].module, &self.placements[DRIVER]);
        let (len, element_type) = (1 + self.table.len() as u64, encoder::RefType::FUNCREF);
        let table =
            encoder::TableType { element_type, table64: false, minimum: len, maximum: Some(len), shared: false };
        module.section(encoder::TableSection::new().table(table));

        let mut memory = RoundtripReencoder.memory_type(driver.memory.context("the driver has no memory")?)?;
        memory.minimum += (self.memory.bytes.len() as u64).div_ceil(PAGE);
        module.section(encoder::MemorySection::new().memory(memory));

        let pointer = &driver.globals[STACK_POINTER as usize];
        let top = ConstExpr::i32_const(placement.evaluate(&pointer.init_expr)?);
        let (mut globals, mut exports) = (encoder::GlobalSection::new(), encoder::ExportSection::new());
        globals.global(RoundtripReencoder.global_type(pointer.ty)?, &top);

        exports.export("memory", ExportKind::Memory, 0);
        let is_kept = |name| FOR_WORKER.contains(&name) || FOR_LINKER.contains(&name);
        for export in driver.exports.values().filter(|export| is_kept(export.name)) {
            if export.kind == ExternalKind::Func {
                exports.export(export.name, ExportKind::Func, placement.functions[export.index as usize]);
            } else {
                let ty = encoder::GlobalType { val_type: ValType::I32, mutable: false, shared: false };
                exports.export(export.name, ExportKind::Global, globals.len());
                globals.global(ty, &ConstExpr::i32_const(placement.global(export.index)?));
            }
        }
        module.section(&globals).section(&exports);

        let functions = encoder::Elements::Functions(self.table.as_slice().into());
        module.section(encoder::ElementSection::new().active(None, &ConstExpr::i32_const(1), functions));
        Ok(())
    }

    fn start_libraries(&self) -> Function {
        let mut body = Function::new([]);
        for part in DRIVER + 1..self.parts.len() {
            if let Some(function) = CONSTRUCTORS.iter().find_map(|name| self.exported_function(part, name)) {
                body.instructions().call(function);
            }
        }
        body.instructions().end();
        body
    }

    /// It returns the address of an array with each extension's name and first function.
    fn extensions(&mut self) -> Result<Function> {
        let mut words = Vec::new();
        for (part, Part { name, .. }) in self.parts.iter().enumerate().filter(|(_, part)| part.is_extension) {
            let symbol = format!("PyInit_{}", name.rsplit_once('.').map_or(*name, |(_, last)| last));
            let init = self.exported_function(part, &symbol).with_context(|| format!("`{name}` has no `{symbol}`"))?;
            words.extend([self.memory.push(format!("{name}\0").as_bytes()), self.address_of_function(init)]);
        }
        let array: Vec<u8> = words.into_iter().chain([0, 0]).flat_map(i32::to_le_bytes).collect();
        let mut body = Function::new([]);
        body.instructions().i32_const(self.memory.push(&array)).end();
        Ok(body)
    }

    /// CPython frees a long chain of objects in parts, once its stack in linear memory is nearly full. But freeing uses
    /// none of that stack, so the native one would overflow first. This takes the place of `_Py_Dealloc`, and uses some.
    ///
    /// Only objects that the collector knows are freed in parts. Any other goes straight to its type.
    fn dealloc(&self, own_type: u32) -> Result<Function> {
        const FRAME: i32 = 256;
        const HAVE_GC: i32 = 1 << 14;
        let [ob_type, tp_dealloc, tp_flags] = [4, 24, 84].map(|offset| MemArg { offset, align: 2, memory_index: 0 });
        let mut body = Function::new([(1, ValType::I32)]);
        body.instructions().local_get(0).i32_load(ob_type).local_set(1);
        // Most are numbers, and a direct call can be inlined.
        for function in FREEING_NUMBERS.iter().filter_map(|name| self.function(DRIVER, name).ok()) {
            let address = *self.addresses.get(&function).context("no type frees its numbers with their function")?;
            body.instructions().local_get(1).i32_load(tp_dealloc).i32_const(address).i32_eq().if_(BlockType::Empty);
            body.instructions().local_get(0).call(function).return_().end();
        }
        body.instructions().local_get(1).i32_load(tp_flags);
        body.instructions().i32_const(HAVE_GC).i32_and().i32_eqz().if_(BlockType::Empty);
        body.instructions().local_get(0).local_get(1).i32_load(tp_dealloc).call_indirect(0, own_type).return_().end();
        body.instructions().global_get(STACK_POINTER).i32_const(FRAME).i32_sub().global_set(STACK_POINTER);
        body.instructions().local_get(0).call(self.function(DRIVER, DEALLOC)?);
        body.instructions().global_get(STACK_POINTER).i32_const(FRAME).i32_add().global_set(STACK_POINTER).end();
        Ok(body)
    }
}
