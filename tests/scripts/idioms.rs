//! Programs as people write them give the same stdout and exit code here as in native CPython.

use super::cases::{compare, in_wexec, natively};
use crate::fixture::*;
use std::process::Command;

#[test]
#[cfg_attr(no_cpython, ignore = "needs CPython 3.14")]
fn idioms_do_what_they_do_in_cpython() {
    build_engine(Language::Python);
    let pool = pool(1);
    let count = compare("idioms", "main.py", |case| {
        let (inputs, working, mut cpython) = (folder(), folder(), Command::new(env!("WEXEC_TEST_CPYTHON")));
        cpython.args(["-I", "-B", "-X", "utf8", &write(&inputs, case.name, case.source)]).current_dir(&working);
        [natively(&mut cpython), in_wexec(pool.script(Language::Python, case.source).scratch("/"))]
    });
    assert!(count >= 40);
}
