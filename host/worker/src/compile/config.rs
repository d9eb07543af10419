//! How wasmtime is configured.

use std::hash::{Hash, Hasher};
use std::num::NonZeroUsize;
use wasmtime::{Config, Enabled, ModuleVersionStrategy, PoolingAllocationConfig};
use wexec_sys::memory::CAN_MAP_IMAGES;
use wexec_wire::message::{BoundsChecks, Build, CodeSettings, RuntimeSettings};

/// How many frames wasmtime captures. A Rust panic alone takes about ten.
const CAPTURED_FRAMES: Option<NonZeroUsize> = NonZeroUsize::new(32);
/// Room on a fiber for host functions, below the deepest frame of the guest.
const HOST_STACK: usize = 1 << 20;
/// How many plugins in a worker keep their memories mapped between jobs.
const WARM_MEMORIES: u32 = 18;
/// The size of a slot for a table. Unlike those for memories, slots for tables and stacks are writable from the start, so
/// strict overcommit charges for all of them. One job runs at a time, and so there are few.
pub(crate) const TABLE_ELEMENTS: u64 = 1 << 16;
const TABLES: u32 = 16;

/// The version of wasmtime that runs guests, such as `48.0.1`.
pub fn wasmtime_version() -> String {
    struct Recorder(Vec<u8>);
    impl Hasher for Recorder {
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend(bytes.iter().filter(|byte| byte.is_ascii_graphic()));
        }

        fn finish(&self) -> u64 {
            0
        }
    }
    // Hashing is the only way in which wasmtime gives its full version without being set up, which it never is in a host.
    let mut recorder = Recorder(Vec::new());
    ModuleVersionStrategy::WasmtimeVersion.hash(&mut recorder);
    String::from_utf8_lossy(&recorder.0).into_owned()
}

/// Hashes this crate's sources and wasmtime's version.
pub(crate) fn build() -> Build {
    Build(blake3::hash(format!("{} {}", env!("WEXEC_SOURCE_HASH"), wasmtime_version()).as_bytes()).into())
}

/// What the compiler and the workers must agree on.
pub(crate) fn common(settings: CodeSettings) -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).consume_fuel(settings.fuel);
    config.wasm_gc(true).wasm_function_references(true).wasm_exceptions(true).wasm_wide_arithmetic(true);
    config.concurrency_support(false);
    config.cranelift_nan_canonicalization(settings.is_repeatable).relaxed_simd_deterministic(settings.is_repeatable);
    // Backtraces use frame pointers, and registering unwind tables slows loading down.
    config.native_unwind_info(wexec_sys::NEEDS_UNWIND_TABLES).wasm_backtrace_max_frames(CAPTURED_FRAMES);
    // Traps are then signals wherever there are signals.
    config.macos_use_mach_ports(false);
    // An image that cannot be mapped would be copied with the zeros between its segments.
    config.memory_init_cow(CAN_MAP_IMAGES);

    if settings.bounds == BoundsChecks::Explicit {
        config.memory_reservation(0).memory_guard_size(64 << 10).memory_reservation_for_growth(64 << 20);
        config.gc_heap_reservation(0).gc_heap_guard_size(64 << 10).gc_heap_reservation_for_growth(64 << 20);
    }
    config
}

fn pooling() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    // A GC heap takes the slot of a memory, and so does Extism's kernel.
    pool.total_memories(2 * WARM_MEMORIES).total_gc_heaps(WARM_MEMORIES).max_unused_warm_slots(WARM_MEMORIES);
    pool.total_tables(TABLES).table_elements(TABLE_ELEMENTS as usize).total_stacks(2);
    pool.max_memories_per_module(2).max_tables_per_module(3).max_core_instance_size(16 << 20);
    pool.max_memories_per_component(4).max_tables_per_component(TABLES);
    // Resetting costs only the dirty pages with the scan, but all the resident ones without it.
    let resident = if PoolingAllocationConfig::is_pagemap_scan_available() { 64 << 20 } else { 64 << 10 };
    pool.pagemap_scan(Enabled::Auto).linear_memory_keep_resident(resident).table_keep_resident(64 << 10);
    pool
}

/// For a worker, which only runs what has been compiled.
pub(crate) fn for_running(settings: RuntimeSettings) -> Config {
    let (mut config, stack) = (common(settings.code), settings.stack as usize);
    config.enable_compiler(false).max_wasm_stack(stack).async_stack_size(stack + HOST_STACK);
    // Without images, a slot keeps nothing for the next instance.
    if settings.is_pooled && CAN_MAP_IMAGES {
        config.allocation_strategy(pooling());
    }
    config
}
