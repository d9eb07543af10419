//! Takes the place of libc's logarithms and powers, which often differ from Node's in the last bit.
//!
//! That shows in such as `Math.floor(Math.log(243) / Math.log(3))`. Node has fdlibm's, and so has the crate `libm`.

use std::f64::consts::LOG10_E;

#[unsafe(no_mangle)]
extern "C" fn exp(x: f64) -> f64 {
    if x == 1.0 { std::f64::consts::E } else { libm::exp(x) }
}

#[unsafe(no_mangle)]
extern "C" fn log(x: f64) -> f64 {
    libm::log(x)
}

#[unsafe(no_mangle)]
extern "C" fn pow(x: f64, y: f64) -> f64 {
    libm::pow(x, y)
}

/// fdlibm's first way, which `libm` has replaced: the logarithm of the power of two, in two parts, and that of the rest.
#[unsafe(no_mangle)]
extern "C" fn log10(x: f64) -> f64 {
    const LOG10_2_HIGH: f64 = f64::from_bits(0x3fd3_4413_509f_6000);
    const LOG10_2_LOW: f64 = f64::from_bits(0x3d59_fef3_11f1_2b36);
    if !x.is_finite() || x <= 0.0 {
        return libm::log10(x);
    }
    let exponent = libm::ilogb(x) + i32::from(x < 1.0);
    let (power, rest) = (f64::from(exponent), libm::scalbn(x, -exponent));
    power * LOG10_2_LOW + LOG10_E * libm::log(rest) + power * LOG10_2_HIGH
}
