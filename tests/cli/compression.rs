//! The forms in which tools write zstd.

use crate::fixture::*;
use std::io::Write;

fn map(input: &[&[u8]]) -> Finished {
    map_in(&folder(), "value", "--values -q").feed(input.concat())
}

/// As `zstd --long=WINDOW_LOG` writes it from a pipe.
fn zstd(text: &str, window_log: u32) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(window_log).unwrap();
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn skippable_frames_of_zstd_are_skipped_wherever_they_are() {
    let (one, two) = (zstd("1\n", 20), zstd("2\n", 20));
    for first in [0x50, 0x5f] {
        let skippable = [first, 0x2a, 0x4d, 0x18, 4, 0, 0, 0, b'\n', 0, 0, 0];
        assert_eq!(map(&[&skippable, &one, &skippable, &two, &skippable]).exits(0).stdout, "1\n2\n");
        assert_mentions(map(&[&skippable[..10]]).exits(2).stderr, &["zstd", "cut short"]);
    }
}

#[test]
fn a_zstd_window_may_be_up_to_two_gibibytes() {
    let mut packed = zstd("1\n", 31);
    // The sixth byte has the size of the window, as a power of two from 10 on.
    assert_eq!(packed[5], (31 - 10) << 3);
    assert_eq!(map(&[&zstd("0\n", 28), &packed]).exits(0).stdout, "0\n1\n");
    packed[5] = (32 - 10) << 3;
    assert_mentions(map(&[&packed]).exits(2).stderr, &["window", "2 GiB", "--long"]);
}

#[test]
fn a_skipped_line_cannot_unpack_without_end() {
    let bomb = zstd(&"1".repeat(64 << 20), 20).repeat(1024);
    let finished = map_in(&folder(), "value", "--skip-lines 1 --max-input 1MiB").feed(bomb);
    assert_mentions(finished.exits(2).stderr, &["--max-input", "not read"]);
}
