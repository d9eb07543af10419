//! For front ends in other languages, which have no types to go by and cannot decide when a handle is dropped.

pub use wexec_core::internals::{
    Feed, SavedKind, WeakPool, add_host_fn, allow_state, argument_shape, as_instance, cancel_all, cancel_rest,
    cancel_team, count_failure, host_exception, into_plugin, prepare_functions, saved_kind, stdin_file, wait_for_next,
};
pub use wexec_sys::Doorbell;
pub use wexec_sys::process::{Origin, is_main_thread};
pub use wexec_wire::info::{find_function, spellings};
pub use wexec_wire::lock;
pub use wexec_wire::message::ArgumentShape;
