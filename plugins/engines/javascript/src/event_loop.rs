//! Runs promises and timers. What fails there fails the job that caused it, and never a later one.

use crate::{engine, explain, native};
use rquickjs::promise::PromiseState;
use rquickjs::{Ctx, Error, Exception, Promise, Result, Value};
use std::cell::Cell;

// These spare most jobs a call of a hook.
thread_local! {
    static MAY_HAVE_REJECTIONS: Cell<bool> = const { Cell::new(false) };
    static MAY_HAVE_TIMERS: Cell<bool> = const { Cell::new(false) };
}

pub fn track_rejection<'js>(ctx: Ctx<'js>, promise: Value<'js>, _reason: Value<'js>, is_handled: bool) {
    MAY_HAVE_REJECTIONS.set(true);
    let _ = engine().hook(&ctx, "trackRejection").and_then(|track| track.call::<_, ()>((promise, is_handled)));
}

pub fn note_timer() {
    MAY_HAVE_TIMERS.set(true);
}

/// Returns the result of `value` if it is a promise. It waits for no other timers.
pub fn settle<'js>(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Value<'js>> {
    let Some(promise) = value.as_promise() else { return run_microtasks(ctx).map(|()| value) };
    engine().hook(ctx, "markHandled")?.call::<_, ()>((promise.clone(),))?;
    run_until(ctx, || promise.state() != PromiseState::Pending)?;
    let never = || Err(Exception::throw_message(ctx, "a promise is awaited that nothing is left to settle"));
    promise.result().unwrap_or_else(never)
}

/// Runs microtasks and timers until `is_done`, or until there are none.
pub fn run_until(ctx: &Ctx<'_>, is_done: impl Fn() -> bool) -> Result<()> {
    run_microtasks(ctx)?;
    while !is_done() {
        let Some(is_own) = engine().hook(ctx, "findTimer")?.call::<_, Option<bool>>(())? else { break };
        let turn = engine().hook(ctx, "runTimer")?.call(()).and_then(|()| run_microtasks(ctx));
        if is_own { turn? } else { only_report(ctx, turn, "in a timer of an earlier job")? }
    }
    Ok(())
}

/// A rejection that nothing has handled by the end of them is an error.
fn run_microtasks(ctx: &Ctx<'_>) -> Result<()> {
    ctx.drain_jobs().or_else(|error| Err(ctx.throw(error.into_value(ctx)?)))?;
    if MAY_HAVE_REJECTIONS.get() {
        match engine().hook(ctx, "takeUnhandled")?.call::<_, Option<Promise>>(())? {
            Some(rejected) => rejected.finish()?,
            None => MAY_HAVE_REJECTIONS.set(false),
        }
    }
    Ok(())
}

/// Runs the remaining microtasks, and prints what `first` and they throw.
fn only_report(ctx: &Ctx<'_>, first: Result<()>, place: &str) -> Result<()> {
    let mut result = first;
    while matches!(result, Err(Error::Exception)) && !native::has_exited() {
        let (_, message, trace) = explain(ctx);
        native::complain(&format!("wexec: uncaught {place}: {message}\n{trace}"));
        result = run_microtasks(ctx);
    }
    result
}

/// In an instance that lasts, leaves nothing of a job that has failed to run in the next.
pub fn clean_up(ctx: &Ctx<'_>) {
    while only_report(ctx, run_microtasks(ctx), "after the job had ended").is_err() && native::take_exit() {
        ctx.catch();
    }
}

/// Timers stay for the next job if `is_lasting`. Otherwise they are dropped, and `what` has ended.
pub fn end_job(ctx: &Ctx<'_>, is_lasting: impl FnOnce() -> bool, what: &str) -> Result<()> {
    if !MAY_HAVE_TIMERS.get() {
        return Ok(());
    }
    let left: u32 = engine().hook(ctx, "endJob")?.call(())?;
    let are_kept = left > 0 && is_lasting();
    if left > 0 && !are_kept {
        let timers = if left == 1 { "a timer that was".to_owned() } else { format!("{left} timers that were") };
        native::complain(&format!("wexec: dropped {timers} still set when {what} ended"));
    }
    MAY_HAVE_TIMERS.set(are_kept);
    Ok(())
}
