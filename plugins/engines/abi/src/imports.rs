//! The names of what an engine imports, beside WASI and the imports of any plugin.

/// Defines a constant for each name, and for wasm declares the function. `#[link]` takes no constant.
macro_rules! imports {
    ($module:literal; $($(#[$doc:meta])* $constant:ident = $safety:ident fn $name:ident $parameters:tt $(-> $result:ty)?;)*) => {
        /// The module that they are imported from.
        pub const MODULE: &str = $module;
        $($(#[$doc])* pub const $constant: &str = stringify!($name);)*

        #[cfg(target_family = "wasm")]
        #[link(wasm_import_module = $module)]
        unsafe extern "C" {
            $(pub(crate) $safety fn $name $parameters $(-> $result)?;)*
        }
    };
}

imports! {
    "wexec_engine";
    /// Answers with a [`Fact`](crate::Fact), or with an empty error if there is none.
    FACT = safe fn fact(which: u32) -> i64;
    /// Returns how much of the native stack is left, counted from the first call of this in the running export.
    STACK_LEFT = safe fn stack_left() -> u64;
    /// Opens a [`Device`](crate::Device). Returns its descriptor, or WASI's `errno` negated.
    OPEN_DEVICE = safe fn open_device(which: u32) -> i32;
    /// Makes `to` name what `fd` names, or the lowest free number if `to` is negative. Returns as `open_device` does.
    DUPLICATE = safe fn duplicate(fd: i32, to: i32) -> i32;
    /// Calls a host function with JSON that has a [`shape`](crate::shape), and answers with its reply.
    CALL_HOST = unsafe fn call_host(name: *const u8, name_len: usize, json: *const u8, len: usize, shape: u32) -> i64;
    /// Starts a call as `call_host` does, and returns its number. It returns -1 if another call has to end first.
    START_CALL = unsafe fn start_call(name: *const u8, name_len: usize, json: *const u8, len: usize, shape: u32) -> i64;
    /// Starts an HTTP request, which is written as for a plugin's `http_request`. It returns as `start_call` does.
    START_REQUEST = unsafe fn start_request(request: *const u8, len: usize) -> i64;
    /// Has the host end a request that was started. Its reply still comes, and soon.
    ABANDON = safe fn abandon(number: u64);
    /// Waits at most `nanos` for the reply to a call that was started, writes its `number`, and answers with the reply. The
    /// number is -1 if none has come.
    NEXT_REPLY = unsafe fn next_reply(nanos: u64, number: *mut i64) -> i64;
    /// Reports the [`Ending`](crate::Ending) of the running export, with a text and a traceback.
    FINISH = unsafe fn finish(ending: u32, text: *const u8, len: usize, trace: *const u8, trace_len: usize);
}
