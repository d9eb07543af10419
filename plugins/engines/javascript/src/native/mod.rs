//! The object `native`, which has the functions that `lib` is built on.

mod bytes;
mod files;
mod hashes;
mod host;
mod job;
mod math;
mod reflection;
mod sorting;
mod urls;

pub use job::{complain, forget_clock, forget_seed, has_exited, set_exit, take_exit};

use crate::text::Text;
use crate::{event_loop, intl, modules, pack};
use rquickjs::{Ctx, Object, Result, Value};

/// Adds functions to `native`, each under its name in JavaScript.
macro_rules! add {
    ($native:expr, $($name:literal: $function:expr),* $(,)?) => {
        $($native.set($name, rquickjs::Function::new($native.ctx().clone(), $function)?)?;)*
    };
}
pub(crate) use add;

pub fn functions<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let native = Object::new(ctx.clone())?;
    add!(
        native,
        "isPacked": |Text(name): Text| pack::find(&name).is_some(),
        "loadLibrary": pack::load_library,
        "makeFiles": files::functions,
        "noteTask": event_loop::note_task,
        "noteTick": event_loop::note_tick,
        "packedJson": packed_json,
        "sort": sorting::sort,
    );
    bytes::add_functions(&native)?;
    hashes::add_functions(&native)?;
    host::add_functions(&native)?;
    intl::add_functions(&native)?;
    job::add_functions(&native)?;
    modules::add_functions(&native)?;
    reflection::add_functions(&native)?;
    urls::add_functions(&native)?;
    Ok(native)
}

fn packed_json(ctx: Ctx<'_>, Text(name): Text) -> Result<Option<Value<'_>>> {
    pack::get(&name).map(|json| ctx.json_parse(json)).transpose()
}
