//! Makes the pack of the JavaScript engine: what the engine loads on first use, each entry under a name.
//!
//! The pack starts with an array of little-endian `u32`s. The first is the number of entries. For each entry, in the order
//! of their names, the offset of its name and that of its contents follow. The last is the length of the pack. Each name
//! or contents ends where the next thing starts.

mod library;
mod locales;
mod zones;

use anyhow::{Result, bail};
use std::collections::BTreeMap;
use std::fs;

fn pack(entries: &BTreeMap<String, Vec<u8>>) -> Result<Vec<u8>> {
    let parts: Vec<&[u8]> = entries.iter().flat_map(|(name, contents)| [name.as_bytes(), contents]).collect();
    let mut numbers = vec![entries.len(), (parts.len() + 2) * size_of::<u32>()];
    for part in &parts {
        numbers.push(numbers[numbers.len() - 1] + part.len());
    }
    let mut pack = Vec::new();
    for number in numbers {
        pack.extend(u32::try_from(number)?.to_le_bytes());
    }
    pack.extend(parts.concat());
    Ok(pack)
}

fn main() -> Result<()> {
    let [library, output] = &std::env::args_os().skip(1).collect::<Vec<_>>()[..] else {
        bail!("usage: javascript-packer LIB OUTPUT")
    };
    let entries = [library::entries(library.as_ref())?, locales::entries()?, zones::entries()?];
    Ok(fs::write(output, pack(&entries.into_iter().flatten().collect())?)?)
}
