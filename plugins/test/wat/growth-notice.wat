;; Imports the notice that Emscripten adds unasked.
(module
  (import "env" "emscripten_notify_memory_growth" (func $grown (param i32)))
  (memory (export "memory") 1)
  (func (export "_start") (drop (memory.grow (i32.const 1))) (call $grown (i32.const 0))))
