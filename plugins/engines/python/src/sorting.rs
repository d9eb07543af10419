//! Sorts numpy's arrays of numbers. `science/patches/numpy` has it call these.
//!
//! numpy's own sort is only fast with the SIMD of x86 or ARM. That of Rust's library has no branch on the data.

macro_rules! sort {
    ($name:ident, $type:ty, $sort:expr) => {
        /// # Safety
        ///
        /// `start` must be the aligned address of `len` numbers, which nothing else uses meanwhile.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(start: *mut $type, len: usize) {
            // SAFETY: as the caller promises.
            $sort(unsafe { std::slice::from_raw_parts_mut(start, len) });
        }
    };
}

/// Sorts floats, which it is given as their bits. A NaN goes to the end, whatever its sign.
macro_rules! sort_floats {
    ($name:ident, $float:ty, $bits:ty) => {
        sort!($name, $bits, |all: &mut [$bits]| {
            let mut len = 0;
            for index in 0..all.len() {
                if !<$float>::from_bits(all[index].cast_unsigned()).is_nan() {
                    all.swap(len, index);
                    len += 1;
                }
            }
            // With all but the sign of a negative one inverted, they are in the order of integers.
            let invert = |bits: &mut $bits| *bits ^= (*bits >> (<$bits>::BITS - 1)) & <$bits>::MAX;
            all[..len].iter_mut().for_each(invert);
            all[..len].sort_unstable();
            all[..len].iter_mut().for_each(invert);
        });
    };
}

sort!(wexec_sort_int32, i32, <[i32]>::sort_unstable);
sort!(wexec_sort_int64, i64, <[i64]>::sort_unstable);
sort_floats!(wexec_sort_float, f32, i32);
sort_floats!(wexec_sort_double, f64, i64);
