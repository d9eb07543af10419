//! Makes names that both Python and JavaScript take.

/// Those of both languages.
const KEYWORDS: &str = "and as assert async await break case catch class const continue debugger def default del delete do \
                     elif else enum except export extends false finally for from function global if import in \
                     instanceof is lambda let new nonlocal not null or pass raise return super switch this throw true \
                     try typeof var void while with yield False None True";
/// Those that a step would miss most.
const BUILT_IN: &str = "abs all any bool bytes console dict enumerate eval exec filter float format input int len list map \
                        max min next open print process range require round set sorted str sum tuple type wexec zip";

pub(super) fn identifier(name: &str) -> String {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    match name.starts_with(|letter: char| letter.is_ascii_alphabetic() || letter == '_') {
        false => format!("_{name}"),
        true if KEYWORDS.split(' ').any(|word| word == name) => name + "_",
        true => name,
    }
}

/// Whether a function of this name would get in a step's way.
pub(super) fn is_taken(name: &str) -> bool {
    KEYWORDS.split(' ').chain(BUILT_IN.split(' ')).any(|word| word == name)
}
