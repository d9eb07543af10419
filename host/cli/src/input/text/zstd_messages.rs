//! What has to be read from the text of the zstd crate's errors, because it gives nothing else.

use std::io;

/// Whether the window of a frame is larger than is allowed, or than could be allocated.
pub(super) fn is_out_of_memory(error: &io::Error) -> bool {
    error.to_string().contains("memory")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_that_is_too_large_is_told_from_damage() {
        // The start of a frame with a window of 4 GiB.
        let huge: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd, 0x00, 0xb0, 0x00, 0x00, 0x00];
        assert!(is_out_of_memory(&zstd::decode_all(huge).unwrap_err()));
        assert!(!is_out_of_memory(&zstd::decode_all(&b"this is not zstd"[..]).unwrap_err()));
    }
}
