;; A plugin that lies about its results.
(module
  (import "wexec" "read_input" (func $read_input (param i32)))
  (import "wexec" "set_result" (func $set_result (param i32 i32 i32)))
  (memory (export "memory") 1)
  (@custom "wexec" "{\"name\":\"as_json\",\"input\":\"bytes\"}\n")
  (func (export "wexec_abi_1"))
  ;; Claims that its input, whatever that is, is a JSON value.
  (func (export "wexec_fn_as_json") (param $len i32) (param i32)
    (call $read_input (i32.const 0))
    (call $set_result (i32.const 0) (i32.const 0) (local.get $len)))
  (func (export "wexec_fn_two_records") (param i32 i32) (call $set_result (i32.const 0) (i32.const 4096) (i32.const 28)))
  (func (export "wexec_fn_line_breaks") (param i32 i32) (call $set_result (i32.const 0) (i32.const 8192) (i32.const 8)))
  (data (i32.const 4096) "1}\n{\"index\":9,\"status\":\"ok\"}")
  (data (i32.const 8192) "[1,\r\n2]\n")
  (func (export "wexec_fn_wild_pointer") (param i32 i32) (call $set_result (i32.const 1) (i32.const -16) (i32.const 8)))
  (func (export "wexec_fn_wild_length") (param i32 i32) (call $set_result (i32.const 1) (i32.const 8) (i32.const -1)))
  (func (export "wexec_fn_wild_input") (param i32 i32) (call $read_input (i32.const 65535))))
