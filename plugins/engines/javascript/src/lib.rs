//! The JavaScript engine: QuickJS, with the globals of `prelude.js`.

mod describe;
mod modules;
mod native;

use engine_abi::{Ending, Fact, finish};
use rquickjs::context::EvalOptions;
use rquickjs::promise::PromiseState;
use rquickjs::{Context, Ctx, Error, Exception, Function, Module, Object, Persistent, Promise, Result, Runtime, Value};
use std::cell::{OnceCell, RefCell};

/// The name of the prelude in stack traces, from which its frames are removed.
const PRELUDE: &str = "<engine>";

thread_local! {
    static ENGINE: OnceCell<Engine> = const { OnceCell::new() };
}

struct Engine {
    context: Context,
    /// What the prelude returns: functions for the engine alone.
    hooks: Persistent<Object<'static>>,
    /// Each function of the script, and whether it takes an input.
    functions: RefCell<Vec<(Persistent<Value<'static>>, bool)>>,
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

fn text(fact: Fact) -> Option<String> {
    engine_abi::fact(fact).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn named(filename: &str) -> EvalOptions {
    let mut options = EvalOptions::default();
    options.filename = Some(filename.to_owned());
    options
}

#[unsafe(no_mangle)]
extern "C" fn wexec_engine_start() {
    // SAFETY: this export runs first, and once.
    unsafe { engine_abi::run_constructors() };
    let start = || -> Result<Engine> {
        let runtime = Runtime::new()?;
        runtime.set_max_stack_size(engine_abi::STACK_SIZE - (128 << 10));
        runtime.set_loader(modules::Files, modules::Files);
        runtime.set_host_promise_rejection_tracker(Some(Box::new(|ctx, promise, _, is_handled| {
            let _ = ENGINE
                .with(|it| it.get().map(|it| it.hook(&ctx, "trackRejection")?.call::<_, ()>((promise, is_handled))));
        })));
        let context = Context::full(&runtime)?;
        let hooks = context.with(|ctx| {
            let prelude: Function = ctx.eval_with_options(include_str!("prelude.js"), named(PRELUDE))?;
            let inspect: Function = ctx.eval_with_options(include_str!("inspect.js"), named(PRELUDE))?;
            let web: Function = ctx.eval_with_options(include_str!("web.js"), named(PRELUDE))?;
            let native = native::functions(&ctx)?;
            web.call::<_, ()>((native.clone(),))?;
            prelude.call((native, inspect)).map(|hooks: Object| Persistent::save(&ctx, hooks))
        })?;
        Ok(Engine { context, hooks, functions: RefCell::default() })
    };
    let engine = start().expect("QuickJS does not start");
    ENGINE.with(|cell| drop(cell.set(engine)));
}

#[unsafe(no_mangle)]
extern "C" fn wexec_describe() {
    run(|engine, ctx| {
        let described = describe::functions(engine, ctx)?;
        finish(Ending::Value, described.as_bytes(), b"");
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn _start() {
    run(|engine, ctx| {
        let program = || {
            engine.run_top_level(ctx)?;
            engine.run_until(ctx, || false)
        };
        match program() {
            Err(Error::Exception) => match engine.explain(ctx) {
                (Ending::Exception, message, trace) => {
                    eprintln!("Uncaught {message}\n{trace}");
                    std::process::exit(1)
                }
                (ending, message, trace) => finish(ending, message.as_bytes(), trace.as_bytes()),
            },
            result => result?,
        }
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn wexec_init() {
    run(|engine, ctx| {
        let exports = match engine_abi::fact(Fact::Source) {
            Some(_) => engine.run_top_level(ctx)?,
            None => engine.hook(ctx, "startInterpreter")?.call(())?,
        };
        let declared: Vec<Object> = ctx.json_parse(text(Fact::Functions).unwrap_or_default())?.get()?;
        for function in declared {
            let export: Value = exports.get(function.get::<_, String>("name")?)?;
            let takes_input = function.get::<_, String>("input")? != "none";
            engine.functions.borrow_mut().push((Persistent::save(ctx, export), takes_input));
        }
        engine.hook(ctx, "beforeSnapshot")?.call::<_, ()>(())?;
        ctx.run_gc();
        Ok(())
    });
    native::forget_seed();
    engine_abi::forget_grants();
}

/// # Safety
///
/// `len` must be that of the job's input.
#[unsafe(no_mangle)]
unsafe extern "C" fn wexec_call(len: usize, index: usize) {
    run(|engine, ctx| {
        let (function, takes_input) = engine.functions.borrow()[index].clone();
        let function = function.restore(ctx)?.into_function();
        let function = function.ok_or_else(|| Exception::throw_type(ctx, "the export is not a function"))?;
        let result = if takes_input {
            // SAFETY: the caller promises the length.
            let argument = native::parse_json(ctx, unsafe { engine_abi::input(len) });
            function.call((argument.map_err(|error| engine.blame(ctx, error, Ending::InvalidInput))?,))?
        } else {
            function.call(())?
        };
        let result = engine.settle(ctx, result)?;
        let json = engine.to_json(ctx, result).map_err(|error| engine.blame(ctx, error, Ending::InvalidOutput))?;
        finish(Ending::Value, json.as_bytes(), b"");
        Ok(())
    });
}

/// Runs the body of an export, and reports its failure.
fn run(body: impl for<'js> FnOnce(&Engine, &Ctx<'js>) -> std::result::Result<(), Failure>) {
    ENGINE.with(|engine| {
        let engine = engine.get().expect("the engine has not started");
        engine.context.with(|ctx| {
            let (ending, message, trace) = match body(engine, &ctx) {
                Ok(()) => return,
                Err(Failure::Thrown(Error::Exception)) => engine.explain(&ctx),
                Err(Failure::Thrown(Error::Allocation)) => (Ending::OutOfMemory, String::new(), String::new()),
                Err(Failure::Thrown(error)) => (Ending::Exception, error.to_string(), String::new()),
                Err(Failure::Other(ending, message)) => (ending, message, String::new()),
            };
            finish(ending, message.as_bytes(), trace.as_bytes());
        });
    });
}

impl Engine {
    fn hook<'js>(&self, ctx: &Ctx<'js>, name: &str) -> Result<Function<'js>> {
        self.hooks.clone().restore(ctx)?.get(name)
    }

    /// Returns the script's exports.
    fn run_top_level<'js>(&self, ctx: &Ctx<'js>) -> Result<Object<'js>> {
        self.hook(ctx, "enter")?.call::<_, ()>(())?;
        let (name, source) = (text(Fact::Name).unwrap_or_default(), text(Fact::Source).unwrap_or_default());
        let (module, evaluated) = modules::declare(ctx, &name, source).and_then(Module::eval)?;
        self.settle(ctx, evaluated.into_value())?;
        module.namespace()
    }

    /// Returns the result of `value` if it is a promise. Timers that are still set then stay for the next call.
    fn settle<'js>(&self, ctx: &Ctx<'js>, value: Value<'js>) -> Result<Value<'js>> {
        let Some(promise) = value.as_promise() else { return native::run_jobs(ctx).map(|()| value) };
        self.hook(ctx, "markHandled")?.call::<_, ()>((promise.clone(),))?;
        self.run_until(ctx, || promise.state() != PromiseState::Pending)?;
        let never = || Err(Exception::throw_message(ctx, "a promise is awaited that nothing is left to settle"));
        promise.result().unwrap_or_else(never)
    }

    /// Runs jobs and timers until `is_done`, or until there are none. A rejection that nothing handles is an error.
    fn run_until(&self, ctx: &Ctx<'_>, is_done: impl Fn() -> bool) -> Result<()> {
        loop {
            native::run_jobs(ctx)?;
            if let Some(rejected) = self.hook(ctx, "takeUnhandled")?.call::<_, Option<Promise>>(())? {
                rejected.finish::<()>()?;
            }
            if is_done() || !self.hook(ctx, "runTimer")?.call(())? {
                return Ok(());
            }
        }
    }

    fn to_json<'js>(&self, ctx: &Ctx<'js>, value: Value<'js>) -> Result<String> {
        // `JSON.stringify` writes what it cannot hold as one of these two. Only then is the slow check needed.
        match ctx.json_stringify(value.clone())?.map(|json| json.to_string()).transpose()? {
            Some(json) if !json.contains("null") && !json.contains("{}") => Ok(json),
            _ => self.hook(ctx, "toJson")?.call((value,)),
        }
    }

    /// Gives an exception the status `ending`, unless the engine ran out of memory.
    fn blame(&self, ctx: &Ctx<'_>, error: Error, ending: Ending) -> Failure {
        match error.is_exception().then(|| self.explain(ctx)) {
            Some((Ending::OutOfMemory, ..)) => Failure::Other(Ending::OutOfMemory, String::new()),
            Some((_, message, _)) => Failure::Other(ending, message),
            None => Failure::Other(ending, error.to_string()),
        }
    }

    /// Takes the pending exception, and returns its kind, message and stack.
    fn explain(&self, ctx: &Ctx<'_>) -> (Ending, String, String) {
        let thrown = ctx.catch();
        let was_refused = engine_abi::fact(Fact::Refusal).is_some();
        // QuickJS throws `null` if it has no room for an error.
        let has_no_room = thrown.is_null() && was_refused;
        let explained = self.hook(ctx, "explain").and_then(|explain| explain.call::<_, Vec<String>>((thrown,)));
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
}
