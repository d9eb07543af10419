;; `f` recurses as deep as it is told. It then calls an import whose result needs `realloc`, which never stops recursing.
(component
  (import "wasi:random/random@0.2.0" (instance $random (export "get-random-bytes" (func (param "len" u64) (result (list u8))))))
  (core module $heap
    (memory (export "memory") 1)
    (func $realloc (export "realloc") (param i32 i32 i32 i32) (result i32)
      (i32.add (call $realloc (local.get 0) (local.get 1) (local.get 2) (local.get 3)) (i32.const 1))))
  (core instance $heap (instantiate $heap))
  (core func $get
    (canon lower (func $random "get-random-bytes") (memory (core memory $heap "memory")) (realloc (core func $heap "realloc"))))
  (core module $main
    (import "" "get" (func $get (param i64 i32)))
    (func $f (export "f") (param i32) (result i32)
      (if (result i32) (local.get 0)
        (then (i32.add (call $f (i32.sub (local.get 0) (i32.const 1))) (i32.const 1)))
        (else (call $get (i64.const 4) (i32.const 0)) (i32.const 0)))))
  (core instance $main (instantiate $main (with "" (instance (export "get" (func $get))))))
  (func (export "f") (param "depth" u32) (result u32) (canon lift (core func $main "f"))))
