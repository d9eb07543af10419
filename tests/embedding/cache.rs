//! The disk cache is safe to share, to damage and to lose.

use crate::fixture::*;
use std::fs;
use std::path::PathBuf;
use wexec::Cache;

fn returning(number: u32) -> String {
    format!(r#"(module (func (export "n") (result i32) (i32.const {number})))"#)
}

/// Runs a module in a new pool, and returns whether that had to compile it.
fn compiles(cache: &Cache, number: u32, limits: Limits) -> bool {
    let pool = Pool::builder().cache(cache.clone()).limits(limits).build().unwrap();
    assert_eq!(pool.plugin_bytes(returning(number)).load().unwrap().call::<_, u32>("n", &()).unwrap(), number);
    pool.stats().compilations == 1
}

fn entries(cache: &Cache) -> Vec<PathBuf> {
    fs::read_dir(cache.path().join("artifacts")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn an_entry_is_known_by_content_and_settings_and_is_private() {
    let (folder, plain) = (folder(), Limits::default());
    let cache = Cache::new(folder.path());
    let runs = [(1, plain), (1, plain), (1, plain.memory(1 << 20)), (2, plain), (1, plain.fuel(100))];
    assert_eq!(runs.map(|(number, limits)| compiles(&cache, number, limits)), [true, false, false, true, true]);
    for path in entries(&cache).into_iter().chain([cache.path().join("artifacts")]) {
        assert!(wexec_sys::file::is_private(&wexec_sys::file::open_any(&path).unwrap()));
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077, 0);
    }
}

#[test]
fn a_truncated_altered_or_foreign_entry_is_recompiled() {
    let (folder, elsewhere, plain) = (folder(), folder(), Limits::default());
    let (cache, other) = (Cache::new(folder.path()), Cache::new(elsewhere.path()));
    assert!(compiles(&cache, 1, plain) && compiles(&other, 2, plain));
    let (entry, foreign) = (&entries(&cache)[0], fs::read(&entries(&other)[0]).unwrap());
    let good = fs::read(entry).unwrap();
    let mut altered = good.clone();
    altered[good.len() / 2] ^= 1;
    for bad in [&good[..good.len() - 1], &[], &altered, &foreign] {
        fs::write(entry, bad).unwrap();
        assert!(compiles(&cache, 1, plain) && !compiles(&cache, 1, plain));
    }
    let_everyone_write(entry);
    assert!(compiles(&cache, 1, plain));
}

/// A command that prints a line and then waits for its stdin. Its entry has several megabytes.
fn large_and_waiting() -> String {
    let wasi = |name| {
        format!(r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param i32 i32 i32 i32) (result i32)))"#)
    };
    let call = |name, fd| format!("(drop (call ${name} (i32.const {fd}) (i32.const 0) (i32.const 1) (i32.const 12)))");
    format!(
        r#"(module {} {} (memory (export "memory") 50) (data (i32.const 0) "\08\00\00\00\03\00\00\00hi\n {}")
            (func (export "_start") {} {}))"#,
        wasi("fd_write"),
        wasi("fd_read"),
        "x".repeat(3 << 20),
        call("fd_write", 1),
        call("fd_read", 0),
    )
}

#[test]
fn one_run_maps_a_large_entry_in_place_and_never_runs_it_changed() {
    // A child that another test is starting would keep the entry open for writing.
    in_own_process(|| {
        let folder = folder();
        let (module, cache) = (write(&folder, "large.wat", large_and_waiting()), Cache::new(folder.path()));
        let run = || wexec(&["run", &module]).env("WEXEC_CACHE_DIR", folder.path()).start();
        let run_to_its_end = || {
            let mut running = run();
            running.send("");
            assert_eq!(running.finish().exits(0).stdout, "hi\n");
        };
        run_to_its_end();
        let [entry] = entries(&cache).try_into().unwrap();
        let good = fs::read(&entry).unwrap();
        let damaged_at = |at: usize| [&good[..at], &[!good[at]], &good[at + 1..]].concat();
        for at in [100, good.len() / 2, good.len() * 7 / 8] {
            fs::write(&entry, damaged_at(at)).unwrap();
            run_to_its_end();
            assert!(fs::read(&entry).unwrap() == good);
        }

        // A pool has a copy, and so has a run that finds the file open for writing.
        let plugin = Pool::builder().cache(cache.clone()).build().unwrap().load(&module).unwrap();
        let writer = fs::File::options().write(true).open(&entry).unwrap();
        let mut with_copy = run();
        assert_eq!(with_copy.read_line(), "hi\n");
        drop(writer);

        let mut in_place = run();
        assert_eq!(in_place.read_line(), "hi\n");
        fs::write(&entry, "").unwrap();
        assert_mentions(in_place.finish().stderr, &["crashed", "SIGKILL"]);
        with_copy.send("");
        with_copy.finish().exits(0);
        assert_eq!(plugin.command().run().stdout(), b"hi\n");
    });
}

#[test]
fn the_cache_is_bounded_and_can_be_cleaned() {
    let folder = folder();
    let cache = Cache::new(folder.path());
    compiles(&cache, 0, Limits::default());
    let most = cache.usage().unwrap().bytes * 7 / 2;
    (1..8).for_each(|number| assert!(compiles(&cache.clone().max_size(most), number, Limits::default())));
    assert_eq!(cache.usage().unwrap().entries, 3);

    let bystander = write(&folder, "notes.txt", "mine");
    let run = |action| wexec(&["cache", action]).env("WEXEC_CACHE_DIR", folder.path()).finish().exits(0).stdout;
    assert_mentions(run("info"), &["3 compiled modules"]);
    run("clean");
    assert!(entries(&cache).is_empty() && fs::exists(bystander).unwrap());
}

#[test]
fn sixteen_cold_runs_share_a_cache() {
    let folder = folder();
    let runs = [(); 16]
        .map(|()| wexec(&["run", &guest("tool"), "--", "say", "hi"]).env("WEXEC_CACHE_DIR", folder.path()).start());
    runs.into_iter().for_each(|run| assert_eq!(run.finish().exits(0).stdout, "hi\n"));
    assert_eq!(entries(&Cache::new(folder.path())).len(), 1);
}

#[test]
fn jobs_run_without_a_usable_cache() {
    let folder = folder();
    let (module, file) = (write(&folder, "n.wat", returning(5)), write(&folder, "file", ""));
    for script in [
        r#"unset HOME XDG_CACHE_HOME WEXEC_CACHE_DIR; wexec run "$1""#,
        r#"WEXEC_CACHE_DIR="$2/below" wexec run "$1""#,
        // Not even root can write here.
        r#"WEXEC_CACHE_DIR=/proc/self/wexec wexec run "$1""#,
        r#"WEXEC_CACHE_DIR="$2.cache" wexec run "$1" --no-cache && ! test -e "$2.cache""#,
    ] {
        let finished = shell(script, &[&module, &file]).finish().exits(0);
        assert_eq!((&*finished.stdout, &*finished.stderr), ("5\n", ""), "{script}");
    }
    let full = Cache::new(folder.path()).max_size(10);
    assert!(compiles(&full, 1, Limits::default()) && full.usage().unwrap().entries == 0);
}

#[test]
fn no_writable_grant_may_reach_the_cache() {
    let (folder, elsewhere) = (folder(), folder());
    symlink(elsewhere.path(), folder.path().join("link"));
    let module = write(&folder, "n.wat", returning(5));
    let run = |cache: &str, flags: &[&str]| {
        wexec(&["run", &module]).args(flags).env("WEXEC_CACHE_DIR", within(&folder, cache)).finish()
    };
    let (here, there) = (within(&folder, ""), within(&elsewhere, ""));
    for (cache, grant) in [("not/yet/made", &here), ("link/cache", &here), ("link/cache", &there)] {
        assert_mentions(run(cache, &["--dir-rw", grant]).exits(2).stderr, &["compile cache", "WEXEC_CACHE_DIR"]);
        run(cache, &["--dir-rw", grant, "--no-cache"]).exits(2);
    }
    run("cache", &["--dir", &here, "--dir-rw", &there]).exits(0);
}
