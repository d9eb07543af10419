//! Keeps what has been loaded, within bounds.

use crate::sync::lock;
use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock};

/// How many plugins stay loaded, and how much they may hold together.
const MAX_PLUGINS: usize = 512;
const MAX_BYTES: usize = 1 << 30;

pub(super) struct Plugins<K, V>(Mutex<Contents<K, V>>);

struct Contents<K, V> {
    entries: HashMap<Arc<K>, Arc<OnceLock<V>>>,
    /// The entries that have been loaded, oldest first, with the bytes of each.
    ages: VecDeque<(Arc<K>, usize)>,
    bytes: usize,
}

impl<K, V> Default for Plugins<K, V> {
    fn default() -> Self {
        Self(Mutex::new(Contents { entries: HashMap::new(), ages: VecDeque::new(), bytes: 0 }))
    }
}

impl<K: Hash + Eq, V: Clone> Plugins<K, V> {
    /// `load` runs with no lock held. It returns the value, and its bytes unless it is not to be kept.
    pub(super) fn get_or_load(&self, key: K, load: impl FnOnce(&K) -> (V, Option<usize>)) -> V {
        let key = Arc::new(key);
        let entry = lock(&self.0).entries.entry(key.clone()).or_default().clone();
        let value = entry.get_or_init(|| {
            let (value, bytes) = load(&key);
            let removed = lock(&self.0).account_for(key, bytes);
            // Unloading a plugin takes the supervisor's lock.
            drop(removed);
            value
        });
        value.clone()
    }
}

impl<K: Hash + Eq, V> Contents<K, V> {
    /// Returns the entries that have to go.
    fn account_for(&mut self, key: Arc<K>, bytes: Option<usize>) -> Vec<Arc<OnceLock<V>>> {
        let Some(bytes) = bytes else { return self.entries.remove(&key).into_iter().collect() };
        let mut removed = Vec::new();
        self.bytes += bytes;
        while (self.ages.len() == MAX_PLUGINS || self.bytes > MAX_BYTES)
            && let Some((oldest, bytes)) = self.ages.pop_front()
        {
            removed.extend(self.entries.remove(&oldest));
            self.bytes -= bytes;
        }
        self.ages.push_back((key, bytes));
        removed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_in_progress_holds_up_no_other() {
        let plugins = Plugins::default();
        let outer = plugins.get_or_load(1, |_| (plugins.get_or_load(2, |_| (20, Some(0))) + 1, Some(0)));
        assert_eq!(outer, 21);
    }

    #[test]
    fn the_oldest_goes_when_the_bytes_are_used_up_and_a_passing_failure_is_not_kept() {
        let plugins = Plugins::default();
        let is_loaded = |key, bytes| {
            let mut has_run = false;
            plugins.get_or_load(key, |_| {
                has_run = true;
                ((), bytes)
            });
            has_run
        };
        let half = Some(MAX_BYTES / 2);
        assert_eq!([1, 2, 1, 3, 2, 1].map(|key| is_loaded(key, half)), [true, true, false, true, false, true]);
        assert!(is_loaded(4, None) && is_loaded(4, None));
    }
}
