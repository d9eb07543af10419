//! Makes one module of an Extism plugin and the kernel. Its calls of the kernel are then direct, and the kernel's memory is
//! limited, snapshotted and rolled back like any other.

use super::inline::Inliner;
use super::{ENV_MODULE, KERNEL_PREFIX};
use crate::compile::outline::Outline;
use std::collections::BTreeMap;
use std::convert::Infallible;
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{self as encoder, Module};
use wasmparser::{KnownCustom, Name, Payload, TypeRef};
use wasmtime::Result;

const KERNEL: &str = include_str!("kernel.wat");

/// Where the items of one of the two modules are in the merged one. The kernel has only types, functions and a memory.
#[derive(Default)]
pub(super) struct Places {
    /// Of each function that it imports.
    imports: Vec<u32>,
    first_function: u32,
    first_type: u32,
    first_memory: u32,
}

impl Reencode for Places {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, Error> {
        let defined = || self.first_function.saturating_add(index - self.imports.len() as u32);
        Ok(self.imports.get(index as usize).copied().unwrap_or_else(defined))
    }

    fn type_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(self.first_type + index)
    }

    fn memory_index(&mut self, index: u32) -> Result<u32, Error> {
        Ok(self.first_memory + index)
    }
}

#[derive(Default)]
struct Sections<'a> {
    types: encoder::TypeSection,
    imports: encoder::ImportSection,
    functions: encoder::FunctionSection,
    tables: encoder::TableSection,
    memories: encoder::MemorySection,
    tags: encoder::TagSection,
    globals: encoder::GlobalSection,
    exports: encoder::ExportSection,
    start: Option<u32>,
    elements: encoder::ElementSection,
    code: encoder::CodeSection,
    data: encoder::DataSection,
    names: BTreeMap<u32, &'a str>,
}

/// An import that the kernel lacks, or has with another type, stays an import.
pub(super) fn with_kernel(plugin: &Outline<'_>) -> Result<Vec<u8>> {
    let kernel = wat::parse_str(KERNEL)?;
    let kernel = Outline::read(&kernel)?;
    let (types, indices) = (kernel.exported_functions(), export_indices(&kernel));
    let mut in_kernel = Vec::new();
    for payload in plugin.payloads() {
        let Payload::ImportSection(imports) = payload else { continue };
        for import in imports.into_imports().flatten() {
            if let TypeRef::Func(ty) | TypeRef::FuncExact(ty) = import.ty {
                let fits = import.module == ENV_MODULE && types.get(import.name).copied() == plugin.function_type(ty);
                in_kernel.push(indices.get(import.name).copied().filter(|_| fits));
            }
        }
    }

    // The functions that are still imported come first, then the plugin's, and then the kernel's.
    let counts = plugin.types().as_ref();
    let first_function = in_kernel.iter().filter(|index| index.is_none()).count() as u32;
    let first_of_kernel = first_function + counts.function_count() - in_kernel.len() as u32;
    let mut kept = 0..;
    let imports =
        in_kernel.iter().filter_map(|index| index.map(|index| first_of_kernel + index).or_else(|| kept.next()));
    let (first_type, first_memory) = (counts.core_type_count_in_module(), counts.memory_count());
    let mut of_kernel = Places { imports: Vec::new(), first_function: first_of_kernel, first_type, first_memory };
    let of_plugin = Places { imports: imports.collect(), first_function, ..Places::default() };
    let mut sections = Sections::default();
    sections.add(plugin, of_plugin, "", Inliner::new(&kernel, &indices, &mut of_kernel)?)?;
    sections.add(&kernel, of_kernel, KERNEL_PREFIX, Inliner::default())?;
    Ok(sections.finish())
}

fn export_indices<'a>(module: &Outline<'a>) -> BTreeMap<&'a str, u32> {
    let sections = module.payloads().filter_map(|payload| match payload {
        Payload::ExportSection(exports) => Some(exports),
        _ => None,
    });
    sections.flatten().flatten().map(|export| (export.name, export.index)).collect()
}

impl<'a> Sections<'a> {
    /// Its exports get `prefix`. Debug information is left out, since the code moves.
    fn add(&mut self, module: &Outline<'a>, mut places: Places, prefix: &str, mut inliner: Inliner<'_>) -> Result<()> {
        let (types, mut index) = (module.types().as_ref(), places.imports.len() as u32);
        for payload in module.payloads() {
            match payload {
                Payload::TypeSection(types) => places.parse_type_section(&mut self.types, types)?,
                Payload::ImportSection(imports) => {
                    let mut indices = places.imports.clone().into_iter();
                    for import in imports.into_imports().flatten() {
                        let is_function = matches!(import.ty, TypeRef::Func(_) | TypeRef::FuncExact(_));
                        if !is_function || indices.next() < Some(places.first_function) {
                            places.parse_import(&mut self.imports, import)?;
                        }
                    }
                }
                Payload::FunctionSection(functions) => places.parse_function_section(&mut self.functions, functions)?,
                Payload::TableSection(tables) => places.parse_table_section(&mut self.tables, tables)?,
                Payload::MemorySection(memories) => places.parse_memory_section(&mut self.memories, memories)?,
                Payload::TagSection(tags) => places.parse_tag_section(&mut self.tags, tags)?,
                Payload::GlobalSection(globals) => places.parse_global_section(&mut self.globals, globals)?,
                Payload::ExportSection(exports) => {
                    for export in exports.into_iter().flatten().filter(|it| !it.name.starts_with(KERNEL_PREFIX)) {
                        let name = &format!("{prefix}{}", export.name);
                        places.parse_export(&mut self.exports, wasmparser::Export { name, ..export })?;
                    }
                }
                Payload::StartSection { func, .. } => self.start = Some(places.function_index(func)?),
                Payload::ElementSection(elements) => places.parse_element_section(&mut self.elements, elements)?,
                Payload::CodeSectionEntry(body) => {
                    let parameters = types[types.core_function_at(index)].unwrap_func().params().len();
                    inliner.add(&mut self.code, body, parameters as u32, &mut places)?;
                    index += 1;
                }
                Payload::DataSection(data) => places.parse_data_section(&mut self.data, data)?,
                Payload::CustomSection(section) => self.add_names(section.as_known(), &mut places)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn add_names(&mut self, section: KnownCustom<'a>, places: &mut Places) -> Result<()> {
        let KnownCustom::Name(subsections) = section else { return Ok(()) };
        for subsection in subsections.map_while(Result::ok) {
            let Name::Function(names) = subsection else { continue };
            for naming in names.into_iter().map_while(Result::ok) {
                self.names.insert(places.function_index(naming.index)?, naming.name);
            }
        }
        Ok(())
    }

    fn finish(self) -> Vec<u8> {
        let mut module = Module::new();
        module.section(&self.types).section(&self.imports).section(&self.functions).section(&self.tables);
        module.section(&self.memories).section(&self.tags).section(&self.globals).section(&self.exports);
        if let Some(function_index) = self.start {
            module.section(&encoder::StartSection { function_index });
        }
        module.section(&self.elements).section(&encoder::DataCountSection { count: self.data.len() });
        let (mut names, mut functions) = (encoder::NameSection::new(), encoder::NameMap::new());
        self.names.into_iter().for_each(|(index, name)| functions.append(index, name));
        names.functions(&functions);
        module.section(&self.code).section(&self.data).section(&names);
        module.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compile::generated::{Subject, for_each_module};
    use crate::kinds::extism::KERNEL_MEMORY;

    #[test]
    fn a_merged_plugin_computes_what_it_does_beside_the_kernel() {
        let kernel = wat::parse_str(KERNEL).unwrap();
        let import = |(name, ty)| format!(r#"(import "{ENV_MODULE}" "{name}" {ty})"#);
        let imports: String = Outline::read(&kernel).unwrap().exported_functions().into_iter().map(import).collect();
        for_each_module(Some(&wat::parse_str(format!("(module {imports})")).unwrap()), |wasm| {
            let Subject { store, instance } = Subject::start(&kernel).unwrap();
            let expected = Subject::allocate(wasm, store, Some(instance)).map(|mut apart| {
                let seen = apart.observe(wasm);
                (seen, Subject { instance, ..apart }.read("memory"))
            });
            let merged = Subject::start(&with_kernel(&Outline::read(wasm).unwrap()).unwrap());
            assert_eq!(merged.map(|mut merged| (merged.observe(wasm), merged.read(KERNEL_MEMORY))), expected);
            expected.is_some()
        });
    }
}
