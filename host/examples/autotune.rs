//! Tries many generated kernels, of which some hang, crash or are wrong, and keeps the best.
//!
//! ```text
//! cargo run --example autotune
//! ```

use std::time::Duration;
use wexec::{Limits, Pool};

const N: i64 = 96_000;

/// Sums the numbers below `n`, `unroll` of them in each turn of its loop. That never ends unless `unroll` divides `n`.
fn candidate(unroll: usize) -> String {
    let step = "(local.set $sum (i64.add (local.get $sum) (local.get $i))) (local.set $i (i64.add (local.get $i) (i64.const 1)))";
    // As generators do, this one has bugs.
    let bug = match unroll {
        24 => "(local.set $sum (i64.const 0))",
        30 | 32 => "unreachable",
        _ => "",
    };
    format!(
        r#"(module (func (export "sum") (param $n i64) (result i64) (local $i i64) (local $sum i64)
            (loop {} {bug} (br_if 0 (i64.ne (local.get $i) (local.get $n))))
            (local.get $sum)))"#,
        step.repeat(unroll)
    )
}

fn main() -> anyhow::Result<()> {
    wexec::take_over_if_worker();
    // Fuel counts instructions, so unlike time it ranks the candidates the same way on a busy machine.
    let limits = Limits::default().fuel(u64::MAX).cpu_time(Duration::from_millis(100));
    let pool = Pool::builder().limits(limits).cache(None).build()?;
    let submit = |unroll| {
        anyhow::Ok((unroll, pool.plugin_bytes(candidate(unroll)).load()?.function::<i64, i64>("sum")?.submit(&N)))
    };
    let jobs = (1..=32).map(submit).collect::<Result<Vec<_>, _>>()?;

    let mut correct = Vec::new();
    for (unroll, job) in jobs {
        let outcome = job.wait();
        match outcome.result() {
            Ok(&sum) if sum == N * (N - 1) / 2 => correct.extend(outcome.usage().fuel.map(|fuel| (fuel, unroll))),
            Ok(sum) => println!("unroll {unroll:>2}: wrong sum {sum}"),
            Err(error) => println!("unroll {unroll:>2}: {}: {error}", outcome.status()),
        }
    }
    let (fuel, unroll) = correct.iter().min().ok_or_else(|| anyhow::anyhow!("no candidate is correct"))?;
    println!("best of {} correct candidates: unroll {unroll}, with {fuel} units of fuel", correct.len());
    Ok(())
}
