//! Turns Google's failures into messages that say what happened and how to fix it.

use crate::error::{Cause, SourceError, TIMEOUT, quote, root_cause};

const RETRY_ADVICE: &str = "Forewarm keeps trying; if it lasts, check Google Cloud's status and the operator's network";

pub(crate) struct Service {
    name: &'static str,
    role: &'static str,
}

pub(crate) enum Failure {
    Refused {
        code: u16,
        said: Option<String>,
    },
    /// Each of these two has the cause.
    NoCredentials(String),
    Unreadable(String),
}

impl Failure {
    pub fn unreadable(error: &(dyn std::error::Error + 'static)) -> Self {
        Self::Unreadable(root_cause(error))
    }
}

impl Service {
    pub const MONITORING: Self = Self { name: "Cloud Monitoring", role: "roles/monitoring.viewer" };
    pub const PUBSUB: Self = Self { name: "Pub/Sub", role: "roles/pubsub.viewer" };

    pub async fn call<T>(
        &self,
        project: &str,
        call: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, SourceError> {
        match tokio::time::timeout(TIMEOUT, call).await {
            Ok(answer) => answer.map_err(|error| self.explain(project, error)),
            Err(_) => Err(SourceError::new(
                Cause::Timeout,
                format!("{} did not answer within {TIMEOUT:?}; {RETRY_ADVICE}", self.name),
            )),
        }
    }

    fn explain(&self, project: &str, failure: Failure) -> SourceError {
        let Self { name, role } = self;
        let (code, said) = match failure {
            Failure::Refused { code, said } => (code, said),
            Failure::NoCredentials(cause) => return no_credentials(&cause),
            Failure::Unreadable(cause) => {
                return SourceError::new(
                    Cause::Unavailable,
                    format!("{name} could not be read ({cause}); {RETRY_ADVICE}"),
                );
            }
        };
        let (cause, cure) = match code {
            401 => (Cause::Credentials, "check the operator's Workload Identity or key".to_owned()),
            403 => (Cause::Denied, format!("grant the operator {role} on project {project}, and enable the API there")),
            404 => (Cause::NotFound, format!("check that {project} is the right project ID")),
            429 => (Cause::Throttled, "raise the API's quota, or the operator's --monitoring-interval".to_owned()),
            400..500 => (Cause::Configuration, "check the project and the subscription".to_owned()),
            _ => (Cause::Unavailable, RETRY_ADVICE.to_owned()),
        };
        let said = said.map(|said| format!(" ({})", quote(&said))).unwrap_or_default();
        SourceError::new(cause, format!("{name} answered {code}{said}; {cure}"))
    }
}

pub(super) fn no_credentials(cause: &str) -> SourceError {
    let cure = "on GKE turn on Workload Identity, and elsewhere set GOOGLE_APPLICATION_CREDENTIALS";
    SourceError::new(Cause::Credentials, format!("the operator has no Google credentials ({cause}); {cure}"))
}

pub(super) fn partial(detail: &str) -> SourceError {
    SourceError::new(
        Cause::Partial,
        format!("Cloud Monitoring answered only in part ({}); {RETRY_ADVICE}", quote(detail)),
    )
}
