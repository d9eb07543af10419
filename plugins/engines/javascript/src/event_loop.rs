//! Runs promises, and the tasks of `lib/engine/loop.js`. What fails there fails the job that caused it, and never a later
//! one.

use crate::failure::Failure;
use crate::{hook, native};
use rquickjs::convert::List;
use rquickjs::promise::PromiseState;
use rquickjs::{Ctx, Error, Exception, Promise, Result, Value};
use std::cell::Cell;

pub const NEVER_SETTLED: &str = "a promise is awaited that nothing is left to settle";

// These spare most jobs a call of a hook.
thread_local! {
    static MAY_HAVE_REJECTIONS: Cell<bool> = const { Cell::new(false) };
    static MAY_HAVE_TASKS: Cell<bool> = const { Cell::new(false) };
    static HAS_TICKS: Cell<bool> = const { Cell::new(false) };
}

pub fn track_rejection<'js>(ctx: Ctx<'js>, promise: Value<'js>, _reason: Value<'js>, is_handled: bool) {
    MAY_HAVE_REJECTIONS.set(true);
    let _ = hook::<()>(&ctx, "trackRejection", (promise, is_handled));
}

pub fn note_task() {
    MAY_HAVE_TASKS.set(true);
}

pub fn note_tick() {
    HAS_TICKS.set(true);
}

/// For a promise whose rejection the engine itself deals with.
pub fn mark_handled(promise: &Promise<'_>) -> Result<()> {
    hook(promise.ctx(), "markHandled", (promise.clone(),))
}

/// Returns the result of `value` if it is a promise. It waits for no other tasks.
pub fn settle<'js>(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Value<'js>> {
    let Some(promise) = value.as_promise() else { return run_microtasks(ctx).map(|()| value) };
    mark_handled(promise)?;
    wait_for(ctx, promise)?.unwrap_or_else(|| Err(Exception::throw_message(ctx, NEVER_SETTLED)))
}

/// Returns `None` if nothing is left that could settle it.
pub fn wait_for<'js>(ctx: &Ctx<'js>, promise: &Promise<'js>) -> Result<Option<Result<Value<'js>>>> {
    run_until(ctx, || promise.state() != PromiseState::Pending)?;
    Ok(promise.result())
}

/// Runs all that is left of a program, and all that its listeners for `beforeExit` add.
pub fn run_to_the_end(ctx: &Ctx<'_>) -> Result<()> {
    loop {
        run_until(ctx, || false)?;
        hook(ctx, "beforeExit", ()).or_else(|error| offer(ctx, error))?;
        run_microtasks(ctx)?;
        if !hook::<bool>(ctx, "isAlive", ())? {
            return Ok(());
        }
    }
}

/// Runs microtasks and tasks until `is_done`, or until there are none.
pub fn run_until(ctx: &Ctx<'_>, is_done: impl Fn() -> bool) -> Result<()> {
    run_microtasks(ctx)?;
    while !is_done() && !native::has_exited() {
        let Some(is_own) = hook::<Option<bool>>(ctx, "findTask", ())? else { break };
        let turn = hook(ctx, "runTask", ()).or_else(|error| offer(ctx, error)).and_then(|()| run_microtasks(ctx));
        if is_own { turn? } else { only_report(ctx, turn, "in a timer of an earlier job")? }
    }
    Ok(())
}

/// Gives an exception that nothing has caught to the listeners for `uncaughtException`, or throws it again.
pub fn offer(ctx: &Ctx<'_>, error: Error) -> Result<()> {
    if !matches!(error, Error::Exception) || native::has_exited() {
        return Err(error);
    }
    let thrown = ctx.catch();
    if hook(ctx, "offerException", (thrown.clone(),))? { Ok(()) } else { Err(ctx.throw(thrown)) }
}

pub fn run_promise_jobs(ctx: &Ctx<'_>) -> Result<()> {
    ctx.drain_jobs().or_else(|error| Err(ctx.throw(error.into_value(ctx)?)))
}

fn run_microtasks(ctx: &Ctx<'_>) -> Result<()> {
    while let Err(error) = run_microtasks_until_one_throws(ctx) {
        offer(ctx, error)?;
    }
    Ok(())
}

/// A rejection that nothing has handled by the end of them is thrown.
fn run_microtasks_until_one_throws(ctx: &Ctx<'_>) -> Result<()> {
    loop {
        if HAS_TICKS.get() {
            hook::<()>(ctx, "runTicks", ())?;
            HAS_TICKS.set(false);
        }
        run_promise_jobs(ctx)?;
        if HAS_TICKS.get() {
            continue;
        }
        if !MAY_HAVE_REJECTIONS.get() {
            return Ok(());
        }
        if !hook::<bool>(ctx, "raiseRejection", ())? {
            MAY_HAVE_REJECTIONS.set(false);
        }
    }
}

/// Runs the remaining microtasks, and prints what `first` and they throw.
fn only_report(ctx: &Ctx<'_>, first: Result<()>, place: &str) -> Result<()> {
    let mut result = first;
    while matches!(result, Err(Error::Exception)) && !native::has_exited() {
        native::complain(&format!("wexec: uncaught {place}: {}", Failure::new(ctx, Error::Exception)));
        result = run_microtasks(ctx);
    }
    result
}

/// In an instance that lasts, leaves nothing of a job that has failed to run in the next.
///
/// A microtask cannot be dropped. So if the job `is_stopped`, the first thing that each prints or asks of the host ends it.
pub fn clean_up(ctx: &Ctx<'_>, is_stopped: bool) {
    loop {
        native::set_exit(is_stopped);
        if only_report(ctx, run_microtasks(ctx), "after the job had ended").is_ok() | !native::take_exit() {
            return;
        }
        ctx.catch();
    }
}

/// Tasks stay for the next job if `is_lasting`. Otherwise they are dropped, and `what` has ended.
pub fn end_job(ctx: &Ctx<'_>, is_lasting: impl FnOnce() -> bool, what: &str) -> Result<()> {
    if !MAY_HAVE_TASKS.get() {
        return Ok(());
    }
    let List((left, requests)): List<(u32, u32)> = hook(ctx, "endJob", ())?;
    if requests > 0 {
        let requests =
            if requests == 1 { "a request that was".to_owned() } else { format!("{requests} requests that were") };
        native::complain(&format!("wexec: dropped {requests} still open when {what} ended"));
    }
    let are_kept = left > 0 && is_lasting();
    if left > 0 && !are_kept {
        let timers = if left == 1 { "a timer that was".to_owned() } else { format!("{left} timers that were") };
        native::complain(&format!("wexec: dropped {timers} still set when {what} ended"));
    }
    MAY_HAVE_TASKS.set(are_kept);
    Ok(())
}
