//! Python's threads take turns, and what they or a stand-in module cannot do raises an error that says so.

use crate::fixture::*;

fn python(source: &str) -> Plugin {
    build_engine(Language::Python);
    pool(1).script(Language::Python, source).limits(Limits::default().timeout(4 * PATIENCE)).load().unwrap()
}

#[test]
fn what_cannot_work_names_the_difference() {
    let overlapping = "import threading
asked, answered = threading.Event(), threading.Event()
threading.Thread(target=lambda: [it() for it in (asked.set, answered.wait)]).start()
asked.wait(); answered.set()";
    for (source, message) in [
        ("import queue; queue.Queue().get()", "could never end"),
        (overlapping, "would have to overlap"),
        ("import ctypes; ctypes.c_int(1)", "`ctypes` is not supported"),
        ("import sys; 'a b'.split(' ', sys.maxsize)", "a 32-bit build"),
        (
            "import os, sqlite3, time; os.environ['TZ'] = 'JST-9'; time.tzset()
sqlite3.connect(':memory:').execute('select date(0, ?)', ['localtime']).fetchone()",
            "only while `TZ` is not set",
        ),
        ("import mmap; mmap.mmap(-1, 1)", "`mmap` is not supported"),
        ("import ssl; ssl.create_default_context().wrap_socket(None)", "`ssl` is not supported"),
    ] {
        let outcome = python(source).command().run();
        assert_ne!(outcome.status(), Status::Ok, "{source}");
        assert_mentions(String::from_utf8_lossy(outcome.stderr()), &[message]);
    }
}

#[test]
fn the_threads_of_a_top_level_serve_each_job_afresh() {
    let script = python(
        "from concurrent.futures import ThreadPoolExecutor
pool, seen = ThreadPoolExecutor(1), []
pool.submit(seen.append, 1)
def count(): return len(seen) + pool.submit(lambda: seen.append(1) or len(seen)).result()",
    );
    assert_eq!([(); 2].map(|()| script.call::<_, u32>("count", &()).unwrap()), [3; 2]);
}
