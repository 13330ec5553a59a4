//! A value that one task keeps current and another reads.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Nobody can wait for it to change, which makes it far smaller than a `watch` channel. Each policy has several.
pub struct Latest<T>(Arc<Mutex<T>>);

impl<T> Latest<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new(Mutex::new(value)))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Clone for Latest<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
