//! A map of shared values. Each key has one value, which is dropped when its last user drops it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

pub struct Shared<Key, Value>(Mutex<Table<Key, Value>>);

struct Table<Key, Value> {
    by_key: BTreeMap<Key, Weak<Value>>,
    /// The keys of dropped values are removed only once the map has grown to this size, because that visits every key.
    sweep_at: usize,
}

impl<Key, Value> Default for Shared<Key, Value> {
    fn default() -> Self {
        Self(Mutex::new(Table { by_key: BTreeMap::new(), sweep_at: 0 }))
    }
}

impl<Key: Ord, Value> Shared<Key, Value> {
    pub fn find(&self, key: &Key) -> Option<Arc<Value>> {
        self.table().by_key.get(key)?.upgrade()
    }

    /// Returns the key's value. Makes a new one if there is none, or if `is_usable` rejects the present one.
    pub fn get(
        &self,
        key: Key,
        is_usable: impl FnOnce(&Value) -> bool,
        make: impl FnOnce() -> Arc<Value>,
    ) -> Arc<Value> {
        let Table { by_key, sweep_at } = &mut *self.table();
        by_key.get(&key).and_then(Weak::upgrade).filter(|value| is_usable(value)).unwrap_or_else(|| {
            let value = make();
            by_key.insert(key, Arc::downgrade(&value));
            if by_key.len() >= *sweep_at {
                by_key.retain(|_, other| other.strong_count() > 0);
                *sweep_at = 2 * by_key.len();
            }
            value
        })
    }

    fn table(&self) -> MutexGuard<'_, Table<Key, Value>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_while_it_is_kept_and_the_keys_of_dropped_ones_do_not_pile_up() {
        let shared = Shared::default();
        let get = |key: usize| shared.get(key, |_| true, || Arc::new(key));
        let _kept: Vec<_> = (0..10).map(get).collect();
        (10..1000).map(get).for_each(drop);
        assert_eq!((shared.find(&9), shared.find(&999)), (Some(Arc::new(9)), None));
        assert!(shared.table().by_key.len() <= 22);
    }
}
