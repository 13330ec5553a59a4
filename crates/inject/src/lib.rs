//! Adds the warm-up gate to a pod or a pod template, and the CPU boost to a pod. It is pure, and works on JSON so that
//! unknown fields survive.

mod arguments;
mod boost;
mod containers;
mod cpu_limits;
mod drain;
mod environment;
mod json;
mod network;
mod preconditions;
mod resources;
mod security_context;
#[cfg(test)]
mod tests;
mod volumes;

use forewarm_api::{Gate, GateHint, Spec};
use forewarm_gate_core::hosts::pubsub_hosts;
use forewarm_gate_core::layout::{BINARY_IN_IMAGE, COUNTER_COPIER, SIDECAR, SKIPPED_ANNOTATION, TRUST_STEP};
use serde_json::Value;

pub use self::boost::{BoostRecord, with_boost, without_boost_because};
use self::containers::ContainerBuilder;
pub use self::containers::Options;
pub use self::cpu_limits::{CpuLimits, ExtraCpu};
use self::json::{append, edit_list, items, named, text};
pub use self::resources::{Amounts, Resources};

pub const DEFAULT_IMAGE: &str = concat!("localhost/forewarm:", env!("CARGO_PKG_VERSION"));
const DEFAULT_CONTAINER_ANNOTATION: &str = "kubectl.kubernetes.io/default-container";

/// Returns the pod with this gate, which replaces any earlier one. An error says why the pod cannot have a gate, and
/// how to fix that.
pub fn with_gate(pod: &Value, policy: &Spec, gate: &Gate, options: &Options) -> Result<Value, String> {
    let mut pod = without_gate(pod)?;
    let hosts = pubsub_hosts(&gate.hosts);
    let index = application(&pod, policy, Some(gate))?;
    let app = pod["spec"]["containers"][index].clone();
    preconditions::check(&pod["spec"], &app, &hosts)?;

    let builder = ContainerBuilder { spec: &pod["spec"], app: &app, options };
    let sidecar = builder.sidecar(arguments::for_sidecar(policy, gate, &pod["spec"], &app)?);
    let last_steps: Vec<Value> = builder.counter_copier().into_iter().chain([builder.trust_step()]).collect();
    edit_list(&mut pod["spec"], "initContainers", |steps| steps.insert(0, sidecar));
    append(&mut pod["spec"], "initContainers", last_steps);

    network::add(&mut pod["spec"], &hosts);
    volumes::add(&mut pod, index);
    environment::add(&mut pod["spec"]["containers"][index]);
    if gate.drain {
        drain::add(&mut pod["spec"], index);
    }
    json::set_annotation(&mut pod, SKIPPED_ANNOTATION, None);
    Ok(pod)
}

/// Tells the gate that `with_gate` has just added what other pods have measured. `initialMessages` overrules that.
pub fn with_hints(mut pod: Value, gate: &Gate, hints: &[GateHint]) -> Value {
    if gate.initial_messages.is_none() {
        append(&mut pod["spec"]["initContainers"][0], "args", hints.iter().map(|hint| arguments::hint(hint).into()));
    }
    pod
}

/// Returns the pod with its gate removed. Edits made since the gate was added are kept.
pub fn without_gate(pod: &Value) -> Result<Value, String> {
    json::check_shape(pod)?;
    let mut pod = pod.clone();
    let Some(sidecar) = sidecar_of(&pod).cloned() else { return Ok(pod) };
    let trust_step = named(&pod["spec"]["initContainers"], TRUST_STEP).cloned().unwrap_or_default();
    edit_list(&mut pod["spec"], "initContainers", |steps| {
        steps.retain(|step| ![SIDECAR, TRUST_STEP, COUNTER_COPIER].contains(&text(&step["name"])));
    });
    edit_list(&mut pod["spec"], "containers", |containers| {
        containers.iter_mut().for_each(|container| environment::remove(container, &trust_step));
    });
    network::remove(&mut pod["spec"], &pubsub_hosts(&arguments::hosts_of(&sidecar)));
    drain::remove(&mut pod["spec"]);
    volumes::remove(&mut pod);
    Ok(pod)
}

/// Returns the name of the first container, if it gets the gate only because the pod has several and nothing names one.
pub fn guessed_application<'a>(pod: &'a Value, policy: &Spec, gate: &Gate) -> Option<&'a str> {
    let is_configured = configured_application(policy, Some(gate)).is_some() || default_container(pod).is_some();
    match items(&pod["spec"]["containers"]) {
        [first, _, ..] if !is_configured => Some(text(&first["name"])),
        _ => None,
    }
}

pub fn has_gate(pod: &Value) -> bool {
    sidecar_of(pod).is_some()
}

/// Returns the pod with an annotation that says why it has no gate.
pub fn with_reason(pod: &Value, reason: &str) -> Value {
    with_annotation(pod, SKIPPED_ANNOTATION, reason)
}

fn with_annotation(pod: &Value, key: &str, value: &str) -> Value {
    let mut pod = pod.clone();
    if json::check_shape(&pod).is_ok() {
        json::set_annotation(&mut pod, key, Some(value));
    }
    pod
}

fn sidecar_of(pod: &Value) -> Option<&Value> {
    named(&pod["spec"]["initContainers"], SIDECAR).filter(|sidecar| sidecar["command"][0] == BINARY_IN_IMAGE)
}

/// Returns the index of the container that consumes messages.
fn application(pod: &Value, policy: &Spec, gate: Option<&Gate>) -> Result<usize, String> {
    let Some((field, wanted)) = configured_application(policy, gate) else {
        return Ok(default_container(pod).unwrap_or(0));
    };
    let names = container_names(pod);
    names.iter().position(|name| *name == wanted).ok_or_else(|| {
        format!("the pod has no container {wanted:?}; set the policy's {field} to one of: {}", names.join(", "))
    })
}

/// Returns the policy field that names the application container, and that name.
fn configured_application<'a>(policy: &'a Spec, gate: Option<&'a Gate>) -> Option<(&'static str, &'a str)> {
    let by_cpu = || Some(("cpu.container", policy.cpu.as_ref()?.container.as_deref()?));
    gate.and_then(|gate| gate.container.as_deref()).map(|name| ("warmup.gate.container", name)).or_else(by_cpu)
}

/// Like kubectl, this ignores an annotation that names no existing container.
fn default_container(pod: &Value) -> Option<usize> {
    let wanted = text(&pod["metadata"]["annotations"][DEFAULT_CONTAINER_ANNOTATION]);
    container_names(pod).iter().position(|name| *name == wanted)
}

fn container_names(pod: &Value) -> Vec<&str> {
    items(&pod["spec"]["containers"]).iter().map(|container| text(&container["name"])).collect()
}
