;; Two bytes of data that lie 500 MB apart.
(module (memory 8000) (data (i32.const 0) "a") (data (i32.const 500000000) "b") (func (export "f")))
