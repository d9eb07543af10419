//! Lists the exports of a script without running it.
//!
//! A module's exports exist once it is linked, and its function declarations are then defined. So a probe imports the
//! script after another module, which reads them through the probe and then throws, before the script is evaluated.

use crate::{Failure, engine, explain, text};
use rquickjs::{Ctx, Error, Module, Object};
use std::cell::RefCell;
use std::collections::BTreeSet;
use wexec_engine_abi::{Ending, Fact, guest};

const PROBE: &str = "import 'stop'; import * as script from 'script'; export function exports() { return script }";
const STOP: &str = "import { exports } from 'probe'; throw { exports: exports() }";
const PREFIX: &str = "<probe ";
/// How many missing exports are added, one for each attempt, before giving up.
const MAX_ATTEMPTS: usize = 1000;

thread_local! {
    /// Set while describing: the number of this attempt, and what the stand-in for its imports exports.
    static ATTEMPT: RefCell<Option<(usize, BTreeSet<String>)>> = const { RefCell::new(None) };
}

/// A module whose linking has failed stays failed, so each attempt has names of its own for the modules of the probe.
fn name_in_attempt(name: &str) -> Option<String> {
    ATTEMPT.with_borrow(|attempt| attempt.as_ref().map(|(number, _)| format!("{PREFIX}{number}>{name}")))
}

/// `inspect` has no grants, so while describing, one stand-in takes the place of all that the script imports.
pub fn resolve(base: &str, name: &str) -> Option<String> {
    match base.strip_prefix(PREFIX)?.split_once('>')?.1 {
        "probe" | "stop" => name_in_attempt(name),
        _ => name_in_attempt("imported"),
    }
}

pub fn stand_in(path: &str) -> Option<String> {
    match path.strip_prefix(PREFIX)?.split_once('>')?.1 {
        "stop" => Some(STOP.to_owned()),
        "script" => text(Fact::Source),
        _ => ATTEMPT.with_borrow(|attempt| {
            let exports: Vec<_> = attempt.as_ref()?.1.iter().map(|name| format!("value as {name:?}")).collect();
            Some(format!("let value; export {{ {} }}", exports.join(", ")))
        }),
    }
}

/// Returns the descriptions as JSON.
pub fn functions(ctx: &Ctx<'_>) -> Result<String, Failure> {
    if guest::fact(Fact::Source).is_none() {
        return Ok(r#"[{"name":"eval","signature":"function eval(snippet)","doc":"Evaluates a snippet."}]"#.to_owned());
    }
    let mut wanted = BTreeSet::new();
    for number in 0..MAX_ATTEMPTS {
        ATTEMPT.set(Some((number, wanted.clone())));
        let probe = Module::evaluate(ctx.clone(), name_in_attempt("probe").unwrap_or_default(), PROBE);
        let Err(Error::Exception) = probe.and_then(|evaluated| evaluated.finish::<()>()) else { break };
        let thrown = ctx.catch();
        if let Some(exports) = thrown.as_object().and_then(|thrown| thrown.get::<_, Object>("exports").ok()) {
            return Ok(engine().hook(ctx, "describe")?.call((exports,))?);
        }
        ctx.throw(thrown);
        let (ending, message, stack) = explain(ctx);
        let missing =
            message.strip_prefix("SyntaxError: Could not find export '").and_then(|it| it.split_once("' in "));
        if missing.is_some_and(|(name, _)| wanted.insert(name.to_owned())) {
            continue;
        }
        let place = stack.lines().next().and_then(|frame| frame.rsplit_once(">script:")?.1.split_once(':'));
        let place = place.map(|(line, column)| format!(" at line {line} column {column}")).unwrap_or_default();
        let ending = if let Ending::Exception = ending { Ending::SyntaxError } else { ending };
        return Err(Failure::Other(ending, format!("{message}{place}")));
    }
    Err(Failure::Other(Ending::SyntaxError, format!("it imports more than {MAX_ATTEMPTS} names")))
}
