//! What can be known of a module without compiling it: all but the bodies of its functions.

use super::error_texts::{is_cut_short, is_out_of_memory};
use std::collections::BTreeMap;
use wasmparser::types::{EntityType, Types};
use wasmparser::{
    CompositeInnerType, FuncType, MemoryType, Operator, Parser, Payload, ValidPayload, Validator, WasmFeatures,
};
use wasmtime::{Error, Result, format_err};

pub(crate) struct Outline<'a> {
    pub(crate) wasm: &'a [u8],
    /// Those that it defines, in all the modules of a component.
    pub(crate) memories: Vec<MemoryType>,
    /// The names that a component imports, and those that it exports.
    pub(crate) component_imports: Vec<&'a str>,
    pub(crate) component_exports: Vec<&'a str>,
    types: Types,
}

/// An import of a core module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Import<'a> {
    pub(crate) module: &'a str,
    pub(crate) name: &'a str,
    /// `None` if it is not a function.
    pub(crate) ty: Option<&'a FuncType>,
}

impl<'a> Outline<'a> {
    pub(crate) fn read(wasm: &'a [u8]) -> Result<Self> {
        Self::validate(wasm).map_err(|error| explain(error, wasm))
    }

    /// Says why wasmtime refused the module, in terms of what to do about it.
    pub(crate) fn explain(&self, error: Error) -> Error {
        explain(error, self.wasm)
    }

    fn validate(wasm: &'a [u8]) -> Result<Self> {
        let (mut validator, mut memories) = (Validator::new_with_features(WasmFeatures::all()), Vec::new());
        let (mut outermost, mut depth) = (None, 0);
        let (mut component_imports, mut component_exports) = (Vec::new(), Vec::new());
        for payload in Parser::new(0).parse_all(wasm) {
            let payload = payload?;
            if let ValidPayload::End(types) = validator.payload(&payload)? {
                outermost = Some(types);
            }
            match payload {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::MemorySection(section) => memories.extend(section.into_iter().map_while(Result::ok)),
                Payload::ComponentImportSection(section) if depth == 1 => {
                    component_imports.extend(section.into_iter().flatten().map(|import| import.name.name))
                }
                Payload::ComponentExportSection(section) if depth == 1 => {
                    component_exports.extend(section.into_iter().flatten().map(|export| export.name.name))
                }
                _ => {}
            }
        }
        let types = outermost.ok_or_else(|| format_err!("it has no end"))?;
        Ok(Self { wasm, memories, component_imports, component_exports, types })
    }

    pub(crate) fn is_component(&self) -> bool {
        Parser::is_component(self.wasm)
    }

    pub(crate) fn types(&self) -> &Types {
        &self.types
    }

    /// The type with this index in a core module, if it is that of a function.
    pub(crate) fn function_type(&self, index: u32) -> Option<&FuncType> {
        self.function(EntityType::Func(self.types.as_ref().core_type_at_in_module(index)))
    }

    /// Whether a core module imports a memory that threads share.
    pub(crate) fn imports_shared_memory(&self) -> bool {
        let mut imports = self.types.as_ref().core_imports().into_iter().flatten();
        imports.any(|(_, _, ty)| matches!(ty, EntityType::Memory(memory) if memory.shared))
    }

    pub(crate) fn payloads(&self) -> impl Iterator<Item = Payload<'a>> {
        Parser::new(0).parse_all(self.wasm).map_while(Result::ok)
    }

    /// This alone may look at the bodies of functions.
    pub(crate) fn may_grow_a_table_past(&self, elements: u64) -> bool {
        let has_room = |payload| match payload {
            Payload::TableSection(tables) => {
                tables.into_iter().flatten().any(|table| table.ty.maximum.is_none_or(|most| most > elements))
            }
            _ => false,
        };
        let grows = |payload| match payload {
            Payload::CodeSectionEntry(body) => {
                let operators = body.get_operators_reader().into_iter().flatten();
                operators.map_while(Result::ok).any(|operator| matches!(operator, Operator::TableGrow { .. }))
            }
            _ => false,
        };
        self.payloads().any(has_room) && self.payloads().any(grows)
    }

    pub(crate) fn imports(&self) -> impl Iterator<Item = Import<'_>> {
        let imports: Vec<_> = self.types.as_ref().core_imports().into_iter().flatten().collect();
        imports.into_iter().map(|(module, name, ty)| Import { module, name, ty: self.function(ty) })
    }

    pub(crate) fn exported_functions(&self) -> BTreeMap<&str, &FuncType> {
        let exports = self.types.as_ref().core_exports().into_iter().flatten();
        exports.filter_map(|(name, ty)| Some((name, self.function(ty)?))).collect()
    }

    fn function(&self, ty: EntityType) -> Option<&FuncType> {
        let (EntityType::Func(id) | EntityType::FuncExact(id)) = ty else { return None };
        match &self.types[id].composite_type.inner {
            CompositeInnerType::Func(ty) => Some(ty),
            _ => None,
        }
    }
}

fn explain(error: Error, wasm: &[u8]) -> Error {
    let validate = |features| Validator::new_with_features(features).validate_all(wasm).map(drop);
    match validate(WasmFeatures::all()) {
        Err(invalid) if is_cut_short(&invalid) => {
            format_err!("it ends too early, after {} bytes; copy or build it again", wasm.len())
        }
        Err(invalid) => format_err!("it is not valid wasm: {invalid}; build it again"),
        Ok(()) if validate(WasmFeatures::all() - WasmFeatures::LEGACY_EXCEPTIONS).is_err() => format_err!(
            "it uses legacy exceptions (`try` and `catch`); build it with `try_table`, or convert it with \
             `wasm-opt --translate-to-exnref`"
        ),
        Ok(()) if is_out_of_memory(&error) => error,
        Ok(()) => format_err!("it uses what wexec does not run: {}", error.root_cause()),
    }
}
