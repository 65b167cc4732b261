use std::{hash::Hash, sync::Arc};

use quick_cache::sync::Cache;

/// Lets pages share one copy of what they have in common. It knows only the values that it saw lately.
pub struct Interner<T: ?Sized>(Cache<Arc<T>, Arc<T>>);

impl<T: Hash + Eq + ?Sized> Interner<T> {
    pub fn new(values: usize) -> Self {
        Self(Cache::new(values))
    }

    pub fn share(&self, value: Arc<T>) -> Arc<T> {
        self.0.get(&value).unwrap_or_else(|| {
            self.0.insert(value.clone(), value.clone());
            value
        })
    }
}
