;; The twenty functions of `extism:host/env` that manage a memory of their own. They become part of each Extism plugin.
;;
;; A handle is the address of a block's data, and 0 is null. As in Extism, a load from outside the heap gives 0 and a store
;; there does nothing. The plugin can overwrite the headers of blocks, which harms only itself.
;;
;;    0  i32  how many bytes of the heap are in blocks
;;    8  i64  the input's address, and at 16 its length
;;   24  i64  the output's address, and at 32 its length
;;   40  i64  the handle of the error
;;   64       the first free block of each of 256 size classes
;; 1088       the heap
;;
;; A block has a header of 16 bytes: its handle inverted if it is in use, its class, its length, and the next free block.
(module
  (memory (export "memory") 1)

  ;; Whether `len` bytes at `at` are in the heap.
  (func $is_in_heap (param $at i64) (param $len i64) (result i32)
    (local $size i64)
    (local.set $size (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)))
    (i32.and
      (i32.and (i64.ge_u (local.get $at) (i64.const 1088)) (i64.le_u (local.get $at) (local.get $size)))
      (i64.le_u (local.get $len) (i64.sub (local.get $size) (local.get $at)))))

  ;; Returns the address of the header, or 0 if this is not the handle of a block in use.
  (func $header (param $handle i64) (result i32)
    (local $header i32)
    (if (i32.eqz (call $is_in_heap (i64.sub (local.get $handle) (i64.const 16)) (i64.const 16)))
      (then (return (i32.const 0))))
    (local.set $header (i32.sub (i32.wrap_i64 (local.get $handle)) (i32.const 16)))
    (select (local.get $header) (i32.const 0)
      (i32.eq (i32.load (local.get $header)) (i32.xor (i32.wrap_i64 (local.get $handle)) (i32.const -1)))))

  ;; Traps if the memory is refused, so that the job ends at its limit.
  (func $reserve (param $end i64)
    (local $missing i64)
    (local.set $missing
      (i64.sub (i64.shr_u (i64.add (local.get $end) (i64.const 0xffff)) (i64.const 16)) (i64.extend_i32_u (memory.size))))
    (if (i64.gt_s (local.get $missing) (i64.const 0))
      (then (if (i32.lt_s (memory.grow (i32.wrap_i64 (local.get $missing))) (i32.const 0)) (then unreachable)))))

  ;; Sizes are rounded up to one of eight classes for each power of two, so that finding a free block takes no search.
  (func $alloc (export "alloc") (param $len i64) (result i64)
    (local $last i64) (local $shift i64) (local $list i32) (local $header i32) (local $end i64)
    (if (i64.eqz (local.get $len)) (then (return (i64.const 0))))
    (if (i64.gt_u (local.get $len) (i64.const 0xf0000000)) (then (call $reserve (i64.const 0x100000001))))
    (local.set $last (i64.sub (local.get $len) (i64.const 1)))
    (local.set $shift (i64.sub (i64.const 60) (i64.clz (i64.or (local.get $last) (i64.const 64)))))
    (local.set $last (i64.shr_u (local.get $last) (local.get $shift)))
    (local.set $list
      (i32.shl (i32.wrap_i64 (i64.add (i64.shl (local.get $shift) (i64.const 3)) (local.get $last))) (i32.const 2)))
    (if (local.tee $header (i32.load offset=64 (local.get $list)))
      (then (i32.store offset=64 (local.get $list) (i32.load offset=12 (local.get $header))))
      (else
        (local.set $header (i32.add (i32.load (i32.const 0)) (i32.const 1088)))
        (local.set $end
          (i64.add
            (i64.add (i64.extend_i32_u (local.get $header)) (i64.const 16))
            (i64.shl (i64.add (local.get $last) (i64.const 1)) (local.get $shift))))
        ;; With a byte to spare, so that the address of the next header fits in 32 bits.
        (call $reserve (i64.add (local.get $end) (i64.const 1)))
        (i32.store (i32.const 0) (i32.sub (i32.wrap_i64 (local.get $end)) (i32.const 1088)))))
    (i32.store (local.get $header) (i32.xor (i32.add (local.get $header) (i32.const 16)) (i32.const -1)))
    (i32.store offset=4 (local.get $header) (local.get $list))
    (i64.store32 offset=8 (local.get $header) (local.get $len))
    (i64.extend_i32_u (i32.add (local.get $header) (i32.const 16))))

  (func $free (export "free") (param $handle i64)
    (local $header i32) (local $list i32)
    (if (i32.eqz (local.tee $header (call $header (local.get $handle)))) (then (return)))
    (if (i64.eq (local.get $handle) (i64.load (i32.const 8))) (then (i64.store (i32.const 16) (i64.const 0))))
    (local.set $list (i32.and (i32.load offset=4 (local.get $header)) (i32.const 1020)))
    (i32.store (local.get $header) (i32.const 0))
    (i32.store offset=12 (local.get $header) (i32.load offset=64 (local.get $list)))
    (i32.store offset=64 (local.get $list) (local.get $header)))

  (func $length (export "length") (export "length_unsafe") (param $handle i64) (result i64)
    (local $header i32)
    (if (result i64) (local.tee $header (call $header (local.get $handle)))
      (then (i64.load32_u offset=8 (local.get $header)))
      (else (i64.const 0))))

  ;; These four are the loops of every plugin, so each checks its bounds without a call. See also `inline.rs`.
  (func $load_u8 (export "load_u8") (param $at i64) (result i32)
    (if (result i32)
      (i64.lt_u
        (i64.sub (local.get $at) (i64.const 1088))
        (i64.sub (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)) (i64.const 1088)))
      (then (i32.load8_u (i32.wrap_i64 (local.get $at))))
      (else (i32.const 0))))

  (func $load_u64 (export "load_u64") (param $at i64) (result i64)
    (if (result i64)
      (i64.lt_u
        (i64.sub (local.get $at) (i64.const 1088))
        (i64.sub (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)) (i64.const 1095)))
      (then (i64.load (i32.wrap_i64 (local.get $at))))
      (else (i64.const 0))))

  (func $store_u8 (export "store_u8") (param $at i64) (param $value i32)
    (if
      (i64.lt_u
        (i64.sub (local.get $at) (i64.const 1088))
        (i64.sub (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)) (i64.const 1088)))
      (then (i32.store8 (i32.wrap_i64 (local.get $at)) (local.get $value)))))

  (func $store_u64 (export "store_u64") (param $at i64) (param $value i64)
    (if
      (i64.lt_u
        (i64.sub (local.get $at) (i64.const 1088))
        (i64.sub (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)) (i64.const 1095)))
      (then (i64.store (i32.wrap_i64 (local.get $at)) (local.get $value)))))

  (func $input_load_u8 (export "input_load_u8") (param $offset i64) (result i32)
    (if (result i32) (i64.lt_u (local.get $offset) (i64.load (i32.const 16)))
      (then (i32.load8_u (i32.add (i32.load (i32.const 8)) (i32.wrap_i64 (local.get $offset)))))
      (else (i32.const 0))))

  (func $input_load_u64 (export "input_load_u64") (param $offset i64) (result i64)
    (if (result i64)
      (i64.lt_u (i64.or (local.get $offset) (i64.add (local.get $offset) (i64.const 7))) (i64.const 0x100000000))
      (then
        (if (result i64) (i64.lt_u (i64.add (local.get $offset) (i64.const 7)) (i64.load (i32.const 16)))
          (then (i64.load (i32.add (i32.load (i32.const 8)) (i32.wrap_i64 (local.get $offset)))))
          (else (i64.const 0))))
      (else (i64.const 0))))

  (func $input_set (export "input_set") (param $at i64) (param $len i64)
    (if (call $is_in_heap (local.get $at) (local.get $len))
      (then (i64.store (i32.const 8) (local.get $at)) (i64.store (i32.const 16) (local.get $len)))))

  (func $output_set (export "output_set") (param $at i64) (param $len i64)
    (if (call $is_in_heap (local.get $at) (local.get $len))
      (then (i64.store (i32.const 24) (local.get $at)) (i64.store (i32.const 32) (local.get $len)))))

  (func $error_set (export "error_set") (param $handle i64)
    (if (i32.or (i64.eqz (local.get $handle)) (call $is_in_heap (local.get $handle) (i64.const 1)))
      (then (i64.store (i32.const 40) (local.get $handle)))))

  (func $input_offset (export "input_offset") (result i64) (i64.load (i32.const 8)))
  (func $input_length (export "input_length") (result i64) (i64.load (i32.const 16)))
  (func $output_offset (export "output_offset") (result i64) (i64.load (i32.const 24)))
  (func $output_length (export "output_length") (result i64) (i64.load (i32.const 32)))
  (func $error_get (export "error_get") (result i64) (i64.load (i32.const 40)))
  (func $memory_bytes (export "memory_bytes") (result i64) (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)))

  (func $reset (export "reset")
    (memory.fill (i32.const 0) (i32.const 0) (i32.add (i32.load (i32.const 0)) (i32.const 1088))))

  ;; Only wexec calls this. It starts a call, and returns the address to which the input is to be written.
  (func $begin (export "begin") (param $len i64) (result i64)
    (call $reset)
    (i64.store (i32.const 8) (call $alloc (local.get $len)))
    (i64.store (i32.const 16) (local.get $len))
    (i64.load (i32.const 8))))
