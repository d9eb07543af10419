;; The twenty functions of `extism:host/env` that manage a memory of their own. They become part of each Extism plugin.
;; Saved states have that memory, so its layout cannot change.
;;
;; A handle is the address of a block's data, and 0 is null. As in Extism, a load from outside the heap gives 0 and a store
;; there does nothing. The plugin can overwrite the headers of blocks, which harms only itself.
;;
;;    0  i32  how many bytes of the heap are in blocks
;;    8  i64  the input's address, and at 16 its length
;;   24  i64  the output's address, and at 32 its length
;;   40  i64  the handle of the error
;;   48  i32  the header of the lowest block that may be free, negated; 0 if none is
;;   52  i32  a size that no free block exceeds
;;   65       the heap
;;
;; A block has a header of 12 bytes: its handle inverted if it is in use or else 0, its size, and its length.
;;
;; Kits free a block twice, or read it after they have freed it, and rely on its not having been reused by then. So each
;; handle is the very one that Extism would give: blocks follow each other, and the first free one that fits is reused only
;; when the memory would otherwise have to grow.
(module
  (memory (export "memory") 1)

  ;; Whether `len` bytes at `at` are in the heap.
  (func $is_in_heap (param $at i64) (param $len i64) (result i32)
    (local $size i64)
    (local.set $size (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)))
    (i32.and
      (i32.and (i64.ge_u (local.get $at) (i64.const 65)) (i64.le_u (local.get $at) (local.get $size)))
      (i64.le_u (local.get $len) (i64.sub (local.get $size) (local.get $at)))))

  ;; Returns the address of the header, or 0 if this is not the handle of a block in use.
  (func $header (param $handle i64) (result i32)
    (local $header i32)
    (if (i32.eqz (call $is_in_heap (i64.sub (local.get $handle) (i64.const 12)) (i64.const 12)))
      (then (return (i32.const 0))))
    (local.set $header (i32.sub (i32.wrap_i64 (local.get $handle)) (i32.const 12)))
    (select (local.get $header) (i32.const 0)
      (i32.eq (i32.load (local.get $header)) (i32.xor (i32.wrap_i64 (local.get $handle)) (i32.const -1)))))

  ;; Traps if the memory is refused, so that the job ends at its limit.
  (func $grow (param $bytes i64)
    (if (i32.lt_s
          (memory.grow (i32.wrap_i64 (i64.shr_u (i64.add (local.get $bytes) (i64.const 0xffff)) (i64.const 16))))
          (i32.const 0))
      (then unreachable)))

  ;; Returns the header of the first free block that has room for `len` bytes, or 0. If that has 128 bytes to spare, its end
  ;; becomes a block of its own. The words at 48 and 52 keep most searches short.
  (func $find_free (param $len i32) (result i32)
    (local $header i32) (local $end i32) (local $size i32) (local $largest i32)
    (if (i32.gt_u (local.get $len) (i32.load (i32.const 52))) (then (return (i32.const 0))))
    (local.set $header (i32.sub (i32.const 0) (i32.load (i32.const 48))))
    (local.set $end (i32.add (i32.load (i32.const 0)) (i32.const 65)))
    (i32.store (i32.const 48) (i32.const 0))
    (loop $next
      (if (i32.lt_u (i32.sub (local.get $header) (i32.const 1)) (i32.sub (local.get $end) (i32.const 1)))
        (then
          (local.set $size (i32.load offset=4 (local.get $header)))
          (if (i32.eqz (i32.load (local.get $header)))
            (then
              (call $note_free (local.get $header))
              (if (i32.ge_u (local.get $size) (local.get $len))
                (then
                  (if (i32.lt_u (i32.sub (local.get $size) (local.get $len)) (i32.const 128))
                    (then (return (local.get $header))))
                  (local.set $size (i32.sub (local.get $size) (local.get $len)))
                  (i32.store offset=4 (local.get $header) (i32.sub (local.get $size) (i32.const 12)))
                  (i32.store offset=4 (local.tee $header (i32.add (local.get $header) (local.get $size))) (local.get $len))
                  (return (local.get $header))))
              (if (i32.gt_u (local.get $size) (local.get $largest)) (then (local.set $largest (local.get $size))))))
          (local.set $header (i32.add (i32.add (local.get $header) (i32.const 12)) (local.get $size)))
          (br $next))))
    (i32.store (i32.const 52) (local.get $largest))
    (i32.const 0))

  (func $note_free (param $header i32)
    (if (i32.gt_u (i32.sub (i32.const 0) (local.get $header)) (i32.load (i32.const 48)))
      (then (i32.store (i32.const 48) (i32.sub (i32.const 0) (local.get $header))))))

  (func $alloc (export "alloc") (param $len i64) (result i64)
    (local $used i64) (local $wanted i64) (local $left i64) (local $header i32)
    (if (i64.eqz (local.get $len)) (then (return (i64.const 0))))
    (if (i64.gt_u (local.get $len) (i64.const 0xffff0000)) (then (call $grow (i64.const 0x100000000))))
    (local.set $used (i64.load32_u (i32.const 0)))
    (local.set $wanted (i64.add (local.get $len) (i64.const 12)))
    ;; Extism leaves 64 bytes unused.
    (local.set $left (i64.sub (i64.sub (call $memory_bytes) (i64.const 64)) (local.get $used)))
    (if (i64.ge_s (local.get $wanted) (local.get $left))
      (then
        (if (i64.le_u (local.get $wanted) (local.get $used))
          (then (local.set $header (call $find_free (i32.wrap_i64 (local.get $len))))))
        (if (i32.eqz (local.get $header)) (then (call $grow (i64.sub (local.get $wanted) (local.get $left)))))))
    (if (i32.eqz (local.get $header))
      (then
        (local.set $header (i32.add (i32.wrap_i64 (local.get $used)) (i32.const 65)))
        (i64.store32 offset=4 (local.get $header) (local.get $len))
        (i64.store32 (i32.const 0) (i64.add (local.get $used) (local.get $wanted)))))
    (i32.store (local.get $header) (i32.xor (i32.add (local.get $header) (i32.const 12)) (i32.const -1)))
    (i64.store32 offset=8 (local.get $header) (local.get $len))
    (i64.extend_i32_u (i32.add (local.get $header) (i32.const 12))))

  (func $free (export "free") (param $handle i64)
    (local $header i32)
    (if (i32.eqz (local.tee $header (call $header (local.get $handle)))) (then (return)))
    (if (i64.eq (local.get $handle) (i64.load (i32.const 8))) (then (i64.store (i32.const 16) (i64.const 0))))
    (i32.store (local.get $header) (i32.const 0))
    (call $note_free (local.get $header))
    (if (i32.gt_u (i32.load offset=4 (local.get $header)) (i32.load (i32.const 52)))
      (then (i32.store (i32.const 52) (i32.load offset=4 (local.get $header))))))

  (func $length (export "length") (export "length_unsafe") (param $handle i64) (result i64)
    (local $header i32)
    (if (result i64) (local.tee $header (call $header (local.get $handle)))
      (then (i64.load32_u offset=8 (local.get $header)))
      (else (i64.const 0))))

  ;; These four are the loops of every plugin, so each checks its bounds without a call. See also `inline.rs`.
  (func $load_u8 (export "load_u8") (param $at i64) (result i32)
    (if (result i32)
      (i64.lt_u
        (i64.sub (local.get $at) (i64.const 65))
        (i64.sub (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)) (i64.const 65)))
      (then (i32.load8_u (i32.wrap_i64 (local.get $at))))
      (else (i32.const 0))))

  (func $load_u64 (export "load_u64") (param $at i64) (result i64)
    (if (result i64)
      (i64.lt_u
        (i64.sub (local.get $at) (i64.const 65))
        (i64.sub (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)) (i64.const 72)))
      (then (i64.load (i32.wrap_i64 (local.get $at))))
      (else (i64.const 0))))

  (func $store_u8 (export "store_u8") (param $at i64) (param $value i32)
    (if
      (i64.lt_u
        (i64.sub (local.get $at) (i64.const 65))
        (i64.sub (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)) (i64.const 65)))
      (then (i32.store8 (i32.wrap_i64 (local.get $at)) (local.get $value)))))

  (func $store_u64 (export "store_u64") (param $at i64) (param $value i64)
    (if
      (i64.lt_u
        (i64.sub (local.get $at) (i64.const 65))
        (i64.sub (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)) (i64.const 72)))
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
  (func $memory_bytes (export "memory_bytes") (result i64)
    (i64.sub (i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16)) (i64.const 64)))

  (func $reset (export "reset")
    (memory.fill (i32.const 0) (i32.const 0) (i32.add (i32.load (i32.const 0)) (i32.const 65))))

  ;; Only wexec calls this. It starts a call, and returns the address to which the input is to be written.
  (func $begin (export "begin") (param $len i64) (result i64)
    (call $reset)
    (i64.store (i32.const 8) (call $alloc (local.get $len)))
    (i64.store (i32.const 16) (local.get $len))
    (i64.load (i32.const 8))))
