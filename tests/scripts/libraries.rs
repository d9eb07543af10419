//! Compression and time zones in Python, where a comparison with CPython cannot show them.

use crate::fixture::*;

#[test]
fn each_job_has_its_own_time_zone() {
    build_engine(Language::Python);
    let (pool, source) = (pool(1), "import datetime, time; print(datetime.datetime.fromtimestamp(0), time.tzname[0])");
    let script = pool.script(Language::Python, source).load().unwrap();
    for (zone, expected) in [("JST-9", "1970-01-01 09:00:00 JST\n"), ("Europe/Paris", "1970-01-01 01:00:00 CET\n")] {
        assert_eq!(script.command().env("TZ", zone).run().stdout(), expected.as_bytes());
    }
    assert_eq!(script.command().run().stdout(), b"1970-01-01 00:00:00 UTC\n");
}

#[test]
fn codecs_and_zones_are_not_loaded_until_they_are_used() {
    build_engine(Language::Python);
    let source = "import shutil, sys, tarfile, tempfile, time, zipfile
time.strptime('2024', '%Y')
print(sys.modules.keys() & {'_bz2', '_lzma', '_zstd', '_wexec_zones'})";
    let pool = pool(1);
    assert_eq!(pool.script(Language::Python, source).load().unwrap().command().run().stdout(), b"set()\n");
}

#[test]
fn what_the_engine_cannot_do_is_named_in_the_error() {
    build_engine(Language::Python);
    let pool = pool(1);
    for (source, expected) in [
        ("from compression import zstd; zstd.train_dict([b'tea'] * 9, 999)", "wexec cannot train"),
        ("import lzma; lzma.compress(b'', lzma.FORMAT_RAW, filters=[{'id': 3}, {'id': 33}])", "in wexec, FORMAT_RAW"),
        (
            "import lzma; lzma.decompress(lzma.compress(b'tea', filters=[{'id': 3}, {'id': 4}, {'id': 33}]))",
            "more than one delta or BCJ filter",
        ),
        ("import os, time; os.environ['TZ'] = 'AAA1BBB,M13'; time.tzset()", "wexec cannot use TZ"),
    ] {
        let outcome = pool.script(Language::Python, source).load().unwrap().command().run();
        let stderr = String::from_utf8_lossy(outcome.stderr());
        assert!(stderr.contains(expected), "{source}: {stderr}");
    }
}
