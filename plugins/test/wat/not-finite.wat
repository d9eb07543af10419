;; Divides two floats.
(module (func (export "ratio") (param f64 f64) (result f64) (f64.div (local.get 0) (local.get 1))))
