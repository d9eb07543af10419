//! A component's functions as WIT writes them, from its types alone.

use super::RUN;
use crate::compile::outline::Outline;
use std::collections::HashMap;
use wasmparser::PrimitiveValType;
use wasmparser::component_types::{
    ComponentAnyTypeId, ComponentDefinedType as Defined, ComponentEntityType as Entity, ComponentFuncType,
    ComponentItem, ComponentValType as Type,
};
use wasmparser::types::Types;
use wexec_wire::info::InputKind;
use wexec_wire::message::{Description, MAX_TEXT};
use wexec_wire::text::clip;

/// Lists each function with its signature. Its doc has the definitions of the types that it names.
pub(super) fn describe_exports(outline: &Outline<'_>, description: &mut Description) {
    let types = outline.types();
    let imports =
        outline.component_imports.iter().flat_map(|name| items(types, name, types.component_item_for_import(name)));
    let exports = outline.component_exports.iter().filter(|name| !name.starts_with(RUN));
    let exports: Vec<_> = exports.flat_map(|name| items(types, name, types.component_item_for_export(name))).collect();
    let mut names = HashMap::new();
    for item in imports.chain(exports.iter().copied()) {
        if let Entity::Type { referenced, created } = item.entity {
            names.insert(created, item.name);
            names.entry(referenced).or_insert(item.name);
        }
    }
    for item in exports {
        let Entity::Func(id) = item.entity else { continue };
        let (name, function) = (item.full_name(), &types[id]);
        let mut writer = Writer { types, names: &names, text: String::new(), mentioned: Vec::new() };
        let signature = writer.signature(&name, function);
        let callable = is_callable(types, function);
        let doc = if callable {
            writer.definitions()
        } else {
            "Not callable: its type has a resource or a stream.".to_owned()
        };
        let input = match &function.params[..] {
            [] => InputKind::None,
            [(_, only)] if is_bytes(types, *only) => InputKind::Bytes,
            _ => InputKind::Value,
        };
        description.add_function(&name, input, signature, doc).callable = callable;
    }
}

/// The names of the host functions that an import needs, or `None` if it needs anything that JSON cannot carry.
pub(super) fn host_functions(outline: &Outline<'_>, import: &str) -> Option<Vec<String>> {
    let (types, mut functions) = (outline.types(), Vec::new());
    for item in items(types, import, types.component_item_for_import(import)) {
        match item.entity {
            Entity::Func(id) if is_callable(types, &types[id]) => functions.push(item.full_name()),
            Entity::Type { .. } => {}
            _ => return None,
        }
    }
    Some(functions)
}

#[derive(Clone, Copy)]
struct Item<'a> {
    interface: Option<&'a str>,
    name: &'a str,
    entity: Entity,
}

impl Item<'_> {
    fn full_name(&self) -> String {
        self.interface.map_or_else(|| self.name.to_owned(), |interface| format!("{interface}#{}", self.name))
    }
}

/// What is in an interface, or else the item itself.
fn items<'a>(types: &'a Types, name: &'a str, item: Option<&ComponentItem>) -> Vec<Item<'a>> {
    match item.map(|item| item.ty) {
        Some(Entity::Instance(id)) => types[id]
            .exports
            .iter()
            .map(|(inner, item)| Item { interface: Some(name), name: inner, entity: item.ty })
            .collect(),
        entity => entity.map(|entity| Item { interface: None, name, entity }).into_iter().collect(),
    }
}

fn is_bytes(types: &Types, ty: Type) -> bool {
    let is_byte = |ty| match ty {
        Type::Primitive(primitive) => primitive == PrimitiveValType::U8,
        Type::Type(id) => matches!(types[id], Defined::Primitive(PrimitiveValType::U8)),
    };
    matches!(ty, Type::Type(id) if matches!(types[id], Defined::List { element, .. } if is_byte(element)))
}

fn is_callable(types: &Types, function: &ComponentFuncType) -> bool {
    !function.async_ && function.params.iter().map(|(_, ty)| *ty).chain(function.result).all(|ty| is_data(types, ty))
}

/// The validator bounds how deep and how large a type is when it is written out.
fn is_data(types: &Types, ty: Type) -> bool {
    let id = match ty {
        Type::Primitive(primitive) => return primitive != PrimitiveValType::ErrorContext,
        Type::Type(id) => id,
    };
    let inner = |ty: &Type| is_data(types, *ty);
    match &types[id] {
        Defined::Primitive(primitive) => inner(&Type::Primitive(*primitive)),
        Defined::Record(record) => record.fields.values().all(inner),
        Defined::Variant(variant) => variant.cases.values().flat_map(|case| &case.ty).all(inner),
        Defined::List { element: ty, .. } | Defined::Option { ty, .. } => inner(ty),
        Defined::Tuple(tuple) => tuple.types.iter().all(inner),
        Defined::Result { ok, err, .. } => ok.iter().chain(err).all(inner),
        Defined::Flags(_) | Defined::Enum(_) => true,
        _ => false,
    }
}

/// Writes no more than fits in a message, however large a type is.
struct Writer<'a> {
    types: &'a Types,
    names: &'a HashMap<ComponentAnyTypeId, &'a str>,
    text: String,
    /// The types that it has written by their names.
    mentioned: Vec<(&'a str, &'a Defined)>,
}

impl<'a> Writer<'a> {
    fn signature(&mut self, name: &str, function: &'a ComponentFuncType) -> String {
        self.push(name);
        self.members([": func(", ")"], function.params.iter().map(|(name, ty)| (name.as_str(), Some(*ty))), [": ", ""]);
        if let Some(result) = function.result {
            self.push(" -> ");
            self.reference(result);
        }
        clip(std::mem::take(&mut self.text).as_bytes())
    }

    fn definitions(mut self) -> String {
        let mut next = 0;
        while let Some(&(name, ty)) = self.mentioned.get(next).filter(|_| self.text.len() <= MAX_TEXT) {
            let keyword = match ty {
                Defined::Record(_) => "record ",
                Defined::Variant(_) => "variant ",
                Defined::Enum(_) => "enum ",
                Defined::Flags(_) => "flags ",
                _ => "type ",
            };
            [keyword, name, if keyword == "type " { " = " } else { " " }].into_iter().for_each(|part| self.push(part));
            self.structure(ty);
            self.push("\n");
            next += 1;
        }
        clip(self.text.trim_end().as_bytes())
    }

    fn push(&mut self, text: &str) {
        if self.text.len() <= MAX_TEXT {
            self.text.push_str(text);
        }
    }

    fn name_of(&self, id: ComponentAnyTypeId) -> Option<&'a str> {
        std::iter::successors(Some(id), |id| self.types.peel_alias(*id)).find_map(|id| self.names.get(&id).copied())
    }

    fn reference(&mut self, ty: Type) {
        match ty {
            _ if self.text.len() > MAX_TEXT => {}
            Type::Primitive(primitive) => self.push(&primitive.to_string()),
            Type::Type(id) => match self.name_of(id.into()) {
                Some(name) => {
                    self.push(name);
                    if !self.mentioned.iter().any(|&(known, _)| known == name) {
                        self.mentioned.push((name, &self.types[id]));
                    }
                }
                None => self.structure(&self.types[id]),
            },
        }
    }

    /// Writes a list within `brackets`. Each member has a name, a type within `around`, or both.
    fn members(
        &mut self,
        brackets: [&str; 2],
        members: impl IntoIterator<Item = (&'a str, Option<Type>)>,
        around: [&str; 2],
    ) {
        self.push(brackets[0]);
        for (index, (name, ty)) in members.into_iter().enumerate() {
            self.push(if index == 0 { "" } else { ", " });
            self.push(name);
            if let Some(ty) = ty {
                self.push(around[0]);
                self.reference(ty);
                self.push(around[1]);
            }
        }
        self.push(brackets[1]);
    }

    fn generic(&mut self, name: &str, arguments: impl IntoIterator<Item = Option<Type>>) {
        self.push(name);
        self.members(["<", ">"], arguments.into_iter().map(|ty| (if ty.is_some() { "" } else { "_" }, ty)), ["", ""]);
    }

    fn structure(&mut self, ty: &'a Defined) {
        const BRACES: [&str; 2] = ["{ ", " }"];
        match ty {
            Defined::Primitive(primitive) => self.reference(Type::Primitive(*primitive)),
            Defined::Record(record) => {
                self.members(BRACES, record.fields.iter().map(|(name, ty)| (name.as_str(), Some(*ty))), [": ", ""])
            }
            Defined::Variant(variant) => {
                self.members(BRACES, variant.cases.iter().map(|(name, case)| (name.as_str(), case.ty)), ["(", ")"])
            }
            Defined::Flags(names) | Defined::Enum(names) => {
                self.members(BRACES, names.iter().map(|name| (name.as_str(), None)), ["", ""])
            }
            Defined::List { element, .. } | Defined::FixedLengthList { element, .. } => {
                self.generic("list", [Some(*element)])
            }
            Defined::Map { key, value, .. } => self.generic("map", [Some(*key), Some(*value)]),
            Defined::Tuple(tuple) => self.generic("tuple", tuple.types.iter().copied().map(Some)),
            Defined::Option { ty, .. } => self.generic("option", [Some(*ty)]),
            Defined::Result { ok: None, err: None, .. } => self.push("result"),
            Defined::Result { ok, err: None, .. } => self.generic("result", [*ok]),
            Defined::Result { ok, err, .. } => self.generic("result", [*ok, *err]),
            Defined::Own(id) => self.push(self.name_of((*id).into()).unwrap_or("resource")),
            Defined::Borrow(id) => self.push(&format!("borrow<{}>", self.name_of((*id).into()).unwrap_or("resource"))),
            Defined::Future { ty, .. } => self.generic("future", [*ty]),
            Defined::Stream { ty, .. } => self.generic("stream", [*ty]),
        }
    }
}
