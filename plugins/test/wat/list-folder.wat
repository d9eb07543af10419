;; Counts the entries of its first folder, 4 KiB at a time as wasi-libc does. A negative result is an errno.
(module
  (import "wasi_snapshot_preview1" "fd_readdir" (func $list (param i32 i32 i32 i64 i32) (result i32)))
  (memory (export "memory") 1)
  (func (export "count") (result i32) (local $n i32) (local $at i32) (local $next i32) (local $errno i32) (local $cookie i64)
    (loop $page
      (local.set $errno (call $list (i32.const 3) (i32.const 64) (i32.const 4096) (local.get $cookie) (i32.const 0)))
      (if (local.get $errno) (then (return (i32.sub (i32.const 0) (local.get $errno)))))
      (local.set $at (i32.const 0))
      (block $done (loop $entry
        (br_if $done (i32.gt_u (i32.add (local.get $at) (i32.const 24)) (i32.load (i32.const 0))))
        (local.set $next (i32.add (i32.add (local.get $at) (i32.const 24)) (i32.load offset=80 (local.get $at))))
        (br_if $done (i32.gt_u (local.get $next) (i32.load (i32.const 0))))
        (local.set $cookie (i64.load offset=64 (local.get $at)))
        (local.set $n (i32.add (local.get $n) (i32.const 1)))
        (local.set $at (local.get $next))
        (br $entry)))
      (br_if $page (i32.eq (i32.load (i32.const 0)) (i32.const 4096))))
    (local.get $n)))
