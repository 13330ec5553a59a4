//! Watches the policies, workloads and other autoscalers of one namespace, or of all, and runs a task for each policy.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use forewarm_api::{ConditionReason, ConditionType, Mode, ScalingPolicy};
use futures::future::join_all;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Resource};
use tokio::sync::{Notify, watch};
use tracing::{error, info, warn};

use crate::boost;
use crate::context::Context;
use crate::kube_api::{Change, Key, Raw, follow};
use crate::latest::Latest;
use crate::policy_object::PolicyObject;
use crate::policy_task::{self, Inbox};
use crate::protection::{leftovers, may_protect};
use crate::readiness::Readiness;
use crate::status::StoredStatus;
use crate::target::{Claim, Kind, Precedence, ReplicasOwner, WATCHED_KINDS, Workload, WorkloadObject, Workloads};
use crate::task::Task;

struct Controller {
    context: Arc<Context>,
    namespace: Option<String>,
    workloads: Workloads,
    policies: RefCell<BTreeMap<Key, PolicyHandle>>,
    /// The tasks wait for the whole list, because only that shows which policy on a target is the oldest.
    listed: watch::Sender<bool>,
}

struct PolicyHandle {
    object: Latest<Arc<PolicyObject>>,
    stored: Latest<StoredStatus>,
    wake: Arc<Notify>,
    precedence: Precedence,
    _task: Task,
}

pub async fn run(context: Arc<Context>, namespace: Option<String>, readiness: Arc<Readiness>) {
    let controller = Controller {
        context,
        namespace,
        workloads: Workloads::default(),
        policies: RefCell::default(),
        listed: watch::Sender::new(false),
    };
    // Each watch holds a receiver until its first list has been tried.
    let untried = watch::Sender::new(());
    let policies = async {
        // Policies start last. One that started earlier could write beside an HPA that had not been listed yet.
        untried.closed().await;
        controller.follow_policies(&readiness).await;
    };
    tokio::join!(
        controller.follow_autoscalers(Kind::HorizontalPodAutoscaler, ("autoscaling", "v2"), untried.subscribe()),
        controller.follow_autoscalers(Kind::ScaledObject, ("keda.sh", "v1alpha1"), untried.subscribe()),
        join_all(WATCHED_KINDS.map(|kind| controller.follow_workloads(kind, untried.subscribe()))),
        policies,
        controller.remove_leftovers_each_term(),
        controller.lower_boosts_each_term(),
    );
}

impl Controller {
    fn api<K>(&self, resource: &ApiResource) -> Api<K>
    where
        K: Resource<DynamicType = ApiResource, Scope = kube::core::DynamicResourceScope>,
    {
        match &self.namespace {
            Some(namespace) => Api::namespaced_with(self.context.client.clone(), namespace, resource),
            None => Api::all_with(self.context.client.clone(), resource),
        }
    }

    async fn follow_autoscalers(&self, kind: Kind, (group, version): (&str, &str), tried: watch::Receiver<()>) {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &format!("{kind:?}")));
        let (mut tried, mut never_listed) = (Some(tried), kind == Kind::HorizontalPodAutoscaler);
        follow(self.api::<DynamicObject>(&resource), |change| match change {
            Change::Present(key, object) => {
                let target = &object.data["spec"]["scaleTargetRef"];
                let name = target["name"].as_str().unwrap_or_default();
                let target_kind = target["kind"].as_str().filter(|kind| !kind.is_empty()).unwrap_or("Deployment");
                let workload = Workload { kind: target_kind.to_owned(), key: key.with_name(name) };
                let restores_count = object.data["spec"]["advanced"]["restoreToOriginalReplicaCount"] == true;
                self.workloads.claims.set((kind, key), Some((workload, Claim { restores_count, ..Claim::default() })));
            }
            Change::Gone(key) => self.workloads.claims.set((kind, key), None),
            Change::Listed => {
                if std::mem::take(&mut never_listed) {
                    self.workloads.claims.set_hpa_list_error(None);
                }
                tried.take();
            }
            // A 404 only means that KEDA is not installed. If ScaledObjects may not be listed, their HPAs still show.
            Change::Failed(failure) => {
                if failure.code != Some(404) {
                    warn!(namespace = self.namespace, "Cannot watch {}: {failure}", resource.plural);
                }
                if never_listed {
                    self.workloads.claims.set_hpa_list_error(Some(failure));
                }
                tried.take();
            }
        })
        .await;
    }

    async fn follow_workloads(&self, kind: &'static str, tried: watch::Receiver<()>) {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("apps", "v1", kind));
        let (workload, scales, mut tried) =
            (|key| Workload { kind: kind.to_owned(), key }, &self.workloads.scales, Some(tried));
        follow(self.api::<WorkloadObject>(&resource), |change| {
            scales.set_unreliable(kind, matches!(change, Change::Failed(_)));
            match change {
                Change::Present(key, object) => {
                    let workload = workload(key);
                    self.workloads.claims.replicas_owned_by(&workload, ReplicasOwner::of(&object.metadata));
                    self.workloads.claims.workload_changed(&workload, object.metadata.generation);
                    scales.set(workload, Some(object));
                }
                Change::Gone(key) => {
                    self.workloads.claims.workload_changed(&workload(key.clone()), None);
                    scales.set(workload(key), None);
                }
                Change::Listed => drop(tried.take()),
                Change::Failed(failure) => {
                    warn!(namespace = self.namespace, "Cannot watch {}: {failure}", resource.plural);
                    tried.take();
                }
            }
        })
        .await;
    }

    async fn follow_policies(&self, readiness: &Readiness) {
        let mut arrivals = 0..;
        follow(self.api::<Raw>(&ApiResource::erase::<ScalingPolicy>(&())), |change| match change {
            Change::Present(key, raw) => {
                let mut policies = self.policies.borrow_mut();
                match policies.get(&key).filter(|known| known.object.lock().is_same_object(&raw)) {
                    Some(known) => {
                        known.stored.lock().update(&raw);
                        if known.object.lock().is_outdated_by(&raw) {
                            *known.object.lock() = Arc::new(PolicyObject::new(key, &raw));
                            known.wake.notify_one();
                            self.claim_for(known);
                        }
                    }
                    None => {
                        let new = self.start(key.clone(), &raw, arrivals.next().unwrap_or_default());
                        self.claim_for(&new);
                        policies.insert(key, new);
                    }
                }
            }
            Change::Gone(key) => {
                info!(
                    policy_namespace = key.namespace,
                    policy = key.name,
                    "The policy was deleted; replicas stay as they are"
                );
                self.policies.borrow_mut().remove(&key);
                self.workloads.claims.set((Kind::ScalingPolicy, key), None);
            }
            Change::Listed if !self.listed.send_replace(true) => readiness.namespace_is_listed(),
            Change::Listed => {}
            Change::Failed(failure) => {
                let cure = match failure.code {
                    Some(404) => "install the CRD with `forewarm crd | kubectl apply -f -`",
                    Some(401 | 403) => "let the operator list and watch them, or limit it with --namespaces",
                    _ => "Forewarm keeps trying",
                };
                error!(namespace = self.namespace, "Cannot watch ScalingPolicies: {failure}; {cure}");
            }
        })
        .await;
    }

    async fn remove_leftovers_each_term(&self) {
        let leader = &self.context.leader;
        let _ = self.listed.subscribe().wait_for(|listed| *listed).await;
        loop {
            leader.term_started().await;
            let protects =
                |(key, policy): (&Key, &PolicyHandle)| may_protect(&policy.object.lock()).then(|| key.clone());
            let still_protecting = self.policies.borrow().iter().filter_map(protects).collect();
            leader.spawn(leftovers::remove_unless_protected(
                self.context.pod_client.clone(),
                self.namespace.clone(),
                still_protecting,
            ));
            leader.for_this_term(std::future::pending()).await;
        }
    }

    async fn lower_boosts_each_term(&self) {
        let Context { client, leader, resize_failures, .. } = &*self.context;
        loop {
            leader.term_started().await;
            let lowering = boost::lower_when_warm(client.clone(), leader, self.namespace.as_deref(), resize_failures);
            leader.for_this_term(lowering).await;
        }
    }

    fn start(&self, key: Key, raw: &Raw, arrival: u64) -> PolicyHandle {
        let stored = Latest::new(StoredStatus::of(raw));
        let precedence = Precedence {
            created: raw.metadata.creation_timestamp.as_ref().map_or(0, |created| created.0.as_second()),
            was_giving_way: (stored.lock().status())
                .condition(ConditionType::ScalingActive)
                .is_none_or(|active| active.reason == ConditionReason::OtherAutoscaler),
            arrival,
        };
        let (object, wake) = (Latest::new(Arc::new(PolicyObject::new(key, raw))), Arc::new(Notify::new()));
        let listed = self.listed.subscribe();
        let inbox = Inbox {
            object: object.clone(),
            stored_status: stored.clone(),
            wake: wake.clone(),
            workloads: self.workloads.clone(),
        };
        let context = self.context.clone();
        let task = Task::supervise(move || {
            let (context, inbox, mut listed) = (context.clone(), inbox.clone(), listed.clone());
            async move {
                if listed.wait_for(|listed| *listed).await.is_ok() {
                    policy_task::run(context, inbox).await;
                }
            }
        });
        PolicyHandle { object, stored, wake, precedence, _task: task }
    }

    /// A policy with invalid parts keeps its claim, or a younger one would take the target over.
    fn claim_for(&self, handle: &PolicyHandle) {
        let object = handle.object.lock();
        let claim = object.policy.as_ref().ok().map(|policy| {
            let target = &policy.spec.scale_target_ref;
            let key = object.key.with_name(&target.name);
            let is_passive = policy.spec.mode == Mode::Observe;
            (
                Workload { kind: target.kind.clone(), key },
                Claim {
                    precedence: handle.precedence,
                    is_passive,
                    restores_count: false,
                    wake: Some(handle.wake.clone()),
                },
            )
        });
        self.workloads.claims.set((Kind::ScalingPolicy, object.key.clone()), claim);
    }
}
