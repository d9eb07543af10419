//! A plugin whose start-up is slow and large.

use std::sync::Mutex;
use std::time::{Duration, Instant};
use wexec_guest::{config, export, init};

static TABLE: Mutex<Vec<u64>> = Mutex::new(Vec::new());

/// Builds a table of 50 MB, in at least 200 ms. Settings make it leave a mark, keep a secret, or go wrong.
#[init]
fn build() -> anyhow::Result<()> {
    let start = Instant::now();
    if let Some(path) = config("mark") {
        std::io::Write::write_all(&mut std::fs::File::options().append(true).create(true).open(path)?, b".")?;
    }
    match config("trouble").as_deref() {
        Some("error") => anyhow::bail!("there is no table today"),
        Some("panic") => panic!("the table fell over"),
        Some("hang") => std::thread::sleep(Duration::MAX),
        _ => {}
    }
    let len = config("len").map_or(Ok(6_250_000), |len| len.parse())?;
    *TABLE.lock().unwrap() = (0..len).map(|index: u64| index.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
    std::mem::forget(std::hint::black_box(config("secret")));
    std::thread::sleep(Duration::from_millis(200).saturating_sub(start.elapsed()));
    Ok(())
}

/// Adds up the entries at `indices`.
#[export]
fn lookup(indices: Vec<usize>) -> u64 {
    let table = TABLE.lock().unwrap();
    indices.iter().fold(0, |sum, &index| sum.wrapping_add(table[index]))
}

/// Returns an entry, and overwrites it.
#[export]
fn take(index: usize) -> u64 {
    std::mem::replace(&mut TABLE.lock().unwrap()[index], 1)
}
