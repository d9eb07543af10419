//! Extism, through the C API of its makers' shared library.

use crate::Bench;
use anyhow::{Context, Result, ensure};
use libloading::Library;
use std::ffi::{c_char, c_void};
use std::process::Command;
use std::ptr::null;

const PACKAGE: &str = "extism-sys==1.41.0";

type Handle = *mut c_void;

/// A `CompiledPlugin` with a timeout. It and the library last until the process ends.
pub(crate) struct Extism {
    compiled: Handle,
    instantiate: unsafe extern "C" fn(Handle, *mut *mut c_char) -> Handle,
    call: unsafe extern "C" fn(Handle, *const c_char, *const u8, u64) -> i32,
    output_data: unsafe extern "C" fn(Handle) -> *const u8,
    output_length: unsafe extern "C" fn(Handle) -> u64,
    free: unsafe extern "C" fn(Handle),
}

// SAFETY: a compiled plugin is only read, by making plugins from it, and Extism's own pool does that on many threads.
unsafe impl Sync for Extism {}

impl Extism {
    pub(crate) fn load(bench: &Bench) -> Result<Self> {
        let folder = bench.target.join(PACKAGE);
        let path = folder.join("extism_sys/libextism_sys.so");
        if !path.exists() {
            let mut pip = Command::new("python3");
            pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:", PACKAGE, "--target"])
                .arg(&folder);
            ensure!(pip.status().context("cannot run pip")?.success(), "cannot install {PACKAGE}");
        }
        let manifest =
            serde_json::json!({"wasm": [{"path": bench.guest("bench_peer")}], "timeout_ms": 30_000}).to_string();
        type Compile = unsafe extern "C" fn(*const u8, u64, *const c_void, u64, bool, *mut *mut c_char) -> Handle;
        // SAFETY: the library is Extism's, the signatures are those of its `extism.h`, and it is never unloaded.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path)?));
            let compile = library.get::<Compile>(b"extism_compiled_plugin_new")?;
            let compiled =
                compile(manifest.as_ptr(), manifest.len() as u64, null(), 0, true, &mut std::ptr::null_mut());
            ensure!(!compiled.is_null(), "Extism cannot compile its guest");
            Ok(Self {
                compiled,
                instantiate: *library.get(b"extism_plugin_new_from_compiled")?,
                call: *library.get(b"extism_plugin_call")?,
                output_data: *library.get(b"extism_plugin_output_data")?,
                output_length: *library.get(b"extism_plugin_output_length")?,
                free: *library.get(b"extism_plugin_free")?,
            })
        }
    }

    pub(crate) fn plugin(&self) -> Result<Plugin<'_>> {
        // SAFETY: `compiled` is a live compiled plugin.
        let handle = unsafe { (self.instantiate)(self.compiled, &mut std::ptr::null_mut()) };
        ensure!(!handle.is_null(), "Extism cannot make a plugin");
        Ok(Plugin { extism: self, handle })
    }
}

pub(crate) struct Plugin<'a> {
    extism: &'a Extism,
    handle: Handle,
}

impl Plugin<'_> {
    /// The output is checked where it is, without a copy.
    pub(crate) fn echo(&mut self, input: &[u8]) -> Result<()> {
        let Extism { call, output_data, output_length, .. } = self.extism;
        // SAFETY: the plugin is live and only used by this thread, and its output lasts until its next call.
        let output = unsafe {
            ensure!(
                call(self.handle, c"echo".as_ptr(), input.as_ptr(), input.len() as u64) == 0,
                "Extism's call failed"
            );
            std::slice::from_raw_parts(output_data(self.handle), output_length(self.handle) as usize)
        };
        ensure!(output == input, "Extism's echo is wrong");
        Ok(())
    }
}

impl Drop for Plugin<'_> {
    fn drop(&mut self) {
        // SAFETY: the plugin is live, and is not used again.
        unsafe { (self.extism.free)(self.handle) }
    }
}
