;; The module in `counter.wexec-state`, which was saved after two calls. Neither file may change.
(module
  (memory 1)
  (data (i32.const 8192) "\07")
  (global $calls (mut i64) (i64.const 0))
  (global $half (mut f64) (f64.const 0))
  (func (export "count") (result i64 i32 i32 f64 i32)
    (global.set $calls (i64.add (global.get $calls) (i64.const 1)))
    (global.set $half (f64.add (global.get $half) (f64.const 0.5)))
    (i32.store (i32.const 0) (i32.add (i32.load (i32.const 0)) (i32.const 10)))
    (if (i64.eq (global.get $calls) (i64.const 1)) (then (i32.store (i32.const 8192) (i32.const 0))))
    (drop (memory.grow (i32.const 1)))
    (global.get $calls) (i32.load (i32.const 0)) (i32.load (i32.const 8192)) (global.get $half) (memory.size)))
