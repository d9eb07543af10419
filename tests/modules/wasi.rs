//! WASI behaves as programs expect it to.

use crate::fixture::*;
use std::fs;

#[test]
fn the_folder_at_the_root_comes_first_and_the_others_keep_their_order() {
    let folder = folder();
    for name in ["work", "lib"] {
        fs::create_dir(folder.path().join(name)).unwrap();
    }
    for (flags, first) in [
        ("--dir work::/ --scratch /tmp", "/"),
        ("--dir-rw work::/ --dir lib::/lib", "/"),
        ("--dir lib::/lib --dir work::.", "."),
        ("--dir lib::/lib --scratch /", "/"),
        ("--dir work::/z --dir lib::/a", "/z"),
    ] {
        let run = wexec(&["run", &wat("first-folder")]).args(flags.split(' ')).current_dir(&folder).finish();
        assert_eq!(run.exits(0).stdout, first, "{flags}");
    }
}

#[test]
fn both_cpu_clocks_count_the_time_that_the_job_has_used() {
    let (pool, module) = (pool(1), fs::read_to_string(wat("cpu-clock")).unwrap());
    for clock in ["(i32.const 2)", "(i32.const 3)"] {
        let outcome = pool.plugin_bytes(module.replace("(i32.const 2)", clock)).load().unwrap().command().run();
        assert_eq!(outcome.status(), Status::Ok);
        assert!(outcome.usage().cpu >= ms(19), "{:?}", outcome.usage());
    }
}

#[test]
fn a_large_folder_is_listed_whole() {
    let folder = folder();
    for index in 0..rounds(20_000) {
        write(&folder, &format!("an-ordinary-file-name-{index:06}.json"), "");
    }
    let lister = pool(1).plugin(wat("list-folder")).dir(folder.path(), "/many").load().unwrap();
    assert_eq!(lister.call::<_, u64>("count", &()).unwrap(), rounds(20_000) + 2);
}

#[test]
#[cfg_attr(no_wasip2, ignore = "needs the wasm32-wasip2 target")]
#[cfg(unix)]
fn a_name_that_is_not_utf8_hides_no_other() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    let (pool, folder) = (pool(1), folder());
    for name in [&b"a"[..], b"caf\xe9", b"b"] {
        fs::write(folder.path().join(OsStr::from_bytes(name)), "").unwrap();
    }
    let load = |module| pool.plugin(module).dir(folder.path(), "/odd").load().unwrap();
    assert_eq!(load(wat("list-folder")).call::<_, i32>("count", &()).unwrap(), 4);
    for tool in [guest("tool"), component("tool")] {
        assert_eq!(load(tool).command().args(["count", "/odd"]).run().stdout(), b"2\n");
    }
}
