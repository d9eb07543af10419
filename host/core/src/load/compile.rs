//! One conversation with a compiler process.

use super::loader::{Abandoned, CANCEL_INTERVAL};
use crate::spec::{Limits, LoadError, PoolError};
use crate::supervisor::{Connection, Event, Events, Launcher, Rationed, START_TIMEOUT};
use bytes::Bytes;
use std::sync::Arc;
use wexec_wire::frame::{Bounds, FrameError};
use wexec_wire::message::{Build, CompileOrder, Compiled, Confinement, Description, MAX_TEXT, Role};
use wexec_wire::text::escape_line;

const MAX_DESCRIPTION: usize = 32 << 20;

/// Sends what there is to send, and waits a little for the compiler to do its part.
fn exchange(connection: &mut Connection) {
    connection.flush();
    let (readable, writable) = (connection.end.output.readable(), connection.end.input.writable());
    if connection.outbox.is_empty() {
        wexec_sys::wait([readable], Some(CANCEL_INTERVAL));
    } else {
        wexec_sys::wait([readable, writable], Some(CANCEL_INTERVAL));
    }
}

/// Repeats `attempt` until a child that is starting has answered it.
fn await_answer<T>(
    launcher: &Launcher,
    connection: &mut Connection,
    abandoned: &Abandoned,
    attempt: impl Fn(&mut Connection) -> Result<Option<T>, String>,
) -> Result<T, PoolError> {
    let began = launcher.suspension.now();
    loop {
        if let Some(answer) = attempt(connection).map_err(PoolError::CannotStart)? {
            return Ok(answer);
        }
        abandoned.check()?;
        if launcher.suspension.now() - began > START_TIMEOUT {
            return Err(PoolError::CannotStart("it did not answer".to_owned()));
        }
        exchange(connection);
    }
}

fn start(
    launcher: &Launcher,
    role: Role,
    bulk: &Bytes,
    abandoned: &Abandoned,
) -> Result<(Connection, Confinement), PoolError> {
    let mut connection = launcher.launch(role, bulk).map_err(PoolError::CannotStart)?;
    let confinement = await_answer(launcher, &mut connection, abandoned, Connection::handshake)?;
    Ok((connection, confinement))
}

/// Asks the worker program how it is confined, and what build it is.
pub(super) fn probe(launcher: &Launcher, abandoned: &Abandoned) -> Result<(Confinement, Build), PoolError> {
    let (mut connection, confinement) = start(launcher, Role::Probe, &Bytes::new(), abandoned)?;
    let build = await_answer(launcher, &mut connection, abandoned, |Connection { decoder, end, .. }| {
        let answer = decoder.message(&mut Rationed::new(&mut end.output, None), Bounds { message: MAX_TEXT, bulk: 0 });
        answer.map_err(|error| format!("it did not name its build: {error}"))
    })?;
    Ok((confinement, build))
}

pub(super) fn compile(
    launcher: &Launcher,
    name: &str,
    wasm: &Bytes,
    order: CompileOrder,
    limits: &Limits,
    events: &Arc<Events>,
    abandoned: &Abandoned,
) -> Result<(Description, Vec<u8>), LoadError> {
    let (module, memory) = (name.to_owned(), order.memory);
    let bounds = Bounds { message: MAX_DESCRIPTION, bulk: order.max_artifact };
    let (mut connection, confinement) = start(launcher, Role::Compiler(order), wasm, abandoned)?;
    events.send(Event::if_unconfined(confinement));
    let (began, mut answer) = (launcher.suspension.now(), None);
    loop {
        match receive(&mut connection, bounds, &mut answer) {
            Ok(Some((Ok(mut description), code))) => {
                description.sanitize();
                return Ok((description, code));
            }
            Ok(Some((Err(reason), _))) => return Err(LoadError::Invalid { module, reason: escape_line(&reason) }),
            Ok(None) => {}
            Err(FrameError::Closed) => match (connection.end.child.reap(), memory) {
                (exit, Some(limit)) if exit.may_be_out_of_memory() => {
                    return Err(LoadError::CompileMemory { module, limit });
                }
                (exit, _) => return Err(LoadError::compiler_failed(module, exit)),
            },
            Err(error) => return Err(LoadError::compiler_failed(module, format_args!("broke the protocol: {error}"))),
        }
        abandoned.check()?;
        // Not every system can make its allocations fail.
        if let Some(limit) = memory.filter(|&limit| connection.end.child.footprint().is_some_and(|used| used > limit)) {
            return Err(LoadError::CompileMemory { module, limit });
        }
        if let Some(limit) = limits.compile_timeout.value().filter(|&limit| launcher.suspension.now() - began > limit) {
            return Err(LoadError::CompileTimeout { module, limit });
        }
        exchange(&mut connection);
    }
}

fn receive(
    connection: &mut Connection,
    bounds: Bounds,
    answer: &mut Option<Compiled>,
) -> Result<Option<(Compiled, Vec<u8>)>, FrameError> {
    if answer.is_none() {
        *answer = connection.decoder.message(&mut Rationed::new(&mut connection.end.output, None), bounds)?;
        connection.expect_bulk();
    }
    let code = if answer.is_some() {
        connection.decoder.bulk(&mut Rationed::new(&mut connection.end.output, None))?
    } else {
        None
    };
    Ok(code.and_then(|code| Some((answer.take()?, code))))
}
