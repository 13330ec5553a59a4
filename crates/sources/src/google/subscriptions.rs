//! Looks up the settings of a Pub/Sub subscription.

use std::sync::Arc;

use jiff::SignedDuration;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::client::Client;
use super::errors::Service;
use crate::error::SourceError;
use crate::sharing::Shared;

/// Pub/Sub deletes an unused subscription after this long, unless its expiration policy says otherwise.
const DEFAULT_EXPIRY_SECONDS: i64 = 31 * 86_400;

#[derive(Debug, PartialEq)]
pub(crate) struct Settings {
    /// This is set only if every message that is published to the topic reaches this subscription.
    pub topic: Option<Topic>,
    pub has_dead_letter_topic: bool,
    pub expires_after_seconds: Option<i64>,
}

/// A topic's project and ID.
pub(crate) type Topic = (String, String);

/// The settings that have been looked up, for as long as someone keeps them.
#[derive(Default)]
pub(crate) struct Subscriptions(Shared<String, Settings>);

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Subscription {
    topic: String,
    filter: String,
    message_transforms: Vec<Transform>,
    detached: bool,
    dead_letter_policy: Option<IgnoredAny>,
    expiration_policy: Option<ExpirationPolicy>,
}

#[derive(Deserialize)]
struct Transform {
    #[serde(default)]
    disabled: bool,
}

/// With no `ttl`, the subscription never expires.
#[derive(Deserialize)]
struct ExpirationPolicy {
    ttl: Option<SignedDuration>,
}

impl Subscriptions {
    pub fn known(&self, project: &str, id: &str) -> Option<Arc<Settings>> {
        self.0.find(&key(project, id))
    }

    pub async fn look_up(&self, client: &Client, project: &str, id: &str) -> Result<Arc<Settings>, SourceError> {
        let request = client.pubsub.get(&["v1", "projects", project, "subscriptions", id]);
        let subscription: Subscription = Service::PUBSUB.call(project, client.send(request)).await?;
        Ok(self.0.get(key(project, id), |_| false, || Arc::new(subscription.settings())))
    }
}

fn key(project: &str, id: &str) -> String {
    [project, id].join("/")
}

impl Subscription {
    fn settings(&self) -> Settings {
        let topic = self.topic.strip_prefix("projects/").and_then(|path| path.split_once("/topics/"));
        // A transform can drop messages, as a filter does, and a detached subscription receives none.
        let receives_all = self.filter.is_empty()
            && self.message_transforms.iter().all(|transform| transform.disabled)
            && !self.detached;
        let expiry = self.expiration_policy.as_ref().map(|policy| policy.ttl.map(|ttl| ttl.as_secs()));
        Settings {
            topic: topic.filter(|_| receives_all).map(|(project, id)| (project.into(), id.into())),
            has_dead_letter_topic: self.dead_letter_policy.is_some(),
            expires_after_seconds: expiry.unwrap_or(Some(DEFAULT_EXPIRY_SECONDS)).filter(|seconds| *seconds > 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use google_cloud_pubsub::model as library;
    use serde_json::{Value, json};

    use super::*;

    fn through_googles_library(mut fields: Value) -> Settings {
        fields.as_object_mut().unwrap().entry("topic").or_insert("projects/ads/topics/jobs".into());
        let answer = serde_json::to_string(&serde_json::from_value::<library::Subscription>(fields).unwrap()).unwrap();
        serde_json::from_str::<Subscription>(&answer).unwrap().settings()
    }

    #[test]
    fn the_topic_counts_only_if_all_of_its_messages_arrive() {
        let transform = |disabled: bool| json!({"javascriptUdf": {"functionName": "f"}, "disabled": disabled});
        for (fields, counts) in [
            (json!({"ackDeadlineSeconds": 10, "pushConfig": {}}), true),
            (json!({"messageTransforms": [transform(true)]}), true),
            (json!({"messageTransforms": [transform(true), transform(false)]}), false),
            (json!({"filter": "attributes.kind = \"wanted\""}), false),
            (json!({"detached": true}), false),
            (json!({"topic": "_deleted-topic_"}), false),
        ] {
            let expected = counts.then(|| ("ads".to_owned(), "jobs".to_owned()));
            assert_eq!(through_googles_library(fields.clone()).topic, expected, "{fields}");
        }
    }

    #[test]
    fn the_expiry_and_a_dead_letter_topic_are_read() {
        for (fields, expected) in [
            (json!({}), (Some(2_678_400), false)),
            (json!({"expirationPolicy": {}}), (None, false)),
            (json!({"expirationPolicy": {"ttl": "0s"}}), (None, false)),
            (json!({"expirationPolicy": {"ttl": "86400.5s"}}), (Some(86_400), false)),
            (json!({"expirationPolicy": {"ttl": "315576000000s"}}), (Some(315_576_000_000), false)),
            (json!({"deadLetterPolicy": {"deadLetterTopic": "projects/ads/topics/dead"}}), (Some(2_678_400), true)),
        ] {
            let settings = through_googles_library(fields.clone());
            assert_eq!((settings.expires_after_seconds, settings.has_dead_letter_topic), expected, "{fields}");
        }
    }
}
