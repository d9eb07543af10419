//! Runs a step of a session, which `lib/engine/session` has the parts of.

use crate::failure::Failure;
use crate::{event_loop, hook, json};
use rquickjs::{Ctx, Object};
use std::cell::Cell;
use wexec_engine_abi::Ending;

thread_local! {
    static HAS_BEGUN: Cell<bool> = const { Cell::new(false) };
}

pub fn has_begun() -> bool {
    HAS_BEGUN.get()
}

/// Returns the result as JSON. Like a program, a step lasts until nothing is left to wait for.
pub fn run_step(ctx: &Ctx<'_>, input: &[u8]) -> Result<String, Failure> {
    HAS_BEGUN.set(true);
    json::use_rich_values();
    let thrown = |error| Failure::new(ctx, error);
    let step =
        hook::<Object>(ctx, "readStep", (String::from_utf8_lossy(input).as_ref(), json::has_long_integer(input)));
    let step = step.map_err(|error| thrown(error).blame(Ending::InvalidInput))?;
    let value = hook(ctx, "runStep", (step,)).and_then(|value| event_loop::settle(ctx, value));
    let value = value.and_then(|value| event_loop::run_until(ctx, || false).map(|()| value));
    value.and_then(|value| hook(ctx, "presentStep", (value,))).map_err(thrown)
}
