//! The processor.

/// Names the instructions that this processor has, as far as generated code can depend on them.
pub fn cpu_features() -> Vec<u8> {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    macro_rules! detect {
        ($has:ident: $($feature:tt)*) => { vec![$(u8::from(std::arch::$has!($feature))),*] };
    }
    cfg_select! {
        target_arch = "x86_64" => {
            detect!(is_x86_feature_detected: "cmpxchg16b" "sse3" "ssse3" "sse4.1" "sse4.2" "popcnt" "avx" "avx2" "fma"
                "bmi1" "bmi2" "lzcnt" "avx512f" "avx512dq" "avx512vl" "avx512vbmi" "avx512bitalg" "avx512vnni" "avxvnni")
        }
        target_arch = "aarch64" => { detect!(is_aarch64_feature_detected: "lse" "paca" "fp16" "dotprod" "i8mm") }
        _ => {
            use nix::libc::{AT_HWCAP, AT_HWCAP2, getauxval};
            // SAFETY: `getauxval` has no preconditions.
            [AT_HWCAP, AT_HWCAP2].iter().flat_map(|&key| unsafe { getauxval(key) }.to_le_bytes()).collect()
        }
    }
}
