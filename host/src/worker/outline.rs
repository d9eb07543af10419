//! What can be known of a module without compiling it: all but the bodies of its functions.

use std::collections::BTreeMap;
use wasmparser::types::{EntityType, Types};
use wasmparser::{CompositeInnerType, FuncType, MemoryType, Parser, Payload, ValidPayload, Validator, WasmFeatures};

pub(super) struct Outline<'a> {
    pub(super) wasm: &'a [u8],
    /// Those that it defines, in all the modules of a component.
    pub(super) memories: Vec<MemoryType>,
    types: Types,
}

/// An import of a core module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Import<'a> {
    pub(super) module: &'a str,
    pub(super) name: &'a str,
    /// `None` if it is not a function.
    pub(super) ty: Option<&'a FuncType>,
}

impl<'a> Outline<'a> {
    pub(super) fn read(wasm: &'a [u8]) -> wasmtime::Result<Self> {
        let (mut validator, mut memories) = (Validator::new_with_features(WasmFeatures::all()), Vec::new());
        let mut outermost = None;
        for payload in Parser::new(0).parse_all(wasm) {
            let payload = payload?;
            if let ValidPayload::End(types) = validator.payload(&payload)? {
                outermost = Some(types);
            }
            if let Payload::MemorySection(section) = payload {
                memories.extend(section.into_iter().map_while(Result::ok));
            }
        }
        Ok(Self { wasm, memories, types: outermost.ok_or_else(|| wasmtime::format_err!("it has no end"))? })
    }

    pub(super) fn payloads(&self) -> impl Iterator<Item = Payload<'a>> {
        Parser::new(0).parse_all(self.wasm).map_while(Result::ok)
    }

    pub(super) fn imports(&self) -> impl Iterator<Item = Import<'_>> {
        let imports: Vec<_> = self.types.as_ref().core_imports().into_iter().flatten().collect();
        imports.into_iter().map(|(module, name, ty)| Import { module, name, ty: self.function(ty) })
    }

    pub(super) fn exported_functions(&self) -> BTreeMap<&str, &FuncType> {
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
