//! A bounded map that tenants share, and that drops what was used least recently.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::Arc;

/// How many values are kept, however small they are.
const MAX_VALUES: usize = 4096;

/// Keeps up to 4,096 values, within a number of bytes.
///
/// Half of each bound is divided equally among the tenants that have a value. To make room, the value goes that was
/// used least recently among those of tenants above their share. So a flood from one tenant leaves the others their
/// shares, and tenants that have gone quiet keep at most half of the room from those that need it.
pub struct Recent<K, V> {
    entries: HashMap<Arc<K>, Entry<V>>,
    /// The keys by the number of their last use.
    uses: BTreeMap<u64, Arc<K>>,
    last_use: u64,
    tenants: HashMap<Option<String>, Size>,
    total: Size,
    max_bytes: usize,
}

struct Entry<V> {
    value: V,
    bytes: usize,
    tenant: Option<String>,
    last_use: u64,
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
}

impl<K: Hash + Eq, V> Recent<K, V> {
    /// Only a value that is larger than `max_bytes` by itself takes it past that.
    pub fn new(max_bytes: usize) -> Self {
        Self {
            entries: HashMap::new(),
            uses: BTreeMap::new(),
            last_use: 0,
            tenants: HashMap::new(),
            total: Size::default(),
            max_bytes,
        }
    }

    /// This counts as a use.
    pub fn get(&mut self, key: &K) -> Option<&V> {
        let entry = self.entries.get_mut(key)?;
        if entry.last_use != self.last_use {
            self.last_use += 1;
            let earlier = std::mem::replace(&mut entry.last_use, self.last_use);
            let key = self.uses.remove(&earlier)?;
            self.uses.insert(self.last_use, key);
        }
        Some(&entry.value)
    }

    /// Keeps `value` in the share of `tenant`. Returns the values that it has replaced or pushed out.
    pub fn insert(&mut self, key: impl Into<Arc<K>>, value: V, tenant: Option<String>, bytes: usize) -> Vec<V> {
        let key = key.into();
        let mut removed = Vec::from_iter(self.remove(&key));
        for size in [&mut self.total, self.tenants.entry(tenant.clone()).or_default()] {
            *size = Size { values: size.values + 1, bytes: size.bytes + bytes };
        }
        while let Some(key) = self.next_to_go() {
            removed.extend(self.remove(&key));
        }
        self.last_use += 1;
        self.uses.insert(self.last_use, key.clone());
        self.entries.insert(key, Entry { value, bytes, tenant, last_use: self.last_use });
        removed
    }

    /// Returns `None` if all fits, or nothing is left.
    fn next_to_go(&self) -> Option<Arc<K>> {
        let (bound, measure): (usize, fn(Size) -> usize) = if self.total.bytes > self.max_bytes {
            (self.max_bytes, |size| size.bytes)
        } else if self.total.values > MAX_VALUES {
            (MAX_VALUES, |size| size.values)
        } else {
            return None;
        };
        let share = bound / 2 / self.tenants.len();
        let is_above_share = |key: &&Arc<K>| measure(self.tenants[&self.entries[*key].tenant]) > share;
        // No key is found if the new value alone needs more than half of the room.
        self.uses.values().find(is_above_share).or_else(|| self.uses.values().next()).cloned()
    }

    fn remove(&mut self, key: &K) -> Option<V> {
        let Entry { value, bytes, tenant, last_use } = self.entries.remove(key)?;
        self.uses.remove(&last_use);
        for size in self.tenants.get_mut(&tenant).into_iter().chain([&mut self.total]) {
            *size = Size { values: size.values - 1, bytes: size.bytes - bytes };
        }
        if self.tenants[&tenant].values == 0 {
            self.tenants.remove(&tenant);
        }
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each value is its key. Returns those that go.
    fn add(recent: &mut Recent<usize, usize>, tenant: impl ToString, key: usize, bytes: usize) -> Vec<usize> {
        recent.insert(key, key, Some(tenant.to_string()), bytes)
    }

    #[test]
    fn the_value_that_was_used_least_recently_goes() {
        let mut recent = Recent::new(30);
        assert!((1..=3).all(|key| add(&mut recent, "a", key, 10).is_empty()));
        assert_eq!(recent.get(&1), Some(&1));
        assert_eq!(add(&mut recent, "a", 4, 20), [2, 3]);
        assert_eq!(recent.get(&2), None);
    }

    #[test]
    fn a_flood_of_values_or_of_bytes_leaves_another_tenant_its_share() {
        for (bytes, share) in [(0, MAX_VALUES / 4), (10, 25)] {
            let mut recent = Recent::new(1000);
            assert!((0..share).all(|key| add(&mut recent, "quiet", key, bytes).is_empty()));
            let gone: Vec<_> = (share..5000).flat_map(|key| add(&mut recent, "noisy", key, bytes)).collect();
            assert_eq!(gone, Vec::from_iter(share..5000 - 3 * share));
        }
    }

    #[test]
    fn tenants_that_come_once_do_not_push_out_values_in_use() {
        let mut recent = Recent::new(0);
        assert!((0..5).all(|key| add(&mut recent, "steady", key, 0).is_empty()));
        for key in 5..3 * MAX_VALUES {
            add(&mut recent, key, key, 0);
            assert!((0..5).all(|key| recent.get(&key).is_some()));
        }
        assert_eq!((recent.entries.len(), recent.tenants.len()), (MAX_VALUES, MAX_VALUES - 4));
    }

    #[test]
    fn a_replaced_value_gives_back_its_bytes_and_one_over_the_bound_is_kept_alone() {
        let mut recent = Recent::new(100);
        add(&mut recent, "a", 1, 10);
        add(&mut recent, "b", 2, 90);
        assert_eq!(add(&mut recent, "c", 2, 90), [2]);
        assert_eq!(add(&mut recent, "d", 3, 101), [2, 1]);
        assert_eq!(add(&mut recent, "a", 1, 10), [3]);
    }
}
