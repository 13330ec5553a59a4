//! `forewarm inject`

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::Value;

use super::manifests::{Manifest, is_list, policies_among};
use super::{documents, input, tell};
use crate::api::{Gate, Mode, Spec};
use crate::inject::{
    Amounts, DEFAULT_IMAGE, Options, Resources, guessed_application, has_gate, with_gate, without_gate,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// YAML or JSON files with workloads and their policies, or - for stdin. Other kinds are printed as they are
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,

    /// Forewarm's image, which the workload must be able to pull
    #[arg(long, value_name = "IMAGE", default_value = DEFAULT_IMAGE, value_parser = image)]
    image: String,

    #[command(flatten)]
    resources: ResourceArguments,
}

#[derive(clap::Args)]
pub struct ResourceArguments {
    /// The requests of each of the gate's containers, such as cpu=50m,memory=32Mi
    #[arg(long, value_name = "AMOUNTS")]
    gate_requests: Option<Amounts>,

    /// Their limits [default: generous ones, for the resources that the application limits]
    #[arg(long, value_name = "AMOUNTS")]
    gate_limits: Option<Amounts>,
}

impl From<ResourceArguments> for Resources {
    fn from(ResourceArguments { gate_requests, gate_limits }: ResourceArguments) -> Self {
        Self { requests: gate_requests.unwrap_or_default(), limits: gate_limits.unwrap_or_default() }
    }
}

pub fn image(text: &str) -> Result<String, &'static str> {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c));
    is_plain.then(|| text.to_owned()).ok_or("write an image such as registry.example.com/forewarm:1.0")
}

pub fn run(arguments: Arguments) -> Result<()> {
    let options = Options { image: arguments.image, resources: arguments.resources.into() };
    let source = arguments.files.iter().map(|file| input::name(file)).collect::<Vec<_>>().join(" + ");
    let mut documents = Vec::new();
    for file in &arguments.files {
        documents.extend(documents::read(file)?);
    }
    let policies = policies_among(documents.iter().map(|document| document.value.clone()).collect(), &source)?;
    let objects = documents.iter_mut().flat_map(|document| objects_in(&mut document.value)).collect();
    update(objects, &policies, &options).map_err(|error| anyhow!("{source}: {error}"))?;
    Ok(std::io::stdout().write_all(documents::print(&documents)?.as_bytes())?)
}

fn objects_in(document: &mut Value) -> Vec<&mut Value> {
    let content = if is_list(document) { &mut document["items"] } else { document };
    match content {
        Value::Array(items) => items.iter_mut().flat_map(objects_in).collect(),
        object => vec![object],
    }
}

fn update(mut objects: Vec<&mut Value>, policies: &[Manifest], options: &Options) -> Result<()> {
    let (mut gated, mut ungated) = (BTreeMap::new(), Vec::new());
    for manifest in policies {
        let spec = &manifest.policy.as_ref().map_err(|problems| anyhow!("{manifest}: {problems}"))?.spec;
        let (targets, target) = (targets_of(manifest, spec, &objects), &spec.scale_target_ref);
        let Some(gate) = &spec.warmup.gate else {
            ungated.extend(targets);
            continue;
        };
        ensure!(
            !targets.is_empty(),
            "policy {manifest} is for {} {} of {}, which is not there{}; \
             pass its manifest too, or check the namespace and spec.scaleTargetRef",
            target.kind,
            target.name,
            target.api_version,
            candidates(&objects)
        );
        for index in targets {
            if let Some(other) = gated.insert(index, manifest) {
                bail!("policies {other} and {manifest} both give {} a gate; keep one", label(objects[index]));
            }
            add(objects[index], spec, gate, options)?;
        }
    }
    ungated.retain(|index| !gated.contains_key(index) && has_gate(&objects[*index]["spec"]["template"]));
    ensure!(
        !gated.is_empty() || !ungated.is_empty(),
        "no policy asks for a gate; add `gate: {{}}` under spec.warmup in the workload's ScalingPolicy"
    );
    for index in ungated {
        let (name, template) = (label(objects[index]), &mut objects[index]["spec"]["template"]);
        *template = without_gate(template).map_err(|reason| anyhow!("{name}: {reason}"))?;
        tell(&format!("warning: {name}: its policy has no warmup.gate, so its gate was removed"));
    }
    Ok(())
}

/// A manifest with no namespace goes wherever kubectl is told, so it pairs with any, unless there is an exact match.
fn targets_of(manifest: &Manifest, spec: &Spec, objects: &[&mut Value]) -> Vec<usize> {
    let (target, namespace) = (&spec.scale_target_ref, manifest.namespace.as_deref());
    let group = |version: &str| version.rsplit_once('/').map(|(group, _)| group.to_owned());
    let is_named = |object: &Value| {
        object["kind"] == target.kind
            && object["metadata"]["name"] == target.name
            && object["apiVersion"].as_str().and_then(group) == group(&target.api_version)
    };
    let namespace_of = |index: usize| objects[index]["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
    let named = (0..objects.len()).filter(|index| is_named(objects[*index]));
    let (exact, mut others): (Vec<_>, Vec<_>) = named.partition(|index| namespace_of(*index) == namespace);
    others.retain(|index| namespace.is_none() || namespace_of(*index).is_none());
    if exact.is_empty() { others } else { exact }
}

fn add(workload: &mut Value, spec: &Spec, gate: &Gate, options: &Options) -> Result<()> {
    let name = label(workload);
    let Some(template) = workload.pointer_mut("/spec/template").filter(|template| template.is_object()) else {
        bail!("{name} has no spec.template; check its indentation, or label its pods for the webhook");
    };
    *template = with_gate(template, spec, gate, options).map_err(|why| anyhow!("{name} cannot have a gate: {why}"))?;
    let guess = guessed_application(template, spec, gate).map(|first| {
        format!("the gate is for its first container, {first}; set warmup.gate.container to the one that consumes")
    });
    let observing = "the policy's mode is Observe, but a gate in the manifest still limits what cold pods receive";
    let observing = (spec.mode == Mode::Observe).then(|| observing.to_owned());
    for warning in gate.rollout_warnings(workload).into_iter().chain(guess).chain(observing) {
        tell(&format!("warning: {name}: {warning}"));
    }
    Ok(())
}

/// The first few workloads that are there, so that a typo shows.
fn candidates(objects: &[&mut Value]) -> String {
    let describe = |workload: &&mut Value| {
        format!("{} of {}", label(workload), workload["apiVersion"].as_str().unwrap_or("no apiVersion"))
    };
    let workloads = objects.iter().filter(|object| object["spec"]["template"].is_object());
    let found: Vec<String> = workloads.take(5).map(describe).collect();
    if found.is_empty() { String::new() } else { format!(" (found {})", found.join(", ")) }
}

fn label(workload: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    format!("{} {}", text(&workload["kind"]), text(&workload["metadata"]["name"]))
}
