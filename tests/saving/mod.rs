//! Saving, restoring and forking, and runs that repeat.

mod format;
mod model;
mod repeating;
mod sessions;

use crate::fixture::*;
use wexec::{PluginBuilder, Session};

fn start(builder: PluginBuilder) -> Session {
    builder.load().unwrap().session().unwrap()
}

/// What a step that has to succeed shows.
#[track_caller]
fn text(session: &Session, code: &str) -> String {
    let step = session.run_code(code);
    assert_eq!(step.outcome().status(), Status::Ok, "{}", step.text());
    step.text()
}
