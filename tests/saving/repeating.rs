//! `--seed` and `--clock`.

use super::{start, text};
use crate::fixture::*;
use std::collections::HashSet;
use std::time::SystemTime;

const DRAWING: [(&str, &str); 2] = [
    (
        "draw.py",
        "import os, random, time, uuid
AT_TOP = random.random()
def draw(n):
    time.sleep(n)
    return [random.random(), os.urandom(4).hex(), str(uuid.uuid4()), AT_TOP, time.time(), time.process_time(), list({'a', 'b', 'c'})]",
    ),
    (
        "draw.mjs",
        "const atTop = Math.random();
export async function draw(n) {
  await new Promise((done) => setTimeout(done, n * 1000));
  return [Math.random(), crypto.randomUUID(), atTop, Date.now(), performance.now()];
}",
    ),
];

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_thousand_records_give_the_same_bytes_on_one_worker_and_on_four() {
    let folder = folder();
    let records: String = (0..1000).map(|n| format!("{n}\n")).collect();
    for (_, (name, script)) in in_each_language(DRAWING) {
        let script = write(&folder, name, script);
        let map = |seed, workers| {
            let flags = ["-f", "draw", "--values", "--clock", "2030-01-01", "--seed", seed, "-j", workers];
            wexec(&["map", &script]).args(flags).feed(&records).exits(0).stdout
        };
        let on_one = map("7", "1");
        assert!(on_one == map("7", "4"), "{name}");
        let firsts = [on_one, map("8", "4")].map(|it| json_lines(&it)).concat().into_iter().map(|line| line[0].clone());
        assert_eq!(firsts.collect::<HashSet<_>>().len(), 2000);
    }
}

#[test]
fn the_index_in_a_map_of_the_library_is_that_of_a_record() {
    build_engine(Language::Python);
    let (folder, pool) = (folder(), pool(2));
    let script = write(&folder, "a.py", "import random\ndef draw(_): return random.getrandbits(60)");
    let draw = pool.plugin(&script).seed(3).load().unwrap().function::<u32, u64>("draw").unwrap();
    let drawn: Vec<_> = draw.map([0; 3]).map(|outcome| json!(outcome.into_result().unwrap())).collect();
    assert_eq!(
        wexec(&["map", &script, "-f", "draw", "--values", "--seed", "3"]).feed("0\n0\n0\n").exits(0).lines(),
        drawn
    );
    assert_eq!([(); 2].map(|()| json!(draw.call(&0).unwrap())), [drawn[0].clone(), drawn[0].clone()]);
}

#[test]
#[cfg_attr(no_wasip2, ignore = "needs the wasm32-wasip2 target")]
fn programs_of_both_versions_of_wasi_repeat() {
    let folder = folder();
    let names = ["q", "a", "z", "m", "b", "y", "k"].map(|name| (write(&folder, name, ""), name).1);
    let grant = format!("{}::/in", folder.path().display());
    for tool in [guest("tool"), component("tool")] {
        let run = |seed| {
            let flags = ["--seed", seed, "--clock", "1970-01-01T02:00:00+01:00", "--dir", &grant, "--"];
            let steps = ["list", "/in", "time", "sleep", "86400000", "time", "hash"];
            wexec(&["run", &tool]).args(flags).args(steps).finish().exits(0).stdout
        };
        let (first, mut sorted) = (run("1"), names);
        sorted.sort();
        assert!(first.starts_with(&format!("{sorted:?}\n3600\ndone\n90000\n")), "{first}");
        assert!(first == run("1") && first != run("2"));
    }
}

#[test]
fn a_seed_gives_a_nan_the_same_bits_on_every_processor() {
    let module =
        r#"(module (func (export "bits") (param f32) (result i32) (i32.reinterpret_f32 (f32.sqrt (local.get 0)))))"#;
    let plugin = pool(1).plugin_bytes(module).seed(0).load().unwrap();
    assert_eq!(plugin.call::<_, i32>("bits", &-1.0).unwrap(), 0x7fc0_0000);
}

#[test]
fn a_fixed_clock_skips_sleeps_and_goes_on_after_a_restore_but_the_deadline_is_real() {
    build_engine(Language::Python);
    let (pool, start_time) = (pool(1), SystemTime::UNIX_EPOCH + Duration::from_secs(1000));
    let slow = async |_: wexec::HostCall, (): ()| Ok((tokio::time::sleep(ms(50)).await, 5).1);
    let session = start(pool.interpreter(Language::Python).clock(start_time).host_fn_async("slow", slow));
    let step = "import asyncio, time; time.sleep(1000)
await asyncio.gather(asyncio.wait_for(slow(), 60), asyncio.sleep(3000), asyncio.sleep(10)), int(time.time())";
    assert_eq!(text(&session, step), "([5, None, None], 5000)");
    // After a thread, the event loop polls for replies between short sleeps.
    assert_eq!(text(&session.fork().unwrap(), "await asyncio.to_thread(int); await asyncio.wait_for(slow(), 5)"), "5");
    let endless = session.job(&"while True: time.sleep(1)".into()).limits(timeout(50));
    assert_eq!(endless.run().status(), Status::Timeout);
    let restored = start(pool.restore(session.save().unwrap()).host_fn_async("slow", slow));
    for session in [session.fork().unwrap(), restored, session] {
        assert_eq!(text(&session, "int(time.time()), time.monotonic_ns() - time.monotonic_ns()"), "(5000, -1000)");
    }
}

#[test]
fn pythons_hashes_are_the_same_in_every_build_of_the_engine() {
    build_engine(Language::Python);
    let session = start(pool(1).interpreter(Language::Python));
    assert_eq!(text(&session, "import sys; sys.flags.hash_randomization, hash('tea')"), "(0, 337309833)");
}

#[test]
fn what_cannot_repeat_is_refused() {
    let refusal = |flags: &[&str]| wexec(&["map", &guest("probe"), "-f", "value"]).args(flags).feed("").exits(2).stderr;
    assert_mentions(refusal(&["--seed", "1", "--reuse"]), &["--seed", "--reuse"]);
    assert_mentions(refusal(&["--clock", "yesterday"]), &["2026-01-31"]);
    assert_mentions(refusal(&["--clock", "1969-01-01"]), &["between 1970"]);
    let builder = pool(1).plugin_bytes("(module)");
    assert_mentions(builder.clone().seed(1).reuse_instances(true).load().unwrap_err(), &["reuse"]);
    assert_mentions(builder.clock(SystemTime::UNIX_EPOCH - ms(1)).load().unwrap_err(), &["between 1970"]);
}
