//! One conversation with a compiler process.

use super::{Abandoned, CANCEL_INTERVAL};
use crate::child::{Connection, Launcher, Rationed, START_TIMEOUT};
use crate::error::{LoadError, PoolError};
use crate::events::{Event, Events};
use crate::limits::Limits;
use crate::sys::poll::{self, Interest};
use crate::text::{tame, tame_line};
use crate::wire::frame::{Bounds, FrameError};
use crate::wire::message::{BoundsChecks, CodeSettings, CompileOrder, Compiled, Confinement, Description, Role, Seat};
use bytes::Bytes;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Instant;

const MAX_DESCRIPTION: usize = 32 << 20;

/// Sends what there is to send, and waits a little for the compiler to do its part.
fn exchange(connection: &mut Connection) {
    connection.flush();
    let writing = if connection.outbox.is_empty() { Interest::Close } else { Interest::Write };
    poll::wait(
        [(connection.output.as_fd(), Interest::Read), (connection.input.as_fd(), writing)],
        Some(CANCEL_INTERVAL),
    );
}

fn start(
    launcher: &Launcher,
    order: CompileOrder,
    module: &Bytes,
    abandoned: &Abandoned,
) -> Result<(Connection, Confinement), PoolError> {
    let mut connection =
        launcher.launch(Seat::ALONE, Role::Compiler(order), module, &[]).map_err(PoolError::CannotStart)?;
    let began = Instant::now();
    loop {
        exchange(&mut connection);
        if let Some(confinement) = connection.handshake().map_err(PoolError::CannotStart)? {
            return Ok((connection, confinement));
        }
        abandoned.check()?;
        if began.elapsed() > START_TIMEOUT {
            return Err(PoolError::CannotStart("it did not answer".to_owned()));
        }
    }
}

pub(super) fn probe(launcher: &Launcher, abandoned: &Abandoned) -> Result<Confinement, PoolError> {
    let order = CompileOrder {
        settings: CodeSettings { fuel: false, bounds: BoundsChecks::Explicit },
        memory: None,
        threads: 1,
        max_padding: 0,
        max_artifact: 0,
        host_functions: None,
    };
    Ok(start(launcher, order, &Bytes::new(), abandoned)?.1)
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
    let (mut connection, confinement) = start(launcher, order, wasm, abandoned)?;
    events.send(Event::if_unconfined(confinement));
    let (began, mut answer) = (Instant::now(), None);
    let reason = loop {
        match receive(&mut connection, bounds, &mut answer) {
            Ok(Some((Ok(mut description), code))) => {
                description.info.text_mut().for_each(|text| *text = tame(text));
                description.info.functions.sort_by(|a, b| a.name.cmp(&b.name));
                description.snapshot_obstacle = description.snapshot_obstacle.as_deref().map(tame_line);
                return Ok((description, code));
            }
            Ok(Some((Err(reason), _))) => break tame_line(&reason),
            Ok(None) => {}
            Err(FrameError::Closed) => match (connection.child.reap(), memory) {
                (exit, Some(limit)) if exit.may_be_out_of_memory() => {
                    return Err(LoadError::CompileMemory { module, limit });
                }
                (exit, _) => break format!("the compiler {exit}"),
            },
            Err(error) => break format!("the compiler broke the protocol: {error}"),
        }
        abandoned.check()?;
        if let Some(limit) = limits.compile_timeout.value().filter(|&limit| began.elapsed() > limit) {
            return Err(LoadError::CompileTimeout { module, limit });
        }
        exchange(&mut connection);
    };
    Err(LoadError::Invalid { module, reason })
}

fn receive(
    connection: &mut Connection,
    bounds: Bounds,
    answer: &mut Option<Compiled>,
) -> Result<Option<(Compiled, Vec<u8>)>, FrameError> {
    if answer.is_none() {
        *answer = connection.decoder.message(&mut Rationed::new(&connection.output, None), bounds)?;
        connection.expect_bulk();
    }
    let code =
        if answer.is_some() { connection.decoder.bulk(&mut Rationed::new(&connection.output, None))? } else { None };
    Ok(code.and_then(|code| Some((answer.take()?, code))))
}
