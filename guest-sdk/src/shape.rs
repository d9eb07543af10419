//! Tells `T` from `Result<T, E>`, and errors with causes from plain messages, by type rather than by spelling.
//!
//! The cases overlap, so one trait cannot cover both. Method lookup can: `(&value).method()` prefers an impl on the
//! value's own type to one on a reference to it.

#![allow(missing_docs, reason = "only macro expansions use these")]

use std::convert::Infallible;
use std::error::Error;
use std::fmt::Display;

pub struct ResultShape;
pub struct ValueShape;
pub struct ErrorShape;
pub struct MessageShape;

pub trait IsResult {
    fn wexec_shape(&self) -> ResultShape {
        ResultShape
    }
}

pub trait IsValue {
    fn wexec_shape(&self) -> ValueShape {
        ValueShape
    }
}

pub trait IsError {
    fn wexec_error_shape(&self) -> ErrorShape {
        ErrorShape
    }
}

pub trait IsMessage {
    fn wexec_error_shape(&self) -> MessageShape {
        MessageShape
    }
}

impl<T, E> IsResult for Result<T, E> {}
impl<T> IsValue for &T {}
impl<E: Into<Box<dyn Error>>> IsError for E {}
impl<E> IsMessage for &E {}

impl ResultShape {
    pub fn lift<T, E>(self, result: Result<T, E>) -> Result<T, E> {
        result
    }
}

impl ValueShape {
    pub fn lift<T>(self, value: T) -> Result<T, Infallible> {
        Ok(value)
    }
}

impl ErrorShape {
    pub fn text(self, error: impl Into<Box<dyn Error>>) -> String {
        let error = error.into();
        let chain = std::iter::successors(Some(&*error), |&error| error.source());
        chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
    }
}

impl MessageShape {
    pub fn text(self, error: impl Display) -> String {
        error.to_string()
    }
}
