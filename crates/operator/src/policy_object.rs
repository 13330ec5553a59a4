//! A ScalingPolicy as the API server holds it: its identity, and its spec or why that cannot be read.

use std::sync::Arc;

use forewarm_api::{PIN_ANNOTATION, Pin, Policy, Problem, Problems};
use kube::ResourceExt;

use crate::kube_api::{Key, Raw, decode};

pub struct PolicyObject {
    pub key: Key,
    pub uid: String,
    pub generation: Option<i64>,
    /// The pin is compared separately, because an annotation does not change the generation.
    pub pin: Option<String>,
    misspelled_pins: Box<[Problem]>,
    pub policy: Result<Arc<Policy>, Problems>,
}

impl PolicyObject {
    pub fn new(key: Key, raw: &Raw) -> Self {
        Self {
            key,
            uid: raw.uid().unwrap_or_default(),
            generation: raw.metadata.generation,
            pin: raw.annotations().get(PIN_ANNOTATION).cloned(),
            misspelled_pins: Pin::misspellings(raw.annotations()).collect(),
            policy: Policy::from_stored(&decode(raw.spec.as_deref()), raw.annotations()).map(Arc::new),
        }
    }

    pub fn is_same_object(&self, raw: &Raw) -> bool {
        raw.metadata.uid.as_ref() == Some(&self.uid)
    }

    /// Whether the spec or the pin has changed. A write to the status changes neither.
    pub fn is_outdated_by(&self, raw: &Raw) -> bool {
        self.generation != raw.metadata.generation
            || self.pin.as_ref() != raw.annotations().get(PIN_ANNOTATION)
            || !Pin::misspellings(raw.annotations()).eq(self.misspelled_pins.iter().cloned())
    }
}
