//! What JavaScript cannot find out about an object, and `console.log` shows.

use super::add;
use rquickjs::promise::PromiseState;
use rquickjs::{Ctx, Error, IntoJs, Object, Promise, Result, Value, qjs};

pub fn add_functions(native: &Object<'_>) -> Result<()> {
    add!(native, "classOf": class_of, "promiseState": promise_state, "proxyParts": proxy_parts);
    Ok(())
}

/// Takes over what a function of QuickJS has returned.
///
/// # Safety
///
/// The caller must own `value`.
unsafe fn owned<'js>(ctx: &Ctx<'js>, value: qjs::JSValue) -> Result<Value<'js>> {
    // SAFETY: the caller promises that.
    Some(unsafe { Value::from_raw(ctx.clone(), value) }).filter(|value| !value.is_exception()).ok_or(Error::Exception)
}

/// The name of its built-in class, such as `Map`, whatever its prototype is.
fn class_of<'js>(ctx: Ctx<'js>, object: Object<'js>) -> Result<Value<'js>> {
    let raw = ctx.as_raw().as_ptr();
    // SAFETY: the context and the object are alive, and the atom is freed once.
    unsafe {
        let atom = qjs::JS_GetClassName(qjs::JS_GetRuntime(raw), qjs::JS_GetClassID(object.as_raw()));
        let name = qjs::JS_AtomToString(raw, atom);
        qjs::JS_FreeAtom(raw, atom);
        owned(&ctx, name)
    }
}

/// The target and the handler, if it is a proxy. Both are `null` once it is revoked.
fn proxy_parts<'js>(ctx: Ctx<'js>, value: Value<'js>) -> Option<Vec<Value<'js>>> {
    let part = |get: unsafe extern "C" fn(_, _) -> _| {
        // SAFETY: the context and the proxy are alive, and the caller owns what these functions return.
        unsafe { owned(&ctx, get(ctx.as_raw().as_ptr(), value.as_raw())) }.unwrap_or_else(|_| {
            ctx.catch();
            Value::new_null(ctx.clone())
        })
    };
    value.is_proxy().then(|| vec![part(qjs::JS_GetProxyTarget), part(qjs::JS_GetProxyHandler)])
}

/// `pending`, `fulfilled` or `rejected`, and its result.
fn promise_state<'js>(ctx: Ctx<'js>, promise: Promise<'js>) -> Result<Vec<Value<'js>>> {
    let state = match promise.state() {
        PromiseState::Pending => "pending",
        PromiseState::Resolved => "fulfilled",
        PromiseState::Rejected => "rejected",
    };
    // SAFETY: the context and the promise are alive, and the caller owns what this function returns.
    let result = unsafe { owned(&ctx, qjs::JS_PromiseResult(ctx.as_raw().as_ptr(), promise.as_raw())) }?;
    Ok(vec![state.into_js(&ctx)?, result])
}
