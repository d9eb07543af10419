;; A plugin that reduces 64 MiB without end, in a team of any size.
(module
  (import "wexec" "team_call" (func $team_call (param i32 i32 i32 i32 i32) (result i64)))
  (memory (export "memory") 1025)
  (func (export "wexec_abi_1"))
  (func (export "wexec_fn_hog") (param i32 i32)
    (loop (drop (call $team_call (i32.const 5) (i32.const 0) (i32.const 1024) (i32.const 0) (i32.const 67108864))) (br 0))))
