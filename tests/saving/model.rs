//! Seeded steps, with saves, restores, forks and timeouts among them, against a model.

use super::{start, text};
use crate::fixture::*;
use std::collections::BTreeMap;
use wexec::{Instance, Session, Snippet};

/// Each call counts, grows the memory if it has to, and fills a stretch of it. `sum` weighs each word by its address.
const FILLER: &str = r#"(module (memory 1) (data (i32.const 0) "seed") (global $calls (mut i64) (i64.const 0))
  (func $fill (export "fill") (param $at i32) (param $byte i32) (param $len i32)
    (global.set $calls (i64.add (global.get $calls) (i64.const 1)))
    (loop (if (i32.gt_u (i32.add (local.get $at) (local.get $len)) (i32.shl (memory.size) (i32.const 16)))
      (then (drop (memory.grow (i32.const 1))) (br 1))))
    (memory.fill (local.get $at) (local.get $byte) (local.get $len)))
  (func (export "spin") (param i32 i32 i32) (call $fill (local.get 0) (local.get 1) (local.get 2)) (loop (br 0)))
  (func (export "sum") (result i64 i32 i64) (local $at i32) (local $sum i64)
    (loop
      (local.set $sum (i64.add (local.get $sum)
        (i64.mul (i64.load (local.get $at)) (i64.extend_i32_u (i32.add (local.get $at) (i32.const 1))))))
      (local.set $at (i32.add (local.get $at) (i32.const 8)))
      (br_if 0 (i32.lt_u (local.get $at) (i32.shl (memory.size) (i32.const 16)))))
    (global.get $calls) (memory.size) (local.get $sum)))"#;

#[derive(Clone)]
struct Filled {
    calls: i64,
    memory: Vec<u8>,
}

impl Filled {
    fn fill(&mut self, (at, byte, len): (usize, u8, usize)) {
        self.calls += 1;
        self.memory.resize(self.memory.len().max((at + len).next_multiple_of(1 << 16)), 0);
        self.memory[at..at + len].fill(byte);
    }

    fn sum(&self) -> [i64; 3] {
        let words = self.memory.as_chunks().0.iter().zip((1..).step_by(8));
        let sum =
            words.fold(0_i64, |sum, (word, weight)| sum.wrapping_add(i64::from_le_bytes(*word).wrapping_mul(weight)));
        [self.calls, self.memory.len() as i64 >> 16, sum]
    }
}

#[test]
fn the_memory_of_an_instance_is_that_of_its_model() {
    let pool = pool(1);
    for seed in 0..3 {
        let mut random = Random(seed);
        let first = pool.plugin_bytes(FILLER).load().unwrap().instance().unwrap().rollback(true);
        let mut all: Vec<(Instance, _)> =
            vec![(first, Filled { calls: 0, memory: [&b"seed"[..], &[0; 65532]].concat() })];
        for step in 0..150 {
            let (mut instance, mut model) = all.swap_remove(random.below(all.len() as u64) as usize);
            // Some stretches are few enough pages to be copied, and some are moved to a file.
            let len = random.below([10, 100_000, 4 << 20][step % 3]) as usize;
            let at = if random.below(8) == 0 { 0 } else { random.below(4 << 20) as usize };
            let stretch = (at, random.below(3) as u8, len);
            match random.below(10) {
                0 => {
                    let spin = instance.function::<_, ()>("spin").unwrap();
                    assert_eq!(spin.job(&stretch).limits(timeout(10)).run().status(), Status::Timeout);
                }
                1 => all
                    .push((pool.restore(instance.save().unwrap()).load().unwrap().instance().unwrap(), model.clone())),
                2..=4 => all.push((instance.fork().unwrap(), model.clone())),
                kind => {
                    instance = instance.rollback(kind != 5);
                    instance.call::<_, ()>("fill", &stretch).unwrap();
                    instance = instance.rollback(true);
                    model.fill(stretch);
                }
            }
            if random.below(3) == 0 {
                assert_eq!(instance.call::<_, [i64; 3]>("sum", &()).unwrap(), model.sum(), "seed {seed}, step {step}");
            }
            all.push((instance, model));
            if all.len() > 3 {
                all.remove(0);
            }
        }
        for (mut instance, model) in all {
            assert_eq!(instance.call::<_, [i64; 3]>("sum", &()).unwrap(), model.sum(), "seed {seed}");
        }
    }
}

#[test]
fn a_long_line_of_twins_keeps_what_each_has_written() {
    let mut instance = pool(1).plugin_bytes(FILLER).load().unwrap().instance().unwrap();
    let mut model = Filled { calls: 0, memory: [&b"seed"[..], &[0; 65532]].concat() };
    // That is more than an instance has layers.
    for generation in 1..30 {
        let stretch = (generation << 16, generation as u8, 100);
        instance.call::<_, ()>("fill", &stretch).unwrap();
        model.fill(stretch);
        instance = instance.fork().unwrap();
        assert_eq!(instance.call::<_, [i64; 3]>("sum", &()).unwrap(), model.sum());
    }
}

/// For each language: what sets it up, a step that changes memory, one that writes to the open file, and what shows it all.
const STEPS: [[&str; 4]; 2] = [
    [
        "import itertools; table, counter, log = {}, (n for n in itertools.count()), open('log', 'w')",
        "table[key] = [next(counter)] * size",
        "log.write(key)",
        "log.flush(); [{key: [it[-1], len(it)] for key, it in table.items()}, open('log').read()]",
    ],
    [
        "const fs = require('fs'), table = {}, log = fs.openSync('log', 'w');
         const counter = (function* () { for (let n = 0; ; n++) yield n })()",
        "void (table[key] = Array(size).fill(counter.next().value))",
        "fs.writeSync(log, key)",
        "[Object.fromEntries(Object.entries(table).map(([key, it]) => [key, [it.at(-1), it.length]])), fs.readFileSync('log', 'utf8')]",
    ],
];

#[derive(Clone, Default)]
struct Notebook {
    table: BTreeMap<String, [u64; 2]>,
    count: u64,
    log: String,
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_session_is_its_model() {
    for (language, [set_up, change, write, show]) in in_each_language(STEPS) {
        let (pool, mut random) = (pool(1), Random(31));
        let endless = if language == Language::Python { "while True: pass" } else { "for (;;);" };
        let mut all: Vec<(Session, _)> = vec![(start(pool.interpreter(language)), Notebook::default())];
        text(&all[0].0, set_up);
        for step in 0..120 {
            let (session, mut model) = all.swap_remove(random.below(all.len() as u64) as usize);
            let (key, size) = (format!("k{}", random.below(6)), 1 + random.below([10, 400_000][step % 2]));
            let snippet = |code: &str| Snippet::new(code).input("key", &key).input("size", &size);
            match random.below(12) {
                0 | 1 => {
                    let job = session.job(&snippet(&format!("{change}\n{endless}"))).limits(timeout(30));
                    assert_eq!(job.run().status(), Status::Timeout);
                }
                2 => all.push((start(pool.restore(session.save().unwrap())), model.clone())),
                3 => all.push((start(pool.restore(session.save_thin().unwrap())), model.clone())),
                4 | 5 => all.push((session.fork().unwrap(), model.clone())),
                6 | 7 => {
                    assert_eq!(session.run_code(snippet(write)).outcome().status(), Status::Ok);
                    model.log += &key;
                }
                _ => {
                    assert_eq!(session.run_code(snippet(change)).outcome().status(), Status::Ok);
                    model.table.insert(key, [model.count, size]);
                    model.count += 1;
                }
            }
            if random.below(2) == 0 {
                let shown = session.run_code(show);
                assert_eq!(
                    shown.output::<Value>().unwrap(),
                    json!([model.table, model.log]),
                    "{language}, step {step}"
                );
            }
            all.push((session, model));
            if all.len() > 3 {
                all.remove(0);
            }
        }
    }
}
