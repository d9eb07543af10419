//! The JavaScript engine: QuickJS, with the part of Node that is in `lib`.
//!
//! This crate has the exports, and the `native` functions that `lib` is built on. It calls `lib` through the hooks of
//! `lib/engine/hooks.js`. All of `lib` is in the [`pack`], and each file is loaded on first use.

mod event_loop;
mod failure;
mod grants;
mod intl;
mod json;
mod modules;
mod native;
mod pack;
mod session;
mod text;

use failure::Failure;
use rquickjs::function::IntoArgs;
use rquickjs::{Context, Ctx, Exception, FromJs, Function, Object, Persistent, Promise, Result, Runtime, Value, qjs};
use std::cell::{Cell, OnceCell};
use wexec_engine_abi::guest::{self, finish, stack};
use wexec_engine_abi::{Ending, Fact, Task, export_name};

/// What QuickJS leaves of a segment of the stack, for its functions that do not check.
const STACK_MARGIN: usize = 128 << 10;
/// As in Node.
const UNCAUGHT_EXIT_CODE: i32 = 1;
const UNSETTLED_EXIT_CODE: i32 = 13;

thread_local! {
    static ENGINE: Cell<Option<&'static Engine>> = const { Cell::new(None) };
}

struct Engine {
    context: Context,
    hooks: Persistent<Object<'static>>,
    /// Once the top level has run: each function of the script, and whether it takes an input.
    functions: OnceCell<Vec<(Persistent<Value<'static>>, bool)>>,
}

fn engine() -> &'static Engine {
    ENGINE.get().expect("the engine has not started")
}

/// Calls a function of `lib/engine/hooks.js`.
fn hook<'js, R: FromJs<'js>>(ctx: &Ctx<'js>, name: &str, arguments: impl IntoArgs<'js>) -> Result<R> {
    engine().hooks.clone().restore(ctx)?.get::<_, Function>(name)?.call(arguments)
}

fn fact(which: Fact) -> Option<String> {
    guest::fact(which).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn is_lasting() -> bool {
    guest::fact(Fact::IsLasting).is_some()
}

fn can_be_called() -> bool {
    engine().functions.get().is_some()
}

#[unsafe(export_name = export_name!(START_ENGINE))]
extern "C" fn start_engine() {
    // SAFETY: this export runs first, and once.
    unsafe { guest::run_constructors() };
    let start = || -> Result<Engine> {
        let runtime = Runtime::new()?;
        runtime.set_loader(modules::Hooks, modules::Hooks);
        runtime.set_host_promise_rejection_tracker(Some(Box::new(event_loop::track_rejection)));
        let context = Context::full(&runtime)?;
        let hooks = context.with(|ctx| {
            let module = Object::new(ctx.clone())?;
            let arguments = (module.clone(), rquickjs::Undefined, native::functions(&ctx)?);
            pack::load_library(ctx.clone(), "engine/start".to_owned())?.call::<_, ()>(arguments)?;
            module.get("exports").map(|hooks: Object| Persistent::save(&ctx, hooks))
        })?;
        Ok(Engine { context, hooks, functions: OnceCell::new() })
    };
    ENGINE.set(Some(Box::leak(Box::new(start().expect("QuickJS does not start")))));
    stack_moved();
    if guest::config(b"programs").is_some() {
        prepare_for_programs();
    }
    forget_job();
}

/// Makes the engine's second image.
fn prepare_for_programs() {
    let (context, runtime) = (&engine().context, engine().context.runtime());
    context.with(|ctx| hook::<()>(&ctx, "prepareForPrograms", ())).expect("Node's modules do not load");
    runtime.run_gc();
    // A collection touches every object of the image, which a short program must not pay for.
    runtime.set_gc_threshold(2 * runtime.memory_usage().malloc_size as usize);
}

/// Drops what a snapshot must not freeze.
fn forget_job() {
    native::forget_seed();
    native::forget_clock();
    modules::forget_files();
    grants::forget();
}

#[unsafe(export_name = export_name!(STACK_MOVED))]
extern "C" fn stack_moved() {
    let (runtime, here) = (engine().context.get_runtime_ptr(), 0_u8);
    let size = std::ptr::from_ref(std::hint::black_box(&here)).addr() - stack::current().start;
    // SAFETY: the runtime is alive, and there is one thread.
    unsafe {
        qjs::JS_UpdateStackTop(runtime);
        qjs::JS_SetMaxStackSize(runtime, size.saturating_sub(STACK_MARGIN).max(1) as _);
    }
}

#[unsafe(export_name = export_name!(DESCRIBE))]
extern "C" fn describe_script() {
    run(|ctx| {
        let json: String = hook(ctx, "describe", ()).map_err(|error| Failure::of_syntax(ctx, error))?;
        finish(Ending::Value, json.as_bytes(), b"");
        Ok(())
    });
}

#[unsafe(export_name = export_name!(RUN_PROGRAM))]
extern "C" fn run_program() {
    run(|ctx| {
        let forced_code = match run_to_the_end(ctx).map_err(|error| Failure::new(ctx, error)) {
            Ok(None) => None,
            Ok(Some(_unsettled)) => {
                native::complain(&format!("Uncaught Error: {}", event_loop::NEVER_SETTLED));
                Some(UNSETTLED_EXIT_CODE)
            }
            Err(failure) => Some(failure.print_if_uncaught()?),
        };
        let code = hook(ctx, "endProgram", (forced_code,));
        match code.or_else(|error| Failure::new(ctx, error).print_if_uncaught())? {
            0 => Ok(()),
            code => std::process::exit(code),
        }
    });
}

/// Returns the promise of the top level, if that still waits when nothing is left to run.
fn run_to_the_end<'js>(ctx: &Ctx<'js>) -> Result<Option<Promise<'js>>> {
    let top_level =
        start_top_level(ctx, "startProgram").or_else(|error| event_loop::offer(ctx, error).map(|()| None))?;
    if let Some(promise) = &top_level
        && let Some(Err(error)) = event_loop::wait_for(ctx, promise)?
    {
        event_loop::offer(ctx, error)?;
    }
    event_loop::run_to_the_end(ctx)?;
    Ok(top_level.filter(|promise| promise.state() == rquickjs::promise::PromiseState::Pending))
}

/// Only an ES module gives a promise.
fn start_top_level<'js>(ctx: &Ctx<'js>, start: &str) -> Result<Option<Promise<'js>>> {
    if guest::fact(Fact::HasRichValues).is_some() {
        json::use_rich_values();
    }
    let promise: Option<Promise> = hook(ctx, start, ())?;
    if let Some(promise) = &promise {
        event_loop::mark_handled(promise)?;
        // Node runs a module inside a microtask, so the other microtasks come before `process.nextTick`.
        event_loop::run_promise_jobs(ctx).or_else(|error| event_loop::offer(ctx, error))?;
    }
    Ok(promise)
}

#[unsafe(export_name = export_name!(INIT))]
extern "C" fn init() {
    run(|ctx| run_top_level(ctx).map_err(|error| Failure::new(ctx, error)));
    forget_job();
}

fn run_top_level(ctx: &Ctx<'_>) -> Result<()> {
    let is_preload = guest::fact(Fact::Preload).is_some();
    let started = start_top_level(ctx, if is_preload { "startPreload" } else { "startTopLevel" })?;
    event_loop::settle(ctx, started.map_or_else(|| Value::new_undefined(ctx.clone()), Promise::into_value))?;
    if !is_preload {
        let mut functions = Vec::new();
        for function in hook::<Vec<Object>>(ctx, "listFunctions", ())? {
            let value: Value = function.get("value")?;
            functions.push((Persistent::save(ctx, value), function.get::<_, String>("input")? != "none"));
        }
        engine().functions.get_or_init(|| functions);
    }
    event_loop::end_job(ctx, || false, "the top level")?;
    hook::<()>(ctx, "prepareSnapshot", (is_preload,))?;
    ctx.run_gc();
    Ok(())
}

/// # Safety
///
/// `len` must be that of the job's input.
#[unsafe(export_name = export_name!(CALL))]
unsafe extern "C" fn call_function(len: usize, index: usize) {
    run(|ctx| {
        // SAFETY: the caller promises the length.
        let input = || unsafe { guest::input(len) };
        if index == Task::Resume as usize {
            return resume(ctx, !input().is_empty()).map_err(|error| Failure::new(ctx, error));
        }
        let is_step = index == Task::RunStep as usize;
        let result = if is_step { session::run_step(ctx, &input()) } else { call(ctx, index, input) };
        let (has_exited, has_returned) = (native::take_exit(), result.is_ok());
        let must_end = match result {
            _ if has_exited => {
                finish(Ending::Value, b"null", b"");
                false
            }
            Ok(json) => {
                finish(Ending::Value, json.as_bytes(), b"");
                false
            }
            Err(failure) => {
                failure.report();
                failure.is_limit()
            }
        };
        if has_returned || !must_end && is_lasting() {
            event_loop::clean_up(ctx, is_step && has_exited);
            if is_step {
                hook::<()>(ctx, "abandonStep", ()).map_err(|error| Failure::new(ctx, error))?;
            }
            event_loop::end_job(ctx, is_lasting, "the call").map_err(|error| Failure::new(ctx, error))?;
        }
        Ok(())
    });
}

fn resume(ctx: &Ctx<'_>, reseeds: bool) -> Result<()> {
    if reseeds {
        native::forget_seed();
    }
    modules::forget_files();
    grants::forget();
    hook(ctx, "resume", ())
}

/// Returns the result as JSON.
fn call(ctx: &Ctx<'_>, index: usize, input: impl FnOnce() -> Vec<u8>) -> std::result::Result<String, Failure> {
    let thrown = |error| Failure::new(ctx, error);
    let missing = || thrown(Exception::throw_type(ctx, "the export is not a function"));
    let (function, takes_input) = engine().functions.get().and_then(|all| all.get(index)).ok_or_else(missing)?.clone();
    let function = function.restore(ctx).map_err(thrown)?.into_function().ok_or_else(missing)?;
    let result = if takes_input {
        function.call((json::parse(ctx, input()).map_err(|error| thrown(error).blame(Ending::InvalidInput))?,))
    } else {
        function.call(())
    };
    let result = result.and_then(|result| event_loop::settle(ctx, result)).map_err(thrown)?;
    json::write(ctx, result).map_err(|error| thrown(error).blame(Ending::InvalidOutput))
}

/// Runs the body of an export, and reports its failure.
fn run(body: impl for<'js> FnOnce(&Ctx<'js>) -> std::result::Result<(), Failure>) {
    stack::run(|| engine().context.with(|ctx| body(&ctx).unwrap_or_else(|failure| failure.report())));
}
