//! What many loads need, and only the first should make.

use crate::sync::lock;
use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};

/// How many values are kept although no plugin uses them. Each script of a batch may be gone before the next comes.
const KEPT: usize = 8;

pub(super) struct Memo<K, V> {
    /// Each inner lock is held while its value is made.
    known: Mutex<HashMap<K, Arc<tokio::sync::Mutex<Weak<V>>>>>,
    /// Those that were asked for last, with the latest at the back.
    recent: Mutex<VecDeque<Arc<V>>>,
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self { known: Mutex::default(), recent: Mutex::default() }
    }
}

impl<K: Hash + Eq, V> Memo<K, V> {
    /// Runs `make` unless there is a value for `key`. After an error, the next caller tries again.
    pub(super) async fn get<E>(&self, key: K, make: impl Future<Output = Result<Arc<V>, E>>) -> Result<Arc<V>, E> {
        let entry = self.entry(key);
        let mut known = entry.lock().await;
        let value = match known.upgrade() {
            Some(value) => value,
            None => make.await?,
        };
        *known = Arc::downgrade(&value);

        let mut recent = lock(&self.recent);
        recent.retain(|other| !Arc::ptr_eq(other, &value));
        recent.push_back(value.clone());
        if recent.len() > KEPT {
            recent.pop_front();
        }
        Ok(value)
    }

    fn entry(&self, key: K) -> Arc<tokio::sync::Mutex<Weak<V>>> {
        let mut known = lock(&self.known);
        if known.len() == known.capacity() {
            known.retain(|_, entry| {
                Arc::strong_count(entry) > 1 || entry.try_lock().is_ok_and(|it| it.strong_count() > 0)
            });
        }
        known.entry(key).or_default().clone()
    }
}
