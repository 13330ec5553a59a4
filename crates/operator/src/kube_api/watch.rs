//! Watches one kind of object for ever, through errors and relists.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{DynamicObject, ListParams};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

use super::call::{ApiError, call};
use super::key::Key;
use crate::backoff::Backoff;

/// The server ends each watch after this long, so a longer silence is a dead connection.
const WATCH_SECONDS: u32 = 60;
pub const READ_TIMEOUT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 15);
/// A page is held whole while it is decoded, and its connection keeps a buffer of that size afterwards.
pub const PAGE_SIZE: u32 = 40;
/// For each page, etcd counts all the objects after it. So a list that reaches this length is counted, and if it is far
/// longer, it starts again with pages that are large enough for it to have `MOST_PAGES`.
const LONG_LIST: u64 = 200;
const MOST_PAGES: i64 = 75;
const LARGEST_PAGE: i64 = 500;
pub const RETRY: Backoff = Backoff::between(Duration::from_millis(250), Duration::from_secs(10));
const EXPIRED: u16 = 410;

pub enum Change<K> {
    Present(Key, K),
    Gone(Key),
    /// A full list has been delivered.
    Listed,
    /// Repeats of the same failure are left out.
    Failed(ApiError),
}

pub async fn follow<K>(api: Api<K>, on_change: impl FnMut(Change<K>))
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    follow_selected(api, watcher::Config::default(), on_change).await;
}

/// Watches one object, which needs RBAC rights on that name only.
pub async fn follow_one(api: Api<DynamicObject>, name: &str, on_change: impl FnMut(Change<DynamicObject>)) {
    follow_selected(api, watcher::Config::default().fields(&format!("metadata.name={name}")), on_change).await;
}

pub async fn follow_selected<K>(api: Api<K>, selection: watcher::Config, mut on_change: impl FnMut(Change<K>))
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    // A relist reports no deletions, so an object that it leaves out was deleted.
    let (mut known, mut unconfirmed) = (BTreeSet::new(), BTreeSet::new());
    follow_events(api, selection, |event| match event {
        Ok(Event::Init) => unconfirmed.append(&mut known),
        Ok(Event::Apply(object) | Event::InitApply(object)) => {
            let key = Key::of(&object);
            unconfirmed.remove(&key);
            known.insert(key.clone());
            on_change(Change::Present(key, object));
        }
        Ok(Event::Delete(object)) => {
            known.remove(&Key::of(&object));
            on_change(Change::Gone(Key::of(&object)));
        }
        Ok(Event::InitDone) => {
            std::mem::take(&mut unconfirmed).into_iter().for_each(|key| on_change(Change::Gone(key)));
            on_change(Change::Listed);
        }
        Err(failure) => on_change(Change::Failed(failure)),
    })
    .await;
}

/// For a caller that keeps only some of the objects, and works out for itself which of them have gone.
pub async fn follow_events<K>(
    api: Api<K>,
    selection: watcher::Config,
    mut on_event: impl FnMut(Result<Event<K>, ApiError>),
) where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let selection = selection.timeout(WATCH_SECONDS);
    let start = |page_size| watcher::watcher(api.clone(), selection.clone().page_size(page_size)).boxed();
    let (mut events, mut listed) = (start(PAGE_SIZE), 0);
    let (mut retry, mut last_failure) = (RETRY, None);
    while let Some(event) = events.next().await {
        match event {
            Ok(event) => {
                if !matches!(event, Event::Init) {
                    (retry, last_failure) = (RETRY, None);
                }
                let is_listed = matches!(event, Event::InitApply(_));
                on_event(Ok(event));
                listed += u64::from(is_listed);
                if is_listed
                    && listed == LONG_LIST
                    && let Some(page_size) = Box::pin(larger_page_size(&api)).await
                {
                    events = start(page_size);
                }
            }
            Err(error) => {
                let failure = ApiError::of(&error);
                if failure.code != Some(EXPIRED) && last_failure.replace(failure.clone()).as_ref() != Some(&failure) {
                    on_event(Err(failure));
                }
                retry.pause().await;
            }
        }
    }
}

async fn larger_page_size<K: Clone + DeserializeOwned + Debug>(api: &Api<K>) -> Option<u32> {
    let count = call(api.list(&ListParams::default().limit(1))).await.ok()?.metadata.remaining_item_count?;
    u32::try_from((count / MOST_PAGES).min(LARGEST_PAGE)).ok().filter(|size| *size > 2 * PAGE_SIZE)
}
