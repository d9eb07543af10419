//! The parts of a module that linking needs.

use anyhow::{Context, Result, bail};
use std::collections::BTreeMap;
use wasmparser::{
    ConstExpr, Data, Dylink0Subsection, ElementItems, ElementKind, Export, FuncType, FunctionBody, Global, Import,
    KnownCustom, MemInfo, MemoryType, Name, Parser, Payload, TypeRef,
};

#[derive(Default)]
pub struct Module<'a> {
    pub types: Vec<FuncType>,
    /// Each with the index of its type.
    pub function_imports: Vec<(Import<'a>, u32)>,
    pub global_imports: Vec<Import<'a>>,
    /// The type of each function that it defines.
    pub functions: Vec<u32>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub memory: Option<MemoryType>,
    pub globals: Vec<Global<'a>>,
    pub exports: BTreeMap<&'a str, Export<'a>>,
    pub start: Option<u32>,
    /// Its one element segment: the functions whose addresses it takes.
    pub addressed: Vec<u32>,
    pub first_address: Option<ConstExpr<'a>>,
    pub data: Vec<Data<'a>>,
    /// What a shared library needs of the memory.
    pub needs: Option<MemInfo>,
    /// Those of its functions, by their indices.
    pub names: BTreeMap<u32, &'a str>,
}

impl<'a> Module<'a> {
    pub fn parse(wasm: &'a [u8]) -> Result<Self> {
        let mut module = Self::default();
        for payload in Parser::new(0).parse_all(wasm) {
            module.add(payload?)?;
        }
        Ok(module)
    }

    pub fn function_named(&self, name: &str) -> Result<u32> {
        let found = self.names.iter().find(|&(_, &other)| other == name);
        Ok(*found.with_context(|| format!("there is no function `{name}`"))?.0)
    }

    fn add_custom(&mut self, section: KnownCustom<'a>) -> Result<()> {
        match section {
            KnownCustom::Dylink0(parts) => {
                for part in parts {
                    if let Dylink0Subsection::MemInfo(needs) = part? {
                        self.needs = Some(needs);
                    }
                }
            }
            KnownCustom::Name(parts) => {
                for part in parts {
                    if let Name::Function(names) = part? {
                        self.names.extend(names.into_iter().flatten().map(|naming| (naming.index, naming.name)));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, payload: Payload<'a>) -> Result<()> {
        match payload {
            Payload::TypeSection(types) => self.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?,
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    match import.ty {
                        TypeRef::Func(ty) => self.function_imports.push((import, ty)),
                        TypeRef::Global(_) => self.global_imports.push(import),
                        _ => {}
                    }
                }
            }
            Payload::FunctionSection(functions) => self.functions = functions.into_iter().collect::<Result<_, _>>()?,
            Payload::MemorySection(memories) => self.memory = memories.into_iter().next().transpose()?,
            Payload::GlobalSection(globals) => self.globals = globals.into_iter().collect::<Result<_, _>>()?,
            Payload::ExportSection(exports) => {
                self.exports = exports.into_iter().map(|it| it.map(|it| (it.name, it))).collect::<Result<_, _>>()?;
            }
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(elements) => {
                for element in elements {
                    let element = element?;
                    let (ElementKind::Active { offset_expr, .. }, ElementItems::Functions(functions), None) =
                        (element.kind, element.items, &self.first_address)
                    else {
                        bail!("expected one active segment of functions");
                    };
                    self.first_address = Some(offset_expr);
                    self.addressed = functions.into_iter().collect::<Result<_, _>>()?;
                }
            }
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            Payload::DataSection(data) => self.data = data.into_iter().collect::<Result<_, _>>()?,
            Payload::CustomSection(section) => self.add_custom(section.as_known())?,
            _ => {}
        }
        Ok(())
    }
}
