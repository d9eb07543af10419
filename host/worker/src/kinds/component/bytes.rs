//! Calls of the usual functions that take or return a `list<u8>`. As a `Val`, each byte of one would take 48, and wasmtime
//! only avoids that for a signature that is known here when this is compiled.

use super::{from_json, to_json};
use crate::kinds::Guest;
use crate::kinds::{Called, Calling, Returned};
use wasmtime::Store;
use wasmtime::component::types::ComponentFunc;
use wasmtime::component::{Func, InstancePre, Lift, Lower};
use wexec_wire::message::{Failure, ResultKind};
use wexec_wire::text::clip;

/// The way to call a function of one signature.
#[derive(Clone, Copy)]
pub(super) struct Direct(for<'a> fn(&'a mut Store<Guest>, Func, &'a [u8]) -> Calling<'a>);

impl Direct {
    pub(super) fn find(ty: &ComponentFunc, pre: &InstancePre<Guest>) -> Option<Self> {
        macro_rules! first_that_fits {
            ($($parameter:ty => $result:ty,)*) => {$(
                if ty.typecheck::<($parameter,), ($result,)>(&pre.instance_type()).is_ok() {
                    return Some(Self(call::<$parameter, $result>));
                }
            )*};
        }
        first_that_fits! {
            Vec<u8> => Vec<u8>,
            Vec<u8> => Result<Vec<u8>, String>,
            Vec<u8> => String,
            Vec<u8> => Result<String, String>,
            Vec<u8> => u32,
            Vec<u8> => u64,
            String => Vec<u8>,
            String => Result<Vec<u8>, String>,
            u32 => Vec<u8>,
        }
        None
    }

    pub(super) async fn call(self, store: &mut Store<Guest>, function: Func, input: &[u8]) -> Called {
        self.0(store, function, input).await
    }
}

fn call<'a, P: Argument, R: Answer>(store: &'a mut Store<Guest>, function: Func, input: &'a [u8]) -> Calling<'a> {
    Box::pin(async move {
        let argument = match P::read(input) {
            Ok(argument) => argument,
            Err(failure) => return Ok(Err(failure)),
        };
        let (answer,) = function.typed::<(P,), (R,)>(&*store)?.call_async(&mut *store, (argument,)).await?;
        Ok(answer.write(store.data().host.meter.output_left()))
    })
}

trait Argument: Lower + Send + Sync + Sized + 'static {
    fn read(input: &[u8]) -> Result<Self, Failure>;
}

trait Answer: Lift + Send + Sync + 'static {
    fn write(self, limit: u64) -> Result<Returned, Failure>;
}

impl Argument for Vec<u8> {
    fn read(input: &[u8]) -> Result<Self, Failure> {
        Ok(input.to_vec())
    }
}

impl Answer for Vec<u8> {
    fn write(self, _: u64) -> Result<Returned, Failure> {
        Ok(Returned::Owned(ResultKind::Bytes, self.into()))
    }
}

impl<T: Answer> Answer for Result<T, String> {
    fn write(self, limit: u64) -> Result<Returned, Failure> {
        self.map_err(|text| Failure::Error(clip(text.as_bytes())))?.write(limit)
    }
}

macro_rules! as_json {
    ($($type:ty)*) => {$(
        impl Argument for $type {
            fn read(input: &[u8]) -> Result<Self, Failure> {
                serde_json::from_slice(input).map_err(|error| from_json::misfit("", &error))
            }
        }

        impl Answer for $type {
            fn write(self, limit: u64) -> Result<Returned, Failure> {
                to_json::write(&self, limit).map(|json| Returned::Owned(ResultKind::Value, json.into()))
            }
        }
    )*};
}

as_json!(String u32 u64);
