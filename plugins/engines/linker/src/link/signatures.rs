//! Finds the functions of an extension that do not have the signature with which CPython calls them.
//!
//! C lets a function ignore its last parameters, but wasm traps. An extension's data has no types left, so this knows
//! CPython's structures by which of their words are addresses.

use super::relocate::Memory;
use std::collections::BTreeSet;
use std::ffi::CStr;
use wasmparser::{FuncType, ValType};

/// `METH_CLASS`, `METH_STATIC` and `METH_COEXIST`.
const FLAGS_OF_BINDING: i32 = 0x70;
/// The other flags of a `PyMethodDef`, each with the signature that they stand for.
const CONVENTIONS: [(i32, char); 7] = [(1, '2'), (3, '3'), (4, '2'), (8, '2'), (0x80, '3'), (0x82, '4'), (0x282, '5')];
/// The count of references that a static `PyTypeObject` starts with.
const IMMORTAL: i32 = 7 << 28;
const TYPE_NAME: i32 = 3;

// A character for each word of a structure. A digit is a function with that many parameters and a result, and `v` one with a
// parameter and no result. A capital is the address of one of the `PROTOCOLS`.
const TYPE: &str = "......v.23A1NSM13123B..313.11.....33.323v";
const PROTOCOLS: [(char, &str); 5] =
    [('A', "1113"), ('B', "3"), ('M', "123"), ('N', "22222311111222221.122223222222222122"), ('S', "1222.3.222")];

struct Checker<'a, 'types> {
    memory: &'a Memory,
    pointers: &'a BTreeSet<i32>,
    type_at: &'a dyn Fn(i32) -> Option<&'types FuncType>,
    problems: BTreeSet<String>,
}

/// `pointers` are the places in `memory` at which the extension has addresses. `type_at` gives the type of a function.
pub fn check<'types>(
    memory: &Memory,
    pointers: &BTreeSet<i32>,
    type_at: &dyn Fn(i32) -> Option<&'types FuncType>,
) -> BTreeSet<String> {
    let mut checker = Checker { memory, pointers, type_at, problems: BTreeSet::new() };
    for &place in pointers {
        let Some(name) = checker.name(place) else { continue };
        if memory.word(field(place, -TYPE_NAME)) == Some(IMMORTAL) {
            checker.structure(&format!("the type `{name}`"), field(place, -TYPE_NAME), TYPE);
        } else if let Some(signature) = checker.convention(place) {
            checker.expect(&format!("the method `{name}`"), field(place, 1), signature);
        } else if checker.is_attribute(place) {
            checker.expect(&format!("the getter of `{name}`"), field(place, 1), '2');
            checker.expect(&format!("the setter of `{name}`"), field(place, 2), '3');
        }
    }
    checker.problems
}

fn field(structure: i32, index: i32) -> i32 {
    structure + index * size_of::<i32>() as i32
}

impl<'a, 'types> Checker<'a, 'types> {
    fn pointer(&self, place: i32) -> Option<i32> {
        self.memory.word(place).filter(|_| self.pointers.contains(&place))
    }

    fn function(&self, place: i32) -> Option<&'types FuncType> {
        (self.type_at)(self.pointer(place)?)
    }

    fn text(&self, place: i32) -> Option<&'a str> {
        CStr::from_bytes_until_nul(self.memory.read(self.pointer(place)?)?).ok()?.to_str().ok()
    }

    fn name(&self, place: i32) -> Option<&'a str> {
        let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "_.".contains(letter);
        let may_start_name = |letter: char| letter.is_ascii_alphabetic() || letter == '_';
        self.text(place).filter(|text| text.starts_with(may_start_name) && text.chars().all(is_in_name))
    }

    fn is_null(&self, place: i32) -> bool {
        self.memory.word(place) == Some(0)
    }

    fn is_docstring(&self, place: i32) -> bool {
        self.is_null(place) || self.text(place).is_some()
    }

    /// That of a `PyMethodDef`, which has a name, a function, flags and a docstring.
    fn convention(&self, start: i32) -> Option<char> {
        let flags = self.memory.word(field(start, 2)).filter(|_| self.pointer(field(start, 2)).is_none())?;
        let &(_, signature) = CONVENTIONS.iter().find(|&&(other, _)| other == flags & !FLAGS_OF_BINDING)?;
        (self.function(field(start, 1)).is_some() && self.is_docstring(field(start, 3))).then_some(signature)
    }

    /// A `PyGetSetDef` has a name, a getter, a setter, a docstring and a closure. An array of them ends with no name.
    fn is_attribute(&self, start: i32) -> bool {
        let has_form = |&entry: &i32| {
            let has_setter = self.function(field(entry, 2)).is_some();
            self.name(entry).is_some()
                && self.function(field(entry, 1)).is_some()
                && (has_setter || self.is_null(field(entry, 2)))
                && self.is_docstring(field(entry, 3))
        };
        let end = (0..).map(|index| field(start, 5 * index)).find(|entry| !has_form(entry));
        end.is_some_and(|end| end != start && self.is_null(end))
    }

    fn structure(&mut self, what: &str, start: i32, layout: &str) {
        for (index, kind) in (0..).zip(layout.chars()) {
            let (place, what) = (field(start, index), format!("word {index} of {what}"));
            match (PROTOCOLS.iter().find(|&&(letter, _)| letter == kind), self.pointer(place)) {
                (Some((_, layout)), Some(protocol)) => self.structure(&what, protocol, layout),
                _ if kind != '.' => self.expect(&what, place, kind),
                _ => {}
            }
        }
    }

    fn expect(&mut self, what: &str, place: i32, signature: char) {
        let (parameters, results) = signature.to_digit(10).map_or((1, 0), |count| (count as usize, 1));
        let wanted = FuncType::new(vec![ValType::I32; parameters], vec![ValType::I32; results]);
        if let Some(found) = self.function(place).filter(|&found| *found != wanted) {
            self.problems.insert(format!("{what} is {found}, and is called as {wanted}"));
        }
    }
}
