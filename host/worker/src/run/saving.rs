//! The jobs that save a lasting instance, and those that make one from what was saved.

use super::lifetime::Lifetime;
use super::store::{drive, lift_limits};
use super::{Plugin, Resources};
use crate::kinds::{Called, Guest, Live, Returned};
use crate::state::stored::{self, Restoring};
use crate::state::{self, State};
use wasmtime::error::Context;
use wasmtime::{Error, Instance, Result, Store, bail};
use wexec_wire::message::{Failure, Form, ResultKind};
use wexec_wire::text::clip;

/// A failure leaves the instance as it is.
pub(super) fn save(
    resources: &mut Resources,
    plugin: &Plugin,
    (store, live): (&mut Store<Guest>, Option<&Live>),
    lifetime: &mut Lifetime,
    form: Form,
) -> Called {
    let mut encode = || {
        let (Lifetime::RolledBack(state), Some(instance)) = (&mut *lifetime, live.and_then(Live::as_core)) else {
            bail!("it has no state that can be copied");
        };
        match form {
            Form::Whole => state.save(store, instance, &[]),
            Form::Thin => {
                let (mut image_store, image) = baseline(plugin)?;
                let memories = state::memories(&mut image_store, image);
                state.save(store, instance, &memories.iter().map(|it| it.data(&image_store)).collect::<Vec<_>>())
            }
            Form::Shared => state.share(store, instance, resources.layers.pop().context("no file came for its pages")?),
        }
    };
    Ok(match encode() {
        Ok(bytes) => Ok(Returned::Owned(ResultKind::Bytes, bytes.into())),
        Err(error) => Err(Failure::InvalidInput(clip(format!("the state cannot be saved: {error:#}").as_bytes()))),
    })
}

/// Makes an instance of the engine's image, which has no code.
fn baseline(plugin: &Plugin) -> Result<(Store<()>, Instance)> {
    let module = plugin.runtime.module(plugin.baseline.as_ref().context("its engine is not installed")?)?;
    let mut store = Store::new(&plugin.runtime.wasmtime, ());
    lift_limits(&mut store, plugin)?;
    let instance = Instance::new(&mut store, &module, &[])?;
    Ok((store, instance))
}

/// Returns an instance in the state that is the job's input. None of its code has run.
pub(super) fn restore(
    resources: &mut Resources,
    plugin: &Plugin,
    store: &mut Store<Guest>,
    lifetime: &mut Lifetime,
    (form, job): (Form, Restoring),
) -> Result<Live, Failure> {
    let (body, layers) = (resources.host.transport.take_bulk(), std::mem::take(&mut resources.layers));
    let mut state = State::new(resources.page_table);
    let load = || {
        let live = drive(resources, plugin.code.core().context("it is not a core module")?.allocate(store))?;
        match form {
            Form::Whole | Form::Thin => stored::load(store, live.instance, (&body, form == Form::Thin), &job)?,
            Form::Shared => state.load_shared(store, live.instance, (&body, layers), &job)?,
        }
        Ok::<_, Error>(Live::Core(live))
    };
    let live = load().map_err(|error| match store.data().account.refusal {
        Some(refusal) => Failure::MemoryLimit(refusal),
        None => Failure::Load(clip(format!("the saved state is damaged: {error:#}").as_bytes())),
    })?;
    *lifetime = Lifetime::Restored(state);
    Ok(live)
}
