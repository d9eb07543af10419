;; Spins until its CPU clock has advanced by 20 ms.
(module
  (import "wasi_snapshot_preview1" "clock_time_get" (func $time (param i32 i64 i32) (result i32)))
  (memory (export "memory") 1)
  (func $now (result i64) (drop (call $time (i32.const 2) (i64.const 1) (i32.const 8))) (i64.load (i32.const 8)))
  (func (export "_start") (local $end i64)
    (local.set $end (i64.add (call $now) (i64.const 20_000_000)))
    (loop $wait (br_if $wait (i64.lt_u (call $now) (local.get $end))))))
