//! The imports of guest ABI 1, as `docs/abi.md` specifies them. Any core module may use them.

use crate::host::Answer;
use crate::kinds::Guest;
use crate::wasi::{HasWasi, range};
use bytes::Bytes;
use wasmtime::{Caller, Linker, Result, format_err};
use wexec_wire::message::{ArgumentShape, Call, Failure, Seat, TeamCall};
use wexec_wire::text::clip;

pub(crate) const MODULE: &str = "wexec";
/// Any function imported from here is the embedder's.
pub(crate) const HOST_MODULE: &str = "wexec_host";
pub(crate) const VERSION_PREFIX: &str = "wexec_abi_";
pub(crate) const FUNCTION_PREFIX: &str = "wexec_fn_";
pub(crate) const INIT: &str = "wexec_init";

type Context<'a> = Caller<'a, Guest>;

/// What is on its way between a guest and these imports.
#[derive(Default)]
pub(super) struct Exchange {
    pub(super) input: Pending,
    /// What `read_reply` gives next.
    reply: Vec<u8>,
    /// The arguments of the last `set_result`.
    pub(super) result: Option<(u32, u32, u32)>,
}

/// What `read_input` gives.
#[derive(Default)]
pub(super) enum Pending {
    #[default]
    Nothing,
    /// The rest of the job's frame.
    InPipe,
    Kept(Bytes),
}

pub(crate) fn bytes<'a>(
    caller: &'a mut Context<'_>,
    pointer: u32,
    len: usize,
) -> Result<(&'a mut [u8], &'a mut Guest)> {
    let (memory, guest) = Guest::memory(caller)?.data_and_store_mut(caller);
    let range = range(memory, pointer, len)?;
    Ok((&mut memory[range], guest))
}

/// Keeps a reply for `read_reply`, and returns its length: inverted if it is an error.
pub(crate) fn answer(guest: &mut Guest, reply: Answer) -> i64 {
    let (failed, bytes) = (reply.is_err(), reply.unwrap_or_else(|text| text));
    let len = bytes.len() as i64;
    guest.core.exchange.reply = bytes;
    if failed { !len } else { len }
}

pub(crate) fn call(mut caller: Context<'_>, call: Call, pointer: u32, len: u32) -> Result<i64> {
    let (argument, guest) = bytes(&mut caller, pointer, len as usize)?;
    Ok(answer(guest, guest.host.call(call, argument)?))
}

pub(crate) fn add_host_function(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let owned = name.to_owned();
    let function = move |caller: Context<'_>, pointer, len| {
        call(caller, Call::HostFn(owned.clone(), ArgumentShape::default()), pointer, len)
    };
    linker.func_wrap(HOST_MODULE, name, function).map(drop)
}

pub(crate) fn add_to_linker(linker: &mut Linker<Guest>) -> Result<()> {
    linker.func_wrap(MODULE, "read_input", |mut caller: Context<'_>, pointer: u32| {
        let host = caller.data().host;
        match std::mem::take(&mut caller.data_mut().core.exchange.input) {
            Pending::Nothing => {}
            Pending::InPipe => host.transport.read_bulk(bytes(&mut caller, pointer, host.transport.bulk_left())?.0),
            Pending::Kept(kept) => bytes(&mut caller, pointer, kept.len())?.0.copy_from_slice(&kept),
        }
        Ok(())
    })?;
    linker.func_wrap(MODULE, "read_reply", |mut caller: Context<'_>, pointer: u32| {
        let reply = std::mem::take(&mut caller.data_mut().core.exchange.reply);
        bytes(&mut caller, pointer, reply.len()).map(|(into, _)| into.copy_from_slice(&reply))
    })?;
    linker.func_wrap(MODULE, "set_result", |mut caller: Context<'_>, kind: u32, pointer: u32, len: u32| {
        bytes(&mut caller, pointer, len as usize)
            .map(|(_, guest)| guest.core.exchange.result = Some((kind, pointer, len)))
    })?;
    linker.func_wrap(MODULE, "config", |mut caller: Context<'_>, pointer: u32, len: u32| {
        let (key, guest) = bytes(&mut caller, pointer, len as usize)?;
        let found = str::from_utf8(key).ok().and_then(|key| guest.setup.config.get(key));
        Ok(answer(guest, found.map(|value| value.clone().into_bytes()).ok_or_else(Vec::new)))
    })?;
    linker.func_wrap(
        MODULE,
        "panic",
        |mut caller: Context<'_>, text: u32, len: u32, file: u32, file_len: u32, line| {
            let message = clip(bytes(&mut caller, text, len as usize)?.0);
            let file = clip(bytes(&mut caller, file, file_len as usize)?.0);
            Err::<(), _>(caller.data().host.meter.stop(Failure::Panic { message, file, line }).into())
        },
    )?;
    linker.func_wrap(MODULE, "log_level", |caller: Context<'_>| u32::from(caller.data().setup.log_level))?;
    linker.func_wrap(MODULE, "write_log", |mut caller: Context<'_>, level: u32, pointer: u32, len: u32| {
        let (text, guest) = bytes(&mut caller, pointer, len as usize)?;
        if (1..=guest.setup.log_level.into()).contains(&level) {
            guest.host.log(level, text)?;
        }
        Ok(())
    })?;
    linker.func_wrap(MODULE, "http_request", |caller: Context<'_>, pointer, len| {
        call(caller, Call::Http { overlaps: false }, pointer, len)
    })?;
    linker.func_wrap(MODULE, "team_info", |caller: Context<'_>, which: u32| {
        let seat = caller.data().host.seat;
        let facts = [seat.worker_id, seat.num_workers, seat.num_groups];
        facts.get(which as usize).copied().ok_or_else(|| format_err!("`team_info` has no fact {which}"))
    })?;
    linker.func_wrap(MODULE, "team_call", |mut caller: Context<'_>, operation, scope, detail, pointer, len| {
        let step = TeamCall { operation, scope, detail };
        if caller.data().host.seat != Seat::ALONE {
            return call(caller, Call::Team(step), pointer, len);
        }
        // A team of one needs nothing from the host, and so the work is on the job's own clock.
        let (argument, guest) = bytes(&mut caller, pointer, len as usize)?;
        guest.host.meter.check_argument(argument)?;
        Ok(answer(guest, wexec_wire::team::alone(step, argument).map_err(String::into_bytes)))
    })?;
    Ok(())
}
