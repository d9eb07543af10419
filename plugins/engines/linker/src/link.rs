//! Static linking of shared libraries to one ordinary module, the *driver*.
//!
//! The result has the imports of all, then the driver's functions, each library's, and a few that are made here. The
//! libraries' data follows the driver's memory, and is already relocated. The one mutable global is the stack pointer,
//! which is the driver's. Every other global is an address, and becomes a constant.
//!
//! A module looks a symbol up in itself, then in each library that is no extension, and then in the driver. Where the driver
//! exports `override_NAME`, libraries call that in place of `NAME`, be that the first library's own or one of libc's.

mod encode;
mod placement;
mod relocate;
mod signatures;
#[cfg(test)]
mod tests;

use crate::module::Module;
use anyhow::{Context, Result, bail, ensure};
use placement::Placement;
use relocate::Memory;
use std::collections::{BTreeSet, HashMap};
use wasmparser::{Export, ExternalKind, FuncType, Import};

const PAGE: u64 = 1 << 16;
/// The driver imports the libraries' functions from here, and those that are [`Made`].
const FROM_LIBRARIES: &str = "python";
/// Libraries import symbols from here.
const SYMBOLS: &str = "env";
/// The index of the stack pointer, in the driver and in the result.
const STACK_POINTER: u32 = 0;
const DEALLOC: &str = "_Py_Dealloc";
/// The index of the driver among the parts.
const DRIVER: usize = 0;

/// A module to link.
pub struct Part<'a> {
    /// For errors. That of an extension is also the one by which Python imports it.
    pub name: &'a str,
    pub module: Module<'a>,
    pub is_extension: bool,
}

/// The functions that the linker makes, in order.
#[derive(Clone, Copy)]
enum Made {
    StartLibraries,
    ReadBytecode,
    Extensions,
    Dealloc,
}

/// The symbols that `libraries` import and do not define.
pub fn wanted_from_driver<'a>(libraries: &[Part<'a>]) -> BTreeSet<&'a str> {
    let shared = || libraries.iter().filter(|library| !library.is_extension);
    let mut wanted = BTreeSet::new();
    for library in libraries {
        let addresses = library.module.global_imports.iter().filter(|import| import.module.starts_with("GOT."));
        let calls = library.module.function_imports.iter().map(|(import, _)| import).filter(|it| it.module == SYMBOLS);
        let is_defined = |name| shared().chain([library]).any(|it| it.module.exports.contains_key(name));
        wanted.extend(calls.chain(addresses).map(|import| import.name).filter(|&name| !is_defined(name)));
    }
    wanted
}

struct Linker<'a> {
    parts: &'a [Part<'a>],
    /// One for each part.
    placements: Vec<Placement>,
    /// What the result imports, each with the index of its type.
    imports: Vec<(Import<'a>, u32)>,
    /// The type of each function of the result, up to those that are made.
    function_types: Vec<&'a FuncType>,
    /// The functions at the addresses from 1 on.
    table: Vec<u32>,
    addresses: HashMap<u32, i32>,
    /// All that follows the driver's memory.
    memory: Memory,
}

/// `parts` are the driver, CPython, and then any other libraries.
pub fn link(parts: &[Part<'_>], bytecode: &[u8]) -> Result<Vec<u8>> {
    let driver_memory = parts[DRIVER].module.memory.context("the driver has no memory")?;
    let mut linker = Linker {
        parts,
        placements: Vec::new(),
        imports: Vec::new(),
        function_types: Vec::new(),
        table: Vec::new(),
        addresses: HashMap::new(),
        memory: Memory::at((driver_memory.initial * PAGE) as i32),
    };
    linker.lay_out()?;
    linker.for_each_part(Linker::resolve_functions)?;
    linker.fill_table();
    linker.for_each_part(Linker::resolve_globals)?;
    linker.for_each_part(Linker::relocate)?;
    linker.check_signatures()?;
    linker.encode(bytecode)
}

fn is_from_host(import: &Import<'_>) -> bool {
    ![FROM_LIBRARIES, SYMBOLS].contains(&import.module)
}

impl<'a> Linker<'a> {
    fn for_each_part(&mut self, step: fn(&mut Self, usize) -> Result<()>) -> Result<()> {
        let names = self.parts.iter().map(|part| part.name);
        names.enumerate().try_for_each(|(part, name)| step(self, part).with_context(|| format!("in `{name}`")))
    }

    /// Gives each part its place among the types, functions, addresses of functions, and memory.
    fn lay_out(&mut self) -> Result<()> {
        let mut first_type = 0;
        for Part { module, .. } in self.parts {
            for &(import, ty) in module.function_imports.iter().filter(|(import, _)| is_from_host(import)) {
                if self.imported(&import).is_none() {
                    self.imports.push((import, first_type + ty));
                    self.function_types.push(&module.types[ty as usize]);
                }
            }
            self.placements.push(Placement { first_type, ..Placement::default() });
            first_type += module.types.len() as u32;
        }
        let mut table_base = 1;
        for (part, (Part { name, module, .. }, placement)) in self.parts.iter().zip(&mut self.placements).enumerate() {
            (placement.first_function, placement.table_base) = (self.function_types.len() as u32, table_base);
            self.function_types.extend(module.functions.iter().map(|&ty| &module.types[ty as usize]));
            table_base += module.addressed.len() as i32;
            if part != DRIVER {
                let needs = module.needs.as_ref().with_context(|| format!("`{name}` is no shared library"))?;
                placement.memory_base = self.memory.reserve(needs.memory_size, 1 << needs.memory_alignment);
            }
        }
        Ok(())
    }

    fn imported(&self, import: &Import<'_>) -> Option<u32> {
        let position = self.imports.iter().position(|(it, _)| (it.module, it.name) == (import.module, import.name));
        position.map(|index| index as u32)
    }

    fn made(&self, function: Made) -> u32 {
        self.function_types.len() as u32 + function as u32
    }

    /// The index in the result of the function `index` of `part`, unless that part imports it.
    fn defined(&self, part: usize, index: u32) -> Option<u32> {
        let imported = self.parts[part].module.function_imports.len() as u32;
        Some(self.placements[part].first_function + index.checked_sub(imported)?)
    }

    fn exported_function(&self, part: usize, name: &str) -> Option<u32> {
        let export = self.parts[part].module.exports.get(name).filter(|export| export.kind == ExternalKind::Func)?;
        self.defined(part, export.index)
    }

    /// The parts in which `part` looks a symbol up, in order.
    fn scope(&self, part: usize) -> impl Iterator<Item = usize> {
        let shared = (DRIVER + 1..self.parts.len()).filter(|&other| !self.parts[other].is_extension);
        Some(part).filter(|&part| part != DRIVER).into_iter().chain(shared).chain([DRIVER])
    }

    /// The driver can also call what a library has a name for and does not export.
    fn function(&self, part: usize, name: &str) -> Result<u32> {
        let unexported = |other: usize| self.defined(other, self.parts[other].module.function_named(name).ok()?);
        let found = self.scope(part).find_map(|other| self.exported_function(other, name));
        let found = found.or_else(|| self.scope(part).filter(|_| part == DRIVER).find_map(unexported));
        found.with_context(|| format!("the function `{name}` is not defined"))
    }

    /// What libraries call in place of `name`.
    fn replacement(&self, name: &str) -> Option<u32> {
        if name == DEALLOC {
            return Some(self.made(Made::Dealloc));
        }
        self.exported_function(DRIVER, &format!("override_{name}"))
    }

    fn resolve_functions(&mut self, part: usize) -> Result<()> {
        let (module, mut functions) = (&self.parts[part].module, Vec::new());
        for (import, ty) in &module.function_imports {
            let function = match (import.module, import.name) {
                (FROM_LIBRARIES, "start_libraries") => self.made(Made::StartLibraries),
                (FROM_LIBRARIES, "read_bytecode") => self.made(Made::ReadBytecode),
                (FROM_LIBRARIES, "extensions") => self.made(Made::Extensions),
                (SYMBOLS, name)
                    if part != DRIVER
                        && let Some(function) = self.replacement(name) =>
                {
                    function
                }
                (_, name) => self.imported(import).map_or_else(|| self.function(part, name), Ok)?,
            };
            let (name, called) = (import.name, &module.types[*ty as usize]);
            if let Some(defined) = self.function_types.get(function as usize).filter(|&&defined| defined != called) {
                bail!("`{name}` is called as {called}, but is {defined}");
            }
            functions.push(function);
        }
        let own = (functions.len() as u32..).zip(self.placements[part].first_function..).take(module.functions.len());
        for (index, function) in own {
            let name = module.names.get(&index).filter(|_| part != DRIVER);
            functions.push(name.and_then(|name| self.replacement(name)).unwrap_or(function));
        }
        self.placements[part].functions = functions;
        Ok(())
    }

    fn fill_table(&mut self) {
        for (Part { module, .. }, placement) in self.parts.iter().zip(&self.placements) {
            self.table.extend(module.addressed.iter().map(|&index| placement.functions[index as usize]));
        }
        // CPython compares the addresses of functions, so those that it uses itself come first, and the driver's last.
        let in_driver = self.parts[DRIVER].module.addressed.len();
        for position in (in_driver..self.table.len()).chain(0..in_driver) {
            self.addresses.entry(self.table[position]).or_insert(1 + position as i32);
        }
    }

    fn address_of_function(&mut self, function: u32) -> i32 {
        *self.addresses.entry(function).or_insert_with(|| {
            self.table.push(function);
            self.table.len() as i32
        })
    }

    fn address_of_data(&self, part: usize, name: &str) -> Result<i32> {
        let is_data = |export: &&Export<'_>| export.kind == ExternalKind::Global;
        let exported = |other: usize| Some((other, self.parts[other].module.exports.get(name).filter(is_data)?.index));
        let (owner, index) =
            self.scope(part).find_map(exported).with_context(|| format!("the variable `{name}` is not defined"))?;
        let (module, placement) = (&self.parts[owner].module, &self.placements[owner]);
        let own_index = (index as usize).checked_sub(module.global_imports.len());
        let global = own_index.with_context(|| format!("the variable `{name}` is only passed on"))?;
        Ok(placement.memory_base + placement.evaluate(&module.globals[global].init_expr)?)
    }

    fn resolve_globals(&mut self, part: usize) -> Result<()> {
        let module = &self.parts[part].module;
        for import in &module.global_imports {
            let value = match (import.module, import.name) {
                (SYMBOLS, "__stack_pointer") => None,
                (SYMBOLS, "__memory_base") => Some(self.placements[part].memory_base),
                (SYMBOLS, "__table_base") => Some(self.placements[part].table_base),
                ("GOT.mem", name) => Some(self.address_of_data(part, name)?),
                ("GOT.func", name) => Some(self.address_of_function(self.function(part, name)?)),
                (module, name) => bail!("it imports the global `{module}::{name}`"),
            };
            self.placements[part].globals.push(value);
        }
        let placement = &mut self.placements[part];
        for (index, global) in (0..).zip(&module.globals) {
            let value = placement.evaluate(&global.init_expr)?;
            placement.globals.push((part != DRIVER || index != STACK_POINTER).then_some(value));
        }
        if let Some(first) = &module.first_address {
            ensure!(placement.evaluate(first)? == placement.table_base, "its table does not start where it was put");
        }
        Ok(())
    }

    fn relocate(&mut self, part: usize) -> Result<()> {
        if part == DRIVER {
            return Ok(());
        }
        relocate::load(&self.parts[part].module, &mut self.placements[part], &mut self.memory)
    }

    fn check_signatures(&self) -> Result<()> {
        let type_at = |address: i32| {
            let function = *self.table.get(usize::try_from(address).ok()?.checked_sub(1)?)?;
            self.function_types.get(function as usize).copied()
        };
        let mut wrong = String::new();
        for (part, placement) in self.parts.iter().zip(&self.placements).filter(|(part, _)| part.is_extension) {
            for problem in signatures::check(&self.memory, &placement.pointers, &type_at) {
                wrong += &format!("\n  in `{}`, {problem}", part.name);
            }
        }
        ensure!(wrong.is_empty(), "these functions would trap when CPython calls them, and need a patch:{wrong}");
        Ok(())
    }
}
