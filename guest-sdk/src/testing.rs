//! Stands in for the host when a plugin is built natively, as by `cargo test`.
//!
//! What is set here holds for the current thread, which is one test.
//!
//! ```
//! use wexec_guest::{HostError, host_fn, testing};
//!
//! #[host_fn]
//! extern "Rust" {
//!     fn price(item: String) -> Result<u32, HostError>;
//! }
//!
//! testing::set_config("currency", "EUR");
//! testing::set_host_fn("price", |item: String| Ok(item.len() as u32));
//!
//! assert_eq!(wexec_guest::config("currency").as_deref(), Some("EUR"));
//! assert_eq!(price("tea".into()), Ok(3));
//! ```

use crate::host::{HostError, HostImport};
use crate::http::{self, Request, Response};
use crate::value::{Codec, Input, Output};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

type StandIn = Rc<dyn Fn(Vec<u8>) -> Result<Vec<u8>, String>>;
type Server = Rc<dyn Fn(Request) -> Result<Response, http::Error>>;

thread_local! {
    static SERVER: RefCell<Option<Server>> = RefCell::default();
    static CONFIG: RefCell<HashMap<String, String>> = RefCell::default();
    static HOST_FNS: RefCell<HashMap<String, StandIn>> = RefCell::default();
}

/// Makes [`config`](crate::config) return `value` for `key`.
pub fn set_config(key: impl Into<String>, value: impl Into<String>) {
    CONFIG.with_borrow_mut(|config| config.insert(key.into(), value.into()));
}

/// Makes calls of the host function `name` run `function`. Several arguments arrive as a tuple, and none as `()`.
///
/// Values are encoded and decoded on the way, as they are for a real host.
pub fn set_host_fn<A: Input, R: Output>(name: &str, function: impl Fn(A) -> Result<R, HostError> + 'static) {
    let stand_in: StandIn = Rc::new(move |argument| {
        function(A::decode(argument, Codec::Json)?).map_err(|error| error.to_string())?.encode(Codec::Json)
    });
    HOST_FNS.with_borrow_mut(|functions| functions.insert(name.to_owned(), stand_in));
}

/// Makes `server` answer each [`http`] request. Nothing goes to the network.
pub fn set_http(server: impl Fn(Request) -> Result<Response, http::Error> + 'static) {
    SERVER.set(Some(Rc::new(server)));
}

pub(crate) fn http_request(request: Request) -> Result<Response, http::Error> {
    let why = "HTTP has no stand-in; give it one with `wexec_guest::testing::set_http`";
    SERVER.with_borrow(Clone::clone).ok_or_else(|| http::Error::new(http::ErrorKind::Denied, why))?(request)
}

pub(crate) fn config(key: &str) -> Option<String> {
    CONFIG.with_borrow(|config| config.get(key).cloned())
}

pub(crate) fn call_host(HostImport { name }: HostImport, argument: Vec<u8>) -> Result<Vec<u8>, String> {
    match HOST_FNS.with_borrow(|functions| functions.get(name).cloned()) {
        Some(stand_in) => stand_in(argument),
        None => Err(format!("`{name}` has no stand-in; give it one with `wexec_guest::testing::set_host_fn`")),
    }
}
