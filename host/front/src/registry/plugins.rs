//! Keeps what has been loaded, within bounds, and has those who want the same thing share its load.

use super::recent::Recent;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, WeakShared};
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use wexec_wire::lock;

/// How much the plugins that stay loaded may hold together.
const MAX_BYTES: usize = 1 << 30;

pub(super) struct Plugins<K, V>(Arc<Mutex<Contents<K, V>>>);

struct Contents<K, V> {
    loaded: Recent<K, V>,
    loading: HashMap<Arc<K>, Load<V>>,
}

/// Only those who wait for it keep it going.
struct Load<V> {
    future: WeakShared<BoxFuture<'static, V>>,
    began: Instant,
}

/// Takes a load off the list when it ends or is dropped.
struct Listed<K: Hash + Eq, V> {
    contents: Arc<Mutex<Contents<K, V>>>,
    key: Arc<K>,
    tenant: Option<String>,
}

impl<K: Hash + Eq, V> Default for Plugins<K, V> {
    fn default() -> Self {
        let contents = Contents { loaded: Recent::new(MAX_BYTES), loading: HashMap::new() };
        Self(Arc::new(Mutex::new(contents)))
    }
}

impl<K: Hash + Eq + Send + Sync + 'static, V: Clone + Send + Sync + 'static> Plugins<K, V> {
    pub(super) fn get(&self, key: &K) -> Option<V> {
        lock(&self.0).loaded.get(key).cloned()
    }

    /// The future of `load` gives the value, and its bytes unless it is not to be kept.
    pub(super) async fn get_or_load<F>(&self, tenant: Option<String>, key: K, load: impl FnOnce(&K) -> F) -> V
    where
        F: Future<Output = (V, Option<usize>)> + Send + 'static,
    {
        let shared = {
            let mut contents = lock(&self.0);
            if let Some(value) = contents.loaded.get(&key) {
                return value.clone();
            }
            contents.loading.get(&key).and_then(|load| load.future.upgrade()).unwrap_or_else(|| {
                let (load, key) = (load(&key), Arc::new(key));
                let listed = Listed { contents: self.0.clone(), key: key.clone(), tenant };
                let shared = async move { listed.keep(load.await) }.boxed().shared();
                // The key of an earlier load must not stay, since it tells the two apart.
                contents.loading.remove(&key);
                contents.loading.extend(shared.downgrade().map(|future| (key, Load { future, began: Instant::now() })));
                shared
            })
        };
        shared.await
    }

    /// How long the oldest load that is going on has taken.
    pub(super) fn longest_load(&self) -> Duration {
        lock(&self.0).loading.values().map(|load| load.began).min().map_or(Duration::ZERO, |began| began.elapsed())
    }
}

impl<K: Hash + Eq, V: Clone> Listed<K, V> {
    fn keep(&self, (value, bytes): (V, Option<usize>)) -> V {
        let Some(bytes) = bytes else { return value };
        let removed = lock(&self.contents).loaded.insert(self.key.clone(), value.clone(), self.tenant.clone(), bytes);
        // Unloading a plugin takes the supervisor's lock, so it is done after this one is released.
        drop(removed);
        value
    }
}

impl<K: Hash + Eq, V> Drop for Listed<K, V> {
    fn drop(&mut self) {
        let loading = &mut lock(&self.contents).loading;
        if loading.get_key_value(&self.key).is_some_and(|(key, _)| Arc::ptr_eq(key, &self.key)) {
            loading.remove(&self.key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::future::ready;
    use tokio::sync::oneshot;

    #[test]
    fn a_load_is_shared_holds_up_no_other_and_ends_with_the_last_who_waits() {
        let (plugins, (sender, receiver)) = (Plugins::default(), oneshot::channel());
        let mut first = plugins.get_or_load(None, 1, |_| async { (receiver.await.unwrap(), Some(0)) }).boxed();
        let mut second = plugins.get_or_load(None, 1, |_| ready((10, Some(0)))).boxed();
        assert_eq!(((&mut first).now_or_never(), (&mut second).now_or_never()), (None, None));
        assert_eq!(plugins.get_or_load(None, 2, |_| ready((20, Some(0)))).now_or_never(), Some(20));
        drop(first);
        assert!(!sender.is_closed());
        drop(second);
        assert!(sender.is_closed() && lock(&plugins.0).loading.is_empty());
        assert_eq!(plugins.get_or_load(None, 1, |_| ready((11, Some(0)))).now_or_never(), Some(11));
    }

    #[test]
    fn the_least_recently_used_goes_when_the_bytes_are_used_up_and_a_passing_failure_is_not_kept() {
        let plugins = Plugins::default();
        let is_loaded = |key, bytes| {
            let mut has_run = false;
            let load = |_: &_| {
                has_run = true;
                ready(((), bytes))
            };
            plugins.get_or_load(None, key, load).now_or_never().unwrap();
            has_run
        };
        let half = Some(MAX_BYTES / 2);
        assert_eq!([1, 2, 1, 3, 1, 2].map(|key| is_loaded(key, half)), [true, true, false, true, false, true]);
        assert!(is_loaded(4, None) && is_loaded(4, None));
    }
}
