//! The JavaScript engine: QuickJS, with the globals of `prelude.js`.

mod describe;
mod event_loop;
mod json;
mod modules;
mod native;

use rquickjs::context::EvalOptions;
use rquickjs::{Context, Ctx, Error, Exception, Function, Module, Object, Persistent, Result, Runtime, Value, qjs};
use std::cell::{Cell, OnceCell};
use wexec_engine_abi::guest::{self, finish, stack};
use wexec_engine_abi::{Ending, Fact, export_name};

/// The name of the prelude in stack traces, from which its frames are removed.
const PRELUDE: &str = "<engine>";
/// What QuickJS leaves of a segment of the stack, for its functions that do not check.
const STACK_MARGIN: usize = 128 << 10;

thread_local! {
    static ENGINE: Cell<Option<&'static Engine>> = const { Cell::new(None) };
}

struct Engine {
    context: Context,
    /// What the prelude returns: functions for the engine alone.
    hooks: Persistent<Object<'static>>,
    /// Once the top level has run: each function of the script, and whether it takes an input.
    functions: OnceCell<Vec<(Persistent<Value<'static>>, bool)>>,
}

/// Why an export cannot give a value.
enum Failure {
    Thrown(Error),
    Other(Ending, String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Thrown(error)
    }
}

fn engine() -> &'static Engine {
    ENGINE.get().expect("the engine has not started")
}

fn text(fact: Fact) -> Option<String> {
    guest::fact(fact).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn is_lasting() -> bool {
    guest::fact(Fact::IsLasting).is_some()
}

fn named(filename: &str) -> EvalOptions {
    let mut options = EvalOptions::default();
    options.filename = Some(filename.to_owned());
    options
}

#[unsafe(export_name = export_name!(START_ENGINE))]
extern "C" fn start_engine() {
    // SAFETY: this export runs first, and once.
    unsafe { guest::run_constructors() };
    let start = || -> Result<Engine> {
        let runtime = Runtime::new()?;
        runtime.set_loader(modules::Files, modules::Files);
        runtime.set_host_promise_rejection_tracker(Some(Box::new(event_loop::track_rejection)));
        let context = Context::full(&runtime)?;
        let hooks = context.with(|ctx| {
            let part = |source| ctx.eval_with_options::<Function, &str>(source, named(PRELUDE));
            let native = native::functions(&ctx)?;
            part(include_str!("web.js"))?.call::<_, ()>((native.clone(),))?;
            let json: Object = part(include_str!("json.js"))?.call(())?;
            let timers: Object = part(include_str!("timers.js"))?.call((native.clone(),))?;
            let hooks =
                part(include_str!("prelude.js"))?.call((native, part(include_str!("inspect.js"))?, json, timers));
            hooks.map(|hooks: Object| Persistent::save(&ctx, hooks))
        })?;
        Ok(Engine { context, hooks, functions: OnceCell::new() })
    };
    ENGINE.set(Some(Box::leak(Box::new(start().expect("QuickJS does not start")))));
    stack_moved();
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
        finish(Ending::Value, describe::functions(ctx)?.as_bytes(), b"");
        Ok(())
    });
}

#[unsafe(export_name = export_name!(RUN_PROGRAM))]
extern "C" fn run_program() {
    run(|ctx| {
        match run_top_level(ctx).and_then(|_| event_loop::run_until(ctx, || false)) {
            Err(Error::Exception) => match explain(ctx) {
                (Ending::Exception, message, trace) => {
                    native::complain(&format!("Uncaught {message}\n{trace}"));
                    std::process::exit(1)
                }
                (ending, message, trace) => finish(ending, message.as_bytes(), trace.as_bytes()),
            },
            result => result?,
        }
        Ok(())
    });
}

#[unsafe(export_name = export_name!(INIT))]
extern "C" fn init() {
    run(|ctx| {
        let exports = match guest::fact(Fact::Source) {
            Some(_) => run_top_level(ctx)?,
            None => engine().hook(ctx, "startInterpreter")?.call(())?,
        };
        let declared: Vec<Object> = ctx.json_parse(text(Fact::Functions).unwrap_or_default())?.get()?;
        let mut functions = Vec::new();
        for function in declared {
            let export: Value = exports.get(function.get::<_, String>("name")?)?;
            functions.push((Persistent::save(ctx, export), function.get::<_, String>("input")? != "none"));
        }
        engine().functions.get_or_init(|| functions);
        event_loop::end_job(ctx, || false, "the top level")?;
        engine().hook(ctx, "forgetTimers")?.call::<_, ()>(())?;
        ctx.run_gc();
        Ok(())
    });
    native::forget_seed();
    guest::forget_grants();
}

/// # Safety
///
/// `len` must be that of the job's input.
#[unsafe(export_name = export_name!(CALL))]
unsafe extern "C" fn call_function(len: usize, index: usize) {
    run(|ctx| {
        // SAFETY: the caller promises the length.
        let result = call(ctx, index, || unsafe { guest::input(len) });
        let has_exited = native::take_exit();
        let has_returned = result.is_ok();
        let (ending, text, trace) = match result {
            _ if has_exited => {
                ctx.catch();
                (Ending::Value, "null".to_owned(), String::new())
            }
            Ok(json) => (Ending::Value, json, String::new()),
            Err(failure) => failure.explain(ctx),
        };
        finish(ending, text.as_bytes(), trace.as_bytes());
        // After a limit, the instance is thrown away.
        if has_returned || is_lasting() && !matches!(ending, Ending::OutOfMemory | Ending::TooDeep) {
            event_loop::clean_up(ctx);
            event_loop::end_job(ctx, is_lasting, "the call")?;
        }
        Ok(())
    });
}

/// Returns the result as JSON.
fn call(ctx: &Ctx<'_>, index: usize, input: impl FnOnce() -> Vec<u8>) -> std::result::Result<String, Failure> {
    let missing = || Exception::throw_type(ctx, "the export is not a function");
    let (function, takes_input) = engine().functions.get().and_then(|all| all.get(index)).ok_or_else(missing)?.clone();
    let function = function.restore(ctx)?.into_function().ok_or_else(missing)?;
    let result = if takes_input {
        function.call((json::parse(ctx, input()).map_err(|error| blame(ctx, error, Ending::InvalidInput))?,))?
    } else {
        function.call(())?
    };
    json::write(ctx, event_loop::settle(ctx, result)?).map_err(|error| blame(ctx, error, Ending::InvalidOutput))
}

/// Runs the body of an export, and reports its failure.
fn run(body: impl for<'js> FnOnce(&Ctx<'js>) -> std::result::Result<(), Failure>) {
    stack::run(|| {
        engine().context.with(|ctx| {
            if let Err(failure) = body(&ctx) {
                let (ending, message, trace) = failure.explain(&ctx);
                finish(ending, message.as_bytes(), trace.as_bytes());
            }
        });
    });
}

/// Returns the script's exports.
fn run_top_level<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    engine().hook(ctx, "enter")?.call::<_, ()>(())?;
    let (name, source) = (text(Fact::Name).unwrap_or_default(), text(Fact::Source).unwrap_or_default());
    let (module, evaluated) = modules::declare(ctx, &name, source).and_then(Module::eval)?;
    event_loop::settle(ctx, evaluated.into_value())?;
    module.namespace()
}

impl Engine {
    fn hook<'js>(&self, ctx: &Ctx<'js>, name: &str) -> Result<Function<'js>> {
        self.hooks.clone().restore(ctx)?.get(name)
    }

    fn can_be_called(&self) -> bool {
        self.functions.get().is_some()
    }
}

impl Failure {
    /// Returns its kind, message and stack.
    fn explain(self, ctx: &Ctx<'_>) -> (Ending, String, String) {
        match self {
            Self::Thrown(Error::Exception) => explain(ctx),
            Self::Thrown(Error::Allocation) => (Ending::OutOfMemory, String::new(), String::new()),
            Self::Thrown(error) => (Ending::Exception, error.to_string(), String::new()),
            Self::Other(ending, message) => (ending, message, String::new()),
        }
    }
}

/// Gives an exception the status `ending`, unless the engine ran out of memory.
fn blame(ctx: &Ctx<'_>, error: Error, ending: Ending) -> Failure {
    match Failure::from(error).explain(ctx) {
        (Ending::OutOfMemory, ..) => Failure::Other(Ending::OutOfMemory, String::new()),
        (_, message, _) => Failure::Other(ending, message),
    }
}

/// Takes the pending exception, and returns its kind, message and stack.
fn explain(ctx: &Ctx<'_>) -> (Ending, String, String) {
    let thrown = ctx.catch();
    let was_refused = guest::fact(Fact::Refusal).is_some();
    // QuickJS throws `null` if it has no room for an error.
    let has_no_room = thrown.is_null() && was_refused;
    let explained = engine().hook(ctx, "explain").and_then(|explain| explain.call::<_, Vec<String>>((thrown,)));
    let (message, stack) = match explained.as_deref() {
        Ok([message, stack]) if !has_no_room => (message.clone(), stack),
        _ if was_refused => return (Ending::OutOfMemory, String::new(), String::new()),
        _ => return (Ending::Exception, "an exception that cannot be shown".to_owned(), String::new()),
    };
    let frames: Vec<_> = stack.lines().filter(|it| !it.contains(PRELUDE) && !it.ends_with("(native)")).collect();
    let ending = match &*message {
        "RangeError: Maximum call stack size exceeded" => Ending::TooDeep,
        message if message.starts_with("InternalError: out of memory") => Ending::OutOfMemory,
        _ => Ending::Exception,
    };
    (ending, message, frames.join("\n"))
}
