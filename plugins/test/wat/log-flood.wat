;; A plugin that logs 64 KiB records without end.
(module
  (import "wexec" "write_log" (func $log (param i32 i32 i32)))
  (memory (export "memory") 2)
  (func (export "wexec_abi_1"))
  (func (export "wexec_fn_nop") (param i32 i32))
  (func (export "wexec_fn_flood") (param i32 i32) (memory.fill (i32.const 0) (i32.const 120) (i32.const 65536))
    (loop (call $log (i32.const 1) (i32.const 0) (i32.const 65536)) (br 0))))
