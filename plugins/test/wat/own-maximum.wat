;; Grows its memory to its own maximum of 256 KiB, and then aborts.
(module
  (memory (export "memory") 1 4)
  (func (export "_start")
    (loop $more (br_if $more (i32.ge_s (memory.grow (i32.const 1)) (i32.const 0))))
    unreachable))
