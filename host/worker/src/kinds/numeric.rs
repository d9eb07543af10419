//! Any other core module. Its exports that take and return plain numbers are called with JSON on the outside.

use super::core_module::{self, CoreModule, INITIALIZE, START};
use super::{Artifacts, Call, Called, Calling, Guest, Kind, Linked, Live, Returned, Runtime};
use crate::compile::outline::Outline;
use serde_json::Value;
use wasmtime::{Func, FuncType, Result, Store, Val, ValType};
use wexec_wire::info::{InputKind, ModuleKind};
use wexec_wire::message::{Description, Entry, Failure, PluginSetup, ResultKind};

pub(super) struct Numeric;

impl Kind for Numeric {
    fn name(&self) -> ModuleKind {
        ModuleKind::Reactor
    }

    fn detect(&self, _: &Outline<'_>) -> bool {
        true
    }

    fn describe(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<()> {
        core_module::check_entry_points(outline)?;
        for (name, ty) in outline.exported_functions() {
            if !matches!(name, START | INITIALIZE) && !name.starts_with("__") && core_module::has_only_numbers(ty) {
                let input = if ty.params().is_empty() { InputKind::None } else { InputKind::Value };
                description.add_function(name, input, signature(name, ty), String::new());
            }
        }
        core_module::describe_imports(runtime, outline, description)
    }

    fn compile(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<Vec<u8>> {
        core_module::compile(runtime, outline, description)
    }

    fn link(&self, runtime: &Runtime, setup: &PluginSetup, artifacts: &Artifacts) -> Result<Box<dyn Linked>> {
        Ok(Box::new(LinkedNumeric(CoreModule::link(runtime, artifacts, setup.functions.iter())?)))
    }
}

struct LinkedNumeric(CoreModule);

impl Linked for LinkedNumeric {
    fn core(&self) -> Option<&CoreModule> {
        Some(&self.0)
    }

    fn call<'a>(&'a self, store: &'a mut Store<Guest>, live: &'a mut Option<Live>, call: Call) -> Calling<'a> {
        Box::pin(call_in(&self.0, store, live, call))
    }
}

pub(super) async fn call_in(
    module: &CoreModule,
    store: &mut Store<Guest>,
    live: &mut Option<Live>,
    call: Call,
) -> Called {
    let live = Live::core(live, async || module.instantiate(store).await).await?;
    let Entry::Function(index, _) = call.entry else { return Ok(Ok(Returned::NOTHING)) };
    let (function, input) = (module.function(store, live, index)?, call.take_input(store));
    call_with_json(store, function, &input).await
}

fn signature(name: &str, ty: &wasmparser::FuncType) -> String {
    let list = |types: &[wasmparser::ValType]| types.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let (parameters, results) = (list(ty.params()), list(ty.results()));
    match ty.results().len() {
        0 => format!("fn {name}({parameters})"),
        1 => format!("fn {name}({parameters}) -> {results}"),
        _ => format!("fn {name}({parameters}) -> ({results})"),
    }
}

/// One number stands alone; several are an array.
async fn call_with_json(store: &mut Store<Guest>, function: Func, input: &[u8]) -> Called {
    let ty = function.ty(&*store);
    let arguments = match arguments(&ty, input) {
        Ok(arguments) => arguments,
        Err(why) => return Ok(Err(Failure::InvalidInput(why))),
    };
    let mut results = vec![Val::I32(0); ty.results().len()];
    function.call_async(store, &arguments, &mut results).await?;
    let mut floats = results.iter().filter_map(|result| result.f64().or(result.f32().map(f64::from)));
    if let Some(number) = floats.find(|number| !number.is_finite()) {
        return Ok(Err(Failure::InvalidOutput(format!("JSON cannot hold the number `{number}`"))));
    }
    let to_json = |result: &Val| match *result {
        Val::I32(number) => number.into(),
        Val::I64(number) => number.into(),
        Val::F32(bits) => f32::from_bits(bits).into(),
        Val::F64(bits) => f64::from_bits(bits).into(),
        _ => Value::Null,
    };
    let output = match &results[..] {
        [] => Value::Null,
        [only] => to_json(only),
        several => several.iter().map(to_json).collect(),
    };
    Ok(Ok(Returned::Owned(ResultKind::Value, output.to_string().into())))
}

fn arguments(ty: &FuncType, input: &[u8]) -> Result<Vec<Val>, String> {
    let count = ty.params().len();
    if count == 0 {
        return Ok(Vec::new());
    }
    // Enough for the most parameters that wasm allows, and a bound on what parsing allocates.
    if input.len() > 1 << 20 {
        return Err(format!("expected {count} numbers, not {} bytes", input.len()));
    }
    let values = match serde_json::from_slice(input).map_err(|error| error.to_string())? {
        Value::Array(values) => values,
        value => vec![value],
    };
    if values.len() != count {
        return Err(format!("expected an array of {count} numbers, not of {}", values.len()));
    }
    let convert = |(index, (ty, value)): (usize, (ValType, Value))| {
        // Wasm integers have no sign, so both readings are accepted.
        let argument = match ty {
            ValType::I32 => {
                value.as_i64().filter(|n| (i32::MIN.into()..=u32::MAX.into()).contains(n)).map(|n| Val::I32(n as i32))
            }
            ValType::I64 => value.as_i64().or(value.as_u64().map(|n| n as i64)).map(Val::I64),
            ValType::F32 => value.as_f64().map(|n| n as f32).filter(|n| n.is_finite()).map(Val::from),
            _ => value.as_f64().map(Val::from),
        };
        argument.ok_or_else(|| format!("argument {} is not an `{ty}`", index + 1))
    };
    ty.params().zip(values).enumerate().map(convert).collect()
}
