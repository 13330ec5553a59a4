//! The error of a failed poll, and helpers that word it.

use std::fmt;
use std::time::Duration;

/// The time limit of each call. The client libraries do not retry, because the next poll does.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_QUOTE_CHARS: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub struct SourceError {
    pub cause: Cause,
    /// Says what happened, and then how to fix it.
    pub message: String,
}

/// This is a metric label, so the set of causes is small and fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Credentials,
    Denied,
    NotFound,
    Throttled,
    Unavailable,
    Timeout,
    Partial,
    Configuration,
}

impl SourceError {
    pub(crate) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into() }
    }

    /// The error of a shared call that panicked, and so gave no answer.
    pub fn lost() -> Self {
        Self::new(Cause::Unavailable, "the poll was lost to a bug in Forewarm; report the operator's log")
    }
}

impl fmt::Display for SourceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// This lets the DNS resolver return it through an HTTP client, whose caller finds it in the chain of causes.
impl std::error::Error for SourceError {}

pub(crate) fn misconfigured(message: impl fmt::Display) -> SourceError {
    SourceError::new(Cause::Configuration, message.to_string())
}

/// Puts another system's text on one line, and shortens it to leave room for the advice that follows it.
pub fn quote(text: &str) -> String {
    let line = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = line.collect::<Vec<_>>().join(" ");
    line.trim_end_matches('.').chars().take(MAX_QUOTE_CHARS).collect()
}

/// The innermost error says what happened, such as "Connection refused".
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    quote(&std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string())
}
