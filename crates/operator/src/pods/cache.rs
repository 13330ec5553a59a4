//! The pod watches that policies share. A pod that no policy selects is dropped as it arrives.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kube::api::{ApiResource, GroupVersionKind, ListParams};
use kube::core::Selector;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};
use tokio::sync::{Notify, Semaphore, watch};

use super::subscriber::{PodQuery, Subscriber};
use super::summary::Pods;
use crate::kube_api::{ApiError, Key, PAGE_SIZE, RETRY, Raw, call, follow_events};
use crate::task::Task;

/// Beyond this, one watch of the whole cluster costs less than a connection for each namespace.
const MAX_NAMESPACE_WATCHES: usize = 16;
const MAX_CONCURRENT_LISTS: usize = 4;

pub struct PodCache {
    client: Client,
    may_watch_all: bool,
    lists: Semaphore,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// The keys are the namespace, and then the number of the registration.
    subscribers: BTreeMap<String, BTreeMap<u64, Subscriber>>,
    last_number: u64,
    /// The key is the namespace, or `None` for the one watch of the whole cluster.
    watches: BTreeMap<Option<String>, Watch>,
}

struct Watch {
    /// Whether the watch has begun to deliver pods, so that a new subscriber needs a list of its own.
    has_delivered: bool,
    failure: Option<ApiError>,
    _task: Task,
}

/// Keeps `pods` up to date until it is dropped.
pub struct Subscription {
    pub query: PodQuery,
    pub pods: watch::Receiver<Pods>,
    _registration: Arc<Registration>,
    own_list: Option<Task>,
}

struct Registration {
    cache: Arc<PodCache>,
    policy: Key,
    number: u64,
}

impl PodCache {
    pub fn new(client: Client, may_watch_all: bool) -> Self {
        Self { client, may_watch_all, lists: Semaphore::new(MAX_CONCURRENT_LISTS), table: Mutex::default() }
    }

    pub fn subscribe(self: Arc<Self>, policy: Key, query: PodQuery, wake: Arc<Notify>) -> Subscription {
        let (seen, pods) = watch::channel(Pods::default());
        let registration = Arc::new(self.register(policy, Subscriber::new(query.clone(), seen, wake)));
        let own_list = registration.needs_own_list().then(|| {
            let (registration, selector) = (registration.clone(), query.selector.clone());
            Task::supervise(move || registration.clone().list_until_done(selector.clone()))
        });
        Subscription { query, pods, _registration: registration, own_list }
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn api(&self, namespace: Option<&str>) -> Api<Raw> {
        let (client, pods) = (self.client.clone(), ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "Pod")));
        match namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &pods),
            None => Api::all_with(client, &pods),
        }
    }

    fn register(self: Arc<Self>, policy: Key, mut subscriber: Subscriber) -> Registration {
        let (mut table, namespace) = (self.table(), &policy.namespace);
        let has_too_many = table.watches.len() >= MAX_NAMESPACE_WATCHES && !table.subscribers.contains_key(namespace);
        if self.may_watch_all && has_too_many {
            table.watches.clear();
        }
        let is_for_all = self.may_watch_all && has_too_many || table.watches.contains_key(&None);
        let shared = table.watches.entry((!is_for_all).then(|| namespace.clone())).or_insert_with_key(|scope| Watch {
            has_delivered: false,
            failure: None,
            _task: Task::spawn(self.clone().run_watch(scope.clone())),
        });
        if !shared.has_delivered {
            subscriber.begin_shared_list();
            shared.failure.iter().for_each(|failure| subscriber.fail(failure));
        }
        table.last_number += 1;
        let number = table.last_number;
        table.subscribers.entry(namespace.clone()).or_default().insert(number, subscriber);
        drop(table);
        Registration { cache: self, policy, number }
    }

    async fn run_watch(self: Arc<Self>, scope: Option<String>) {
        let api = self.api(scope.as_deref());
        follow_events(api, watcher::Config::default(), |event| self.table().deliver(&scope, event)).await;
    }
}

impl Table {
    fn deliver(&mut self, scope: &Option<String>, event: Result<Event<Raw>, ApiError>) {
        let Some(shared) = self.watches.get_mut(scope) else { return };
        let (pod, is_present) = match &event {
            Ok(Event::Apply(pod) | Event::InitApply(pod)) => (Some(pod), true),
            Ok(Event::Delete(pod)) => (Some(pod), false),
            _ => (None, false),
        };
        let namespaces = match pod.map_or(scope, |pod| &pod.metadata.namespace) {
            Some(namespace) => self.subscribers.range_mut::<String, _>(namespace..=namespace),
            None => self.subscribers.range_mut::<String, _>(..),
        };
        let subscribers = namespaces.flat_map(|(_, subscribers)| subscribers.values_mut());
        match &event {
            Ok(Event::Init) => subscribers.for_each(Subscriber::begin_shared_list),
            Ok(Event::InitDone) => subscribers.for_each(Subscriber::end_shared_list),
            Ok(_) => {
                let name = pod.map(Raw::name_any).unwrap_or_default();
                subscribers.for_each(|subscriber| subscriber.update(&name, pod.filter(|_| is_present)));
            }
            Err(failure) => subscribers.for_each(|subscriber| subscriber.fail(failure)),
        }
        match event {
            Ok(Event::Init) => shared.has_delivered = false,
            Ok(_) => (shared.has_delivered, shared.failure) = (true, None),
            Err(failure) => shared.failure = Some(failure),
        }
    }
}

impl Subscription {
    /// A task that has ended keeps its memory for as long as its handle is kept.
    pub fn forget_ended_list(&mut self) {
        self.own_list.take_if(|task| task.has_ended());
    }
}

impl Registration {
    fn needs_own_list(&self) -> bool {
        self.with(|subscriber| subscriber.needs_own_list()) == Some(true)
    }

    async fn list_until_done(self: Arc<Self>, selector: Arc<Selector>) {
        let (selector, mut retry) = (selector.to_string(), RETRY);
        while self.needs_own_list() {
            if let Err(failure) = Box::pin(self.list(&selector)).await {
                self.with(|subscriber| subscriber.fail(&failure));
                retry.pause().await;
            }
        }
    }

    fn with<T>(&self, act: impl FnOnce(&mut Subscriber) -> T) -> Option<T> {
        Some(act(self.cache.table().subscribers.get_mut(&self.policy.namespace)?.get_mut(&self.number)?))
    }

    async fn list(&self, selector: &str) -> Result<(), ApiError> {
        let _permit = self.cache.lists.acquire().await;
        let (api, mut page) =
            (self.cache.api(Some(&self.policy.namespace)), ListParams::default().labels(selector).limit(PAGE_SIZE));
        loop {
            let pods = call(api.list(&page)).await?;
            page.continue_token = pods.metadata.continue_.filter(|token| !token.is_empty());
            self.with(|subscriber| subscriber.take_own_page(&pods.items, page.continue_token.is_none()));
            if page.continue_token.is_none() {
                return Ok(());
            }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut table = self.cache.table();
        let Some(subscribers) = table.subscribers.get_mut(&self.policy.namespace) else { return };
        subscribers.remove(&self.number);
        if subscribers.is_empty() {
            table.subscribers.remove(&self.policy.namespace);
            table.watches.remove(&Some(self.policy.namespace.clone()));
        }
        if table.subscribers.is_empty() {
            table.watches.clear();
        }
    }
}
