//! The twelve functions of `extism:host/env` that are not in the kernel, and the embedder's in `extism:host/user`.

use super::{ALLOC, ENV_MODULE, FREE, KERNEL_MEMORY, LENGTH, USER_MODULE, block, http};
use crate::kinds::Guest;
use std::sync::Arc;
use wasmtime::{Caller, Extern, FuncType, Linker, Memory, Result, Val, ValType, WasmResults, ensure, format_err};
use wexec_wire::message::{ArgumentShape, Call};
use wexec_wire::text::clip;

type Context<'a> = Caller<'a, Guest>;

/// In the order of wexec's levels, from 1. Extism numbers them the other way, from 0 for `trace`.
const LOGS: [&str; 5] = ["log_error", "log_warn", "log_info", "log_debug", "log_trace"];

fn memory(caller: &mut Context<'_>) -> Result<Memory> {
    caller.get_export(KERNEL_MEMORY).and_then(Extern::into_memory).ok_or_else(|| format_err!("it is no Extism plugin"))
}

async fn call_kernel<R: WasmResults + Sync>(caller: &mut Context<'_>, name: &str, argument: u64) -> Result<R> {
    let function = caller.get_export(name).and_then(Extern::into_func);
    function.ok_or_else(|| format_err!("it is no Extism plugin"))?.typed(&*caller)?.call_async(caller, argument).await
}

/// The null handle has no bytes.
async fn view<'a>(caller: &'a mut Context<'_>, handle: u64) -> Result<&'a [u8]> {
    let len: u64 = call_kernel(caller, LENGTH, handle).await?;
    ensure!(len > 0 || handle == 0, "invalid handle: {handle} is not a block of Extism's memory that is in use");
    let memory = memory(caller)?.data(&*caller);
    Ok(&memory[block(memory, handle, len)?])
}

/// Each of Extism's own functions frees the handles that it is given.
async fn take(caller: &mut Context<'_>, handle: u64) -> Result<Vec<u8>> {
    let bytes = view(caller, handle).await?.to_vec();
    call_kernel::<()>(caller, FREE, handle).await?;
    Ok(bytes)
}

async fn give(caller: &mut Context<'_>, bytes: &[u8]) -> Result<u64> {
    let handle = call_kernel(caller, ALLOC, bytes.len() as u64).await?;
    let memory = memory(caller)?.data_mut(caller);
    let range = block(memory, handle, bytes.len() as u64)?;
    memory[range].copy_from_slice(bytes);
    Ok(handle)
}

async fn config_get(mut caller: Context<'_>, key: u64) -> Result<u64> {
    let (key, setup) = (take(&mut caller, key).await?, caller.data().setup.clone());
    let value = str::from_utf8(&key).ok().and_then(|key| setup.config.get(key));
    give(&mut caller, value.map_or(&[], String::as_bytes)).await
}

async fn var_get(mut caller: Context<'_>, key: u64) -> Result<u64> {
    let (key, variables) = (take(&mut caller, key).await?, caller.data().extism.variables.clone());
    give(&mut caller, variables.as_ref().and_then(|variables| variables.get(&key)).map_or(&[], Vec::as_slice)).await
}

async fn var_set(mut caller: Context<'_>, key: u64, handle: u64) -> Result<()> {
    // Both may be one handle.
    let key_bytes = view(&mut caller, key).await?.to_vec();
    let value = Some(take(&mut caller, handle).await?).filter(|_| handle != 0);
    call_kernel::<()>(&mut caller, FREE, key).await?;
    Arc::make_mut(caller.data_mut().extism.variables.get_or_insert_default()).set(key_bytes, value)
}

async fn http_request(mut caller: Context<'_>, request: u64, body: u64) -> Result<u64> {
    let (request, body) = (take(&mut caller, request).await?, take(&mut caller, body).await?);
    let (response, body) = http::request(caller.data().host, &request, &body)?;
    caller.data_mut().extism.response = response;
    give(&mut caller, &body).await
}

async fn http_headers(mut caller: Context<'_>) -> Result<u64> {
    let headers = caller.data().extism.response.headers.clone();
    give(&mut caller, &headers).await
}

async fn log(mut caller: Context<'_>, level: u32, handle: u64) -> Result<()> {
    let host = caller.data().host;
    if level <= caller.data().setup.log_level.into() {
        host.log(level, view(&mut caller, handle).await?)?;
    }
    call_kernel(&mut caller, FREE, handle).await
}

pub(super) fn add_env(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    match name {
        "config_get" => linker.func_wrap_async(ENV_MODULE, name, |caller, (key,)| Box::new(config_get(caller, key))),
        "var_get" => linker.func_wrap_async(ENV_MODULE, name, |caller, (key,)| Box::new(var_get(caller, key))),
        "var_set" => {
            linker.func_wrap_async(ENV_MODULE, name, |caller, (key, value)| Box::new(var_set(caller, key, value)))
        }
        "http_request" => linker
            .func_wrap_async(ENV_MODULE, name, |caller, (request, body)| Box::new(http_request(caller, request, body))),
        "http_status_code" => {
            linker.func_wrap(ENV_MODULE, name, |caller: Context<'_>| caller.data().extism.response.status)
        }
        "http_headers" => linker.func_wrap_async(ENV_MODULE, name, |caller, ()| Box::new(http_headers(caller))),
        "get_log_level" => {
            linker.func_wrap(ENV_MODULE, name, |caller: Context<'_>| match caller.data().setup.log_level {
                0 => i32::MAX,
                level => LOGS.len() as i32 - i32::from(level),
            })
        }
        _ => match (1..).zip(LOGS).find(|&(_, known)| known == name) {
            Some((level, _)) => {
                linker.func_wrap_async(ENV_MODULE, name, move |caller, (handle,)| Box::new(log(caller, level, handle)))
            }
            None => Ok(linker),
        },
    }
    .map(drop)
}

/// An `i64` is a handle, and any other number is itself.
pub(super) fn add_host_function(linker: &mut Linker<Guest>, name: &str, ty: FuncType) -> Result<()> {
    let (owned, result) = (Arc::<str>::from(name), ty.results().next());
    linker.func_new_async(USER_MODULE, name, ty, move |mut caller, arguments, results| {
        let (name, result) = (owned.clone(), result.clone());
        Box::new(async move {
            let (argument, shape) = encode(&mut caller, arguments).await?;
            let reply = caller.data().host.call(Call::HostFn(name.to_string(), shape), &argument)?;
            let reply = reply.map_err(|why| format_err!("the host function `{name}` failed: {}", clip(&why)))?;
            let misfit = |error| format_err!("the host function `{name}` did not return a number that fits: {error}");
            results[0] = match result {
                None => return Ok(()),
                Some(ValType::I64) => Val::I64(give(&mut caller, &reply).await?.cast_signed()),
                Some(ValType::I32) => Val::I32(serde_json::from_slice(&reply).map_err(misfit)?),
                Some(ValType::F32) => serde_json::from_slice::<f32>(&reply).map_err(misfit)?.into(),
                Some(_) => serde_json::from_slice::<f64>(&reply).map_err(misfit)?.into(),
            };
            Ok(())
        })
    })?;
    Ok(())
}

/// One handle gives its bytes. All else is JSON: `null`, a number, or an array in which bytes are arrays of numbers.
async fn encode(caller: &mut Context<'_>, arguments: &[Val]) -> Result<(Vec<u8>, ArgumentShape)> {
    let (host, is_spread) = (caller.data().host, arguments.len() != 1);
    let mut json = Vec::new();
    for argument in arguments {
        json.extend(is_spread.then_some(if json.is_empty() { b'[' } else { b',' }));
        match *argument {
            Val::I64(handle) => {
                let bytes = view(caller, handle.cast_unsigned()).await?;
                host.meter.check_argument(bytes)?;
                if !is_spread {
                    return Ok((bytes.to_vec(), ArgumentShape { is_bytes: true, ..ArgumentShape::default() }));
                }
                serde_json::to_writer(&mut json, bytes)?;
            }
            Val::I32(number) => serde_json::to_writer(&mut json, &number)?,
            _ => serde_json::to_writer(&mut json, &argument.f64().or(argument.f32().map(f64::from)))?,
        }
        host.meter.check_argument(&json)?;
    }
    if is_spread {
        json.extend_from_slice(if json.is_empty() { b"null" } else { b"]" });
    }
    Ok((json, ArgumentShape { is_spread, ..ArgumentShape::default() }))
}
