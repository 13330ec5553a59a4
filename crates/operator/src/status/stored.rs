//! A policy's status as the watch last showed it.

use std::sync::Arc;

use forewarm_api::Status;

use super::ownership::Managers;
use crate::kube_api::{Raw, decode};

pub struct StoredStatus {
    pub content: Content,
    pub managers: Managers,
    /// The policy's resource version, which each write of the status names.
    pub version: Option<String>,
}

#[derive(Clone, PartialEq)]
pub enum Content {
    /// The status stays JSON text, because it is needed only when a term begins.
    Json(Arc<str>),
    /// This replica made the last write, so its own latest status serves as well, and needs no second copy.
    Written(Arc<Status>),
}

impl StoredStatus {
    pub fn of(object: &Raw) -> Self {
        let text = object.status.as_ref().map_or("", |status| status.get()).into();
        let managers = decode(object.status.as_deref());
        Self { content: Content::Json(text), managers, version: object.metadata.resource_version.clone() }
    }

    pub fn update(&mut self, object: &Raw) {
        if self.version != object.metadata.resource_version {
            *self = Self::of(object);
        }
    }

    pub fn follow(&mut self, latest: &Arc<Status>) {
        if let Content::Written(written) = &mut self.content {
            *written = latest.clone();
        }
    }

    pub fn status(&self) -> Status {
        match &self.content {
            Content::Json(text) => Status::from_stored(serde_json::from_str(text).unwrap_or_default()),
            Content::Written(status) => Status::clone(status),
        }
    }
}
