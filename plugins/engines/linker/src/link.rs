//! Static linking of one shared library to one ordinary module.
//!
//! The result has the driver's imports, then the driver's functions, the library's, and three more that are made here.
//! The library's data follows the driver's memory. Its one mutable global is the stack pointer, which is the driver's.
//! Every other global of either is an address, and becomes a constant.
//!
//! Where the driver exports `override_NAME`, the library calls that in place of `NAME`, be that its own or one of libc's.

use crate::module::Module;
use crate::pack::read_segment;
use anyhow::{Context, Result, bail};
use std::collections::BTreeSet;
use std::convert::Infallible;
use wasm_encoder::reencode::{self, Reencode, RoundtripReencoder};
use wasm_encoder::{self as encoder, ConstExpr, EntityType, ExportKind, Function, Instruction};
use wasmparser::{DataKind, ExternalKind, Operator};
use wexec_engine_abi::exports::{FOR_LINKER, FOR_WORKER};

const PAGE: u64 = 1 << 16;
/// The driver imports the library's functions from here, and `start_library` and `read_bytecode`.
const LIBRARY: &str = "python";
/// The index of the stack pointer, in the driver and in the result.
const STACK_POINTER: u32 = 0;
const DEALLOC: &str = "_Py_Dealloc";

/// The symbols that the library imports and does not define itself.
pub fn wanted_from_driver<'a>(library: &Module<'a>) -> impl Iterator<Item = &'a str> {
    let addresses = library.global_imports.iter().filter(|import| import.module.starts_with("GOT."));
    let names = library.function_imports.iter().map(|(import, _)| import).chain(addresses).map(|import| import.name);
    names.filter(|name| !library.exports.contains_key(name)).collect::<BTreeSet<_>>().into_iter()
}

/// Where the items of one of the two modules go.
#[derive(Default)]
struct Placement {
    first_type: u32,
    functions: Vec<u32>,
    /// `None` is the stack pointer.
    globals: Vec<Option<i32>>,
}

impl Placement {
    fn evaluate(&self, expression: &wasmparser::ConstExpr<'_>) -> Result<i32> {
        let mut sum = 0;
        for operator in expression.get_operators_reader() {
            sum += match operator? {
                Operator::I32Const { value } => value,
                Operator::GlobalGet { global_index } => {
                    self.globals[global_index as usize].context("not a constant")?
                }
                Operator::I32Add | Operator::End => 0,
                other => bail!("unexpected {other:?} in a constant"),
            };
        }
        Ok(sum)
    }
}

impl Reencode for Placement {
    type Error = Infallible;

    fn type_index(&mut self, index: u32) -> Result<u32, reencode::Error> {
        Ok(self.first_type + index)
    }

    fn function_index(&mut self, index: u32) -> Result<u32, reencode::Error> {
        Ok(self.functions[index as usize])
    }

    fn global_index(&mut self, index: u32) -> Result<u32, reencode::Error> {
        assert!(self.globals[index as usize].is_none(), "global {index} is an address, and is written to");
        Ok(STACK_POINTER)
    }

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Result<Instruction<'a>, reencode::Error> {
        match operator {
            Operator::GlobalGet { global_index } if let Some(value) = self.globals[global_index as usize] => {
                Ok(Instruction::I32Const(value))
            }
            operator => reencode::utils::instruction(self, operator),
        }
    }
}

struct Linker<'a> {
    driver: &'a Module<'a>,
    library: &'a Module<'a>,
    in_driver: Placement,
    in_library: Placement,
    /// The functions at the addresses from 1 on.
    table: Vec<u32>,
    memory_base: i32,
}

pub fn link(driver: &Module<'_>, library: &Module<'_>, bytecode: &[u8]) -> Result<Vec<u8>> {
    let mut linker = Linker {
        driver,
        library,
        in_driver: Placement::default(),
        in_library: Placement { first_type: driver.types.len() as u32, ..Placement::default() },
        table: Vec::new(),
        memory_base: (driver.memory.context("the driver has no memory")?.initial * PAGE) as i32,
    };
    linker.place_functions()?;
    linker.place_addresses()?;
    linker.encode(bytecode)
}

impl Linker<'_> {
    /// The indices in the result at which the driver's functions, the library's and the new ones start.
    fn first_functions(&self) -> [u32; 3] {
        let imports = self.driver.function_imports.iter().filter(|(import, _)| import.module != LIBRARY).count();
        let library = imports + self.driver.functions.len();
        [imports, library, library + self.library.functions.len()].map(|index| index as u32)
    }

    /// Finds a function that either module defines, in the library first.
    fn function(&self, name: &str) -> Result<u32> {
        let [in_driver, in_library, _] = self.first_functions();
        let find = |module: &Module<'_>, first: u32| {
            let export = module.exports.get(name).filter(|export| export.kind == ExternalKind::Func)?;
            Some(first + export.index.checked_sub(module.function_imports.len() as u32)?)
        };
        let unexported = || {
            let index = self.library.function_named(name).ok()?;
            Some(in_library + index.checked_sub(self.library.function_imports.len() as u32)?)
        };
        let found = find(self.library, in_library).or_else(|| find(self.driver, in_driver)).or_else(unexported);
        found.with_context(|| format!("the function `{name}` is not defined"))
    }

    fn place_functions(&mut self) -> Result<()> {
        let ([in_driver, in_library, new], mut imports) = (self.first_functions(), 0..);
        for (import, _) in &self.driver.function_imports {
            let index = match (import.module, import.name) {
                (LIBRARY, "start_library") => new,
                (LIBRARY, "read_bytecode") => new + 1,
                (LIBRARY, name) => self.function(name)?,
                _ => imports.next().unwrap_or_default(),
            };
            self.in_driver.functions.push(index);
        }
        self.in_driver.functions.extend(in_driver..in_library);
        for (import, _) in &self.library.function_imports {
            let function = self.overriding(import.name).map_or_else(|| self.function(import.name), Ok)?;
            self.in_library.functions.push(function);
        }
        for index in in_library..new {
            let function = match self.library.names.get(&(self.in_library.functions.len() as u32)) {
                Some(&DEALLOC) => new + 2,
                name => name.and_then(|name| self.overriding(name)).unwrap_or(index),
            };
            self.in_library.functions.push(function);
        }
        Ok(())
    }

    fn overriding(&self, name: &str) -> Option<u32> {
        let export = self.driver.exports.get(&*format!("override_{name}"))?;
        Some(self.in_driver.functions[export.index as usize])
    }

    fn place_addresses(&mut self) -> Result<()> {
        for (index, global) in (0..).zip(&self.driver.globals) {
            let value = self.in_driver.evaluate(&global.init_expr)?;
            self.in_driver.globals.push((index != STACK_POINTER).then_some(value));
        }
        let first_address = self.driver.first_address.as_ref().context("the driver has no table")?;
        anyhow::ensure!(self.in_driver.evaluate(first_address)? == 1, "the driver's table does not start at 1");
        self.table.extend(self.driver.addressed.iter().map(|&index| self.in_driver.functions[index as usize]));
        let table_base = 1 + self.table.len() as i32;
        self.table.extend(self.library.addressed.iter().map(|&index| self.in_library.functions[index as usize]));

        for import in &self.library.global_imports {
            let value = match (import.module, import.name) {
                ("env", "__stack_pointer") => None,
                ("env", "__memory_base") => Some(self.memory_base),
                ("env", "__table_base") => Some(table_base),
                ("GOT.mem", name) => Some(self.address_of_data(name)?),
                ("GOT.func", name) => Some(self.address_of_function(name, table_base)?),
                (module, name) => bail!("the library imports the global `{module}::{name}`"),
            };
            self.in_library.globals.push(value);
        }
        for global in &self.library.globals {
            self.in_library.globals.push(Some(self.in_library.evaluate(&global.init_expr)?));
        }
        Ok(())
    }

    fn address_of_data(&self, name: &str) -> Result<i32> {
        if let Some(export) = self.library.exports.get(name) {
            let global = &self.library.globals[export.index as usize - self.library.global_imports.len()];
            return Ok(self.memory_base + self.in_library.evaluate(&global.init_expr)?);
        }
        let export = self.driver.exports.get(name).with_context(|| format!("the variable `{name}` is not defined"))?;
        self.in_driver.globals[export.index as usize].context("the stack pointer has no address")
    }

    /// CPython compares the addresses of functions, so the one that the library itself uses comes first.
    fn address_of_function(&mut self, name: &str, table_base: i32) -> Result<i32> {
        let function = self.function(name)?;
        let mut in_order = (table_base as usize - 1..self.table.len()).chain(0..table_base as usize - 1);
        let position = in_order.find(|&position| self.table[position] == function).unwrap_or_else(|| {
            self.table.push(function);
            self.table.len() - 1
        });
        Ok(1 + position as i32)
    }

    fn encode(mut self, bytecode: &[u8]) -> Result<Vec<u8>> {
        let (driver, library) = (self.driver, self.library);
        let mut types = encoder::TypeSection::new();
        for ty in driver.types.iter().chain(&library.types) {
            types.ty().func_type(&RoundtripReencoder.func_type(ty.clone())?);
        }
        let mut imports = encoder::ImportSection::new();
        for (import, ty) in driver.function_imports.iter().filter(|(import, _)| import.module != LIBRARY) {
            imports.import(import.module, import.name, EntityType::Function(*ty));
        }

        let (mut functions, mut code) = (encoder::FunctionSection::new(), encoder::CodeSection::new());
        let mut data = encoder::DataSection::new();
        for (module, placement) in [(driver, &mut self.in_driver), (library, &mut self.in_library)] {
            for (&ty, body) in module.functions.iter().zip(&module.bodies) {
                functions.function(placement.first_type + ty);
                placement.parse_function_body(&mut code, body.clone())?;
            }
            for segment in &module.data {
                let DataKind::Active { offset_expr, .. } = &segment.kind else { bail!("a data segment is passive") };
                data.active(0, &ConstExpr::i32_const(placement.evaluate(offset_expr)?), segment.data.iter().copied());
            }
        }
        for (parameters, body) in [(0, self.start_library()?), (3, read_segment(data.len())), (1, self.dealloc()?)] {
            functions.function(types.len());
            types.ty().function(vec![encoder::ValType::I32; parameters], []);
            code.function(&body);
        }
        // A passive segment stays in the compiled code, which all instances share, and is in no snapshot.
        data.passive(bytecode.iter().copied());

        let mut module = encoder::Module::new();
        module.section(&types).section(&imports).section(&functions);
        self.encode_state(&mut module)?;
        module.section(&encoder::DataCountSection { count: data.len() }).section(&code).section(&data);

        let (mut names, mut function_names) = (encoder::NameSection::new(), encoder::NameMap::new());
        let imported = library.function_imports.len() as u32;
        for (index, name) in library.names.range(imported..) {
            function_names.append(self.first_functions()[1] + index - imported, name);
        }
        names.functions(&function_names);
        module.section(&names);
        Ok(module.finish())
    }

    /// Adds the sections from the table to the elements.
    fn encode_state(&self, module: &mut encoder::Module) -> Result<()> {
        let (len, element_type) = (1 + self.table.len() as u64, encoder::RefType::FUNCREF);
        let table =
            encoder::TableType { element_type, table64: false, minimum: len, maximum: Some(len), shared: false };
        module.section(encoder::TableSection::new().table(table));

        let mut memory = RoundtripReencoder.memory_type(self.driver.memory.context("the driver has no memory")?)?;
        memory.minimum +=
            u64::from(self.library.needs.as_ref().context("it is no shared library")?.memory_size).div_ceil(PAGE);
        module.section(encoder::MemorySection::new().memory(memory));

        let pointer = &self.driver.globals[STACK_POINTER as usize];
        let top = ConstExpr::i32_const(self.in_driver.evaluate(&pointer.init_expr)?);
        let (mut globals, mut exports) = (encoder::GlobalSection::new(), encoder::ExportSection::new());
        globals.global(RoundtripReencoder.global_type(pointer.ty)?, &top);

        exports.export("memory", ExportKind::Memory, 0);
        let is_kept = |name| FOR_WORKER.contains(&name) || FOR_LINKER.contains(&name);
        for export in self.driver.exports.values().filter(|export| is_kept(export.name)) {
            if export.kind == ExternalKind::Func {
                exports.export(export.name, ExportKind::Func, self.in_driver.functions[export.index as usize]);
            } else {
                let ty = encoder::GlobalType { val_type: encoder::ValType::I32, mutable: false, shared: false };
                exports.export(export.name, ExportKind::Global, globals.len());
                globals.global(ty, &ConstExpr::i32_const(self.address_of_data(export.name)?));
            }
        }
        module.section(&globals).section(&exports);

        let functions = encoder::Elements::Functions(self.table.as_slice().into());
        module.section(encoder::ElementSection::new().active(None, &ConstExpr::i32_const(1), functions));
        Ok(())
    }

    /// CPython frees a long chain of objects in parts, once its stack in linear memory is nearly full. But freeing uses
    /// none of that stack, so the native one would overflow first. This takes the place of `_Py_Dealloc`, and uses some.
    fn dealloc(&self) -> Result<Function> {
        const FRAME: i32 = 256;
        let mut body = Function::new([]);
        body.instructions().global_get(STACK_POINTER).i32_const(FRAME).i32_sub().global_set(STACK_POINTER);
        body.instructions().local_get(0).call(self.function(DEALLOC)?);
        body.instructions().global_get(STACK_POINTER).i32_const(FRAME).i32_add().global_set(STACK_POINTER).end();
        Ok(body)
    }

    /// Does what a dynamic loader would.
    fn start_library(&self) -> Result<Function> {
        let mut body = Function::new([]);
        if let Some(start) = self.library.start {
            body.instructions().call(self.in_library.functions[start as usize]);
        }
        body.instructions().call(self.function("__wasm_apply_data_relocs")?).call(self.function("_initialize")?).end();
        Ok(body)
    }
}
