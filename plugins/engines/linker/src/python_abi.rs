//! Generates `_wexec_abi.py`, which gives the engine's Python modules the numbers of the ABI.

use std::fmt::Debug;
use wexec_engine_abi::{Ending, Fact, Task, bytecode, session, shape};

/// The text of the module. `python/lib/_wexec_abi.pyi` declares its names for mypy.
pub fn source() -> String {
    let facts = Fact::ALL.iter().map(|&fact| (constant_name(fact), fact as i64));
    let endings = Ending::ALL.iter().map(|&ending| (constant_name(ending), ending as i64));
    let tasks = Task::ALL.iter().map(|&task| (constant_name(task), task as i64));
    let others = [
        ("SPREAD", shape::SPREAD),
        ("KEYWORDS", shape::KEYWORDS),
        ("STRUCTURED_ERROR", session::STRUCTURED_ERROR.into()),
    ];
    let others = others.map(|(name, number)| (name.into(), number.into()));
    let numbers = facts.chain(endings).chain(tasks).chain(others).map(|(name, number)| format!("{name} = {number}\n"));
    numbers.chain([format!("LOOK_UP_BYTECODE = b{:?}\n", bytecode::LOOK_UP)]).collect()
}

/// Spells `TooDeep` as `TOO_DEEP`.
fn constant_name(variant: impl Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_uppercase());
    }
    name
}
