//! An object's namespace and name.

use std::ops::Deref;
use std::sync::Arc;

use kube::ResourceExt;

/// Copies share their text, because a dozen parts of the operator each keep a policy's key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(Arc<Names>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Names {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self(Arc::new(Names { namespace: namespace.into(), name: name.into() }))
    }

    pub fn of(object: &impl ResourceExt) -> Self {
        Self::new(object.namespace().unwrap_or_default(), object.name_any())
    }

    /// The key of an object in the same namespace.
    pub fn with_name(&self, name: &str) -> Self {
        if name == self.name { self.clone() } else { Self::new(&self.namespace, name) }
    }
}

impl Deref for Key {
    type Target = Names;

    fn deref(&self) -> &Names {
        &self.0
    }
}
