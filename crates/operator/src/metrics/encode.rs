//! Writes a metric family in Prometheus's text format.
//!
//! The `prometheus` crate builds each series as an object before it encodes it. With 60 series for each of 1,000
//! policies, that took a sixth of the operator's CPU.

use std::fmt::Write;

use crate::kube_api::Key;

pub struct Family<Values> {
    name: &'static str,
    help: &'static str,
    kind: &'static str,
    /// Adds the family's series for one policy, or for the process.
    collect: fn(&Values, &mut Series),
}

/// Takes the series of one family.
pub struct Series<'a> {
    name: &'static str,
    /// The labels that name the policy, from `policy_labels`.
    policy: &'a str,
    text: &'a mut String,
}

impl<Values> Family<Values> {
    pub const fn gauge(name: &'static str, help: &'static str, collect: fn(&Values, &mut Series)) -> Self {
        Self { name, help, kind: "gauge", collect }
    }

    pub const fn counter(name: &'static str, help: &'static str, collect: fn(&Values, &mut Series)) -> Self {
        Self { name, help, kind: "counter", collect }
    }

    pub fn header(&self) -> String {
        let Self { name, help, kind, .. } = self;
        format!("# HELP {name} {help}\n# TYPE {name} {kind}\n")
    }

    pub fn write(&self, values: &Values, policy: &str, text: &mut String) {
        (self.collect)(values, &mut Series { name: self.name, policy, text });
    }
}

pub fn policy_labels(key: &Key) -> Box<str> {
    let mut text = String::new();
    write_label(&mut text, "policy", &key.name);
    write_label(&mut text, "policy_namespace", &key.namespace);
    text.into()
}

impl Series<'_> {
    /// An unknown value gets no series, because it must never read as 0. The labels must be in alphabetical order.
    pub fn add(&mut self, labels: &[(&str, &str)], value: Option<impl Into<f64>>) {
        value.into_iter().for_each(|value| self.write(labels, value.into()));
    }

    pub fn add_count(&mut self, labels: &[(&str, &str)], count: u64) {
        self.write(labels, count as f64);
    }

    fn write(&mut self, labels: &[(&str, &str)], value: f64) {
        let (text, (before, after)) = (&mut *self.text, labels.split_at(labels.partition_point(|it| it.0 < "policy")));
        text.push_str(self.name);
        if !labels.is_empty() || !self.policy.is_empty() {
            text.push('{');
            before.iter().for_each(|(name, value)| write_label(text, name, value));
            text.push_str(self.policy);
            after.iter().for_each(|(name, value)| write_label(text, name, value));
            text.pop();
            text.push('}');
        }
        // Most values are whole, and an integer is several times quicker to format.
        let whole = value as i64;
        let _ = if whole as f64 == value { writeln!(text, " {whole}") } else { writeln!(text, " {value}") };
    }
}

/// Ends with a comma.
fn write_label(text: &mut String, name: &str, value: &str) {
    text.push_str(name);
    text.push_str("=\"");
    if value.bytes().any(|byte| matches!(byte, b'\\' | b'"' | b'\n')) {
        text.push_str(&value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
    } else {
        text.push_str(value);
    }
    text.push_str("\",");
}
