//! Notices that what is in a read-only grant has changed between a run and its resumption.

use super::journal::short;
use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use wexec_sys::FileInfo;

/// How many entries of a grant are looked at, those nearest the top first.
const MAX_ENTRIES: usize = 50_000;

/// Hashes the names, sizes and times in each of `grants`. What is `ignored` changes as a part of any run.
pub(super) fn fingerprints<'a>(
    grants: impl Iterator<Item = &'a PathBuf>,
    ignored: &[FileInfo],
) -> BTreeMap<String, u64> {
    grants.map(|path| (path.to_string_lossy().into_owned(), fingerprint(path, ignored))).collect()
}

fn fingerprint(root: &Path, ignored: &[FileInfo]) -> u64 {
    let (mut sum, mut left, mut folders) = (0_u64, MAX_ENTRIES, VecDeque::from([PathBuf::new()]));
    while let Some(folder) = folders.pop_front().filter(|_| left > 0) {
        for entry in root.join(&folder).read_dir().into_iter().flatten().flatten() {
            let Ok(info) = FileInfo::of_entry(&entry) else { continue };
            if ignored.iter().any(|other| other.id == info.id) {
                continue;
            }
            let path = folder.join(entry.file_name());
            // A folder's own size and time only repeat what its entries say, those that are ignored included.
            if info.is_dir {
                folders.push_back(path);
            } else {
                let [seconds, nanos] = info.modified_at;
                let facts = [info.len as i64, seconds, nanos].map(i64::to_le_bytes);
                let mut hasher = blake3::Hasher::new();
                hasher.update(facts.as_flattened()).update(path.as_os_str().as_encoded_bytes());
                sum = sum.wrapping_add(short(hasher.finalize()));
            }
            left -= 1;
            if left == 0 {
                break;
            }
        }
    }
    sum
}
