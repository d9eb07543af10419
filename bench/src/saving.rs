//! Rolling back, forking, saving and restoring a session.

use crate::Bench;
use crate::measure::{Target, compare, mebibytes, per_unit, proc_field, race, repeated, state};
use crate::peers::Peers;
use anyhow::{Context, Result, ensure};
use wexec::{Language, Session, Snippet};

/// As in `peers.py`.
const SMALL: &str = "table = {n: str(n) for n in range(100)}\ndef look(n): return table[n]";
const LARGE: &str = "import zlib; data = bytes(range(256)) * (400 << 10)";
const TWINS: usize = 100;

fn expect(session: &Session, code: &str, text: &str) -> Result<u32> {
    let step = session.run_code(code);
    ensure!(step.text() == text, "`{code}` gave {}", step.text());
    step.outcome().worker_pid().context("it had no worker")
}

/// The memory of the workers in KiB, with each page that they share counted once.
fn memory_of(workers: &[u32]) -> Result<u64> {
    workers.iter().map(|&pid| proc_field(pid, "smaps_rollup", "Pss")).sum()
}

pub(crate) fn all(bench: &Bench) -> Result<()> {
    let pool = bench.builder(1).max_processes(2 * TWINS + 10).build()?;
    let python = pool.interpreter(Language::Python).load()?;
    let (small, large) = (python.session()?, python.session()?);
    expect(&small, SMALL, "")?;
    expect(&large, LARGE, "")?;
    let checksum = large.run_code("zlib.crc32(data)").text();

    let mut fresh = || {
        repeated(300, || {
            ensure!(python.call::<_, u32>("eval", &Snippet::new("1+2"))? == 3);
            Ok(())
        })
    };
    let [step, fresh] = race(15, [&mut || repeated(300, || expect(&large, "1+2", "3").map(drop)), &mut fresh])?;
    compare("the step `1+2` in a session that holds 100 MiB", &step, "a fresh `1+2`", &fresh, Target::Time(5.0));

    // A session is ended outside the time, and the pool gets a moment to start its next spare worker.
    let start = |make: &dyn Fn() -> Result<Session>, code: &str, text: &str| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        let mut kept = None;
        per_unit(1, || expect(kept.insert(make()?), code, text).map(drop))
    };
    let mut new = || start(&|| Ok(python.session()?), "1+2", "3");
    let mut with_load = || start(&|| Ok(pool.interpreter(Language::Python).load()?.session()?), "1+2", "3");
    let [fork, new, with_load] =
        race(31, [&mut || start(&|| Ok(small.fork()?), "1+2", "3"), &mut new, &mut with_load])?;
    let work = "a fork of a small session, and its first step";
    compare(work, &fork, "a new session, as `pool.session` starts it", &with_load, Target::Time(1.0));
    compare(work, &fork, "a new session of a loaded interpreter", &new, Target::Time(1.0));

    // Each twin reads all of its memory.
    let memory_with_twins = |session: &Session, code, text: &str| {
        let twins = (0..TWINS).map(|_| session.fork()).collect::<Result<Vec<_>, _>>()?;
        memory_of(&twins.iter().chain([session]).map(|it| expect(it, code, text)).collect::<Result<Vec<_>>>()?)
    };
    let of_workers = memory_with_twins(&small, "look(7)", "'7'")?;
    let more = memory_with_twins(&large, "zlib.crc32(data)", &checksum)?.saturating_sub(of_workers);
    state(
        "100 forks of a session with 100 MiB, beyond 100 of a small one",
        mebibytes(more),
        Some(("< 200 MiB", more < 200 << 10)),
    );
    state("  each fork of the small one, with its worker", mebibytes(of_workers / (TWINS as u64 + 1)), None);

    let (thin, whole) = (small.save_thin()?, small.save()?);
    state(
        "a small session's thin state",
        format!("{} KiB", thin.len() >> 10),
        Some(("< 256 KiB", thin.len() < 256 << 10)),
    );
    state("  with its engine", mebibytes(whole.len() as u64 >> 10), None);
    let peers = Peers::start(bench, "peers.py", &[], &[])?;
    let mut save_thin = || repeated(5, || Ok(small.save_thin().map(drop)?));
    let mut save = || repeated(5, || Ok(small.save().map(drop)?));
    let [save_thin, save, monty] = race(15, [&mut save_thin, &mut save, &mut || peers.time("monty-save", 50)])?;
    compare("saving it, thin", &save_thin, "Monty's `dump`", &monty, Target::None);
    compare("saving it, with its engine", &save, "Monty's `dump`", &monty, Target::None);
    let restore =
        |saved: &wexec::Bytes| start(&|| Ok(pool.restore(saved.clone()).load()?.session()?), "look(7)", "'7'");
    let [thin, whole, monty] =
        race(15, [&mut || restore(&thin), &mut || restore(&whole), &mut || peers.time("monty-restore", 50)])?;
    compare("restoring it, thin, and a step", &thin, "Monty's `load_session`", &monty, Target::None);
    compare("restoring it, with its engine, and a step", &whole, "Monty's `load_session`", &monty, Target::None);
    Ok(())
}
