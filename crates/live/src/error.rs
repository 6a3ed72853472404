//! Why a call or a step did not succeed.

use std::error::Error as StdError;

use aws_smithy_types::error::ErrorMetadata;
use ekshift_core::syntax::InputError;

use crate::journal::JournalError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `permission` is an IAM action, or a Kubernetes verb and resource.
    #[error("{permission} was denied")]
    Denied { permission: String },
    #[error("the AWS credentials do not work: {0}")]
    Credentials(String),
    #[error("Kubernetes does not accept the token of {0}")]
    Unauthenticated(String),
    #[error("{action} failed: {code}: {message}")]
    Aws { action: String, code: String, message: String },
    #[error("Kubernetes answered {request} with {status}: {message}")]
    Kube { request: String, status: u16, message: String },
    #[error("no answer from {what}: {cause}")]
    Unreachable { what: String, cause: String },
    /// The step was carried out and its result is wrong, so `apply` undoes it.
    #[error("{0}")]
    CheckFailed(String),
    /// Someone else changed what the step was about to change. Nothing is undone.
    #[error("{0}")]
    Changed(String),
    /// Someone else keeps the run from doing its work.
    #[error("{0}")]
    Disturbed(String),
    #[error("the cluster is locked by {0}")]
    Locked(String),
    #[error("gave up waiting for {0}")]
    TimedOut(String),
    #[error("a signal asked for it")]
    Interrupted,
    /// Any other reason not to go on. Nothing is undone.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Input(#[from] InputError),
}

impl Error {
    /// The error code of an AWS service, such as `ResourceInUseException`.
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Aws { code, .. } => Some(code),
            _ => None,
        }
    }

    /// The HTTP status of a Kubernetes error.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Kube { status, .. } => Some(*status),
            _ => None,
        }
    }

    /// What the user can do, for the errors whose own words do not say it.
    pub fn next_step(&self) -> Option<&'static str> {
        match self {
            Self::Denied { .. } => {
                Some("grant that permission, or use --profile to act as someone who has it")
            }
            Self::Credentials(_) => {
                Some("log in again, or check the profile and the role that the error names")
            }
            Self::Unauthenticated(_) => Some(
                "use --profile or --kube-role-arn to act as someone with a row in aws-auth or an \
                 access entry",
            ),
            Self::Unreachable { .. } => Some(
                "check the network, and any HTTPS_PROXY or AWS_ENDPOINT_URL. The Kubernetes API of \
                 a private cluster needs a proxy, or a tunnel and --kube-server",
            ),
            Self::Aws { .. } | Self::Kube { .. } => {
                Some("mend what the answer names, or wait if the fault may pass. Then try again")
            }
            _ => None,
        }
    }

    /// For a wait whose end was the step's check.
    pub(crate) fn timeout_fails_check(self) -> Self {
        match self {
            Self::TimedOut(_) => Self::CheckFailed(self.to_string()),
            other => other,
        }
    }

    pub fn is_not_found(&self) -> bool {
        const CODES: [&str; 3] = ["ResourceNotFoundException", "NotFoundException", "NoSuchEntity"];
        self.status() == Some(404) || self.code().is_some_and(|code| CODES.contains(&code))
    }

    pub fn is_conflict(&self) -> bool {
        self.status() == Some(409) || self.code() == Some("ResourceInUseException")
    }

    /// Whether the caller is kept out, by permissions or by the network. A read that fails like
    /// this leaves its fact "not collected".
    pub fn is_no_access(&self) -> bool {
        matches!(self, Self::Denied { .. } | Self::Unauthenticated(_) | Self::Unreachable { .. })
    }
}

/// Turns "not found" into `None`.
pub fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

/// An error and all that lies behind it, outermost first.
pub fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        // Its `source` would skip the error that it wraps.
        Some(io) => io.get_ref().map(|inner| inner as &dyn StdError),
        None => error.source(),
    })
}

/// The innermost cause, which is the one that says what happened.
pub fn root_cause(error: &(dyn StdError + 'static)) -> String {
    let innermost = causes(error).last().unwrap_or(error);
    // The SDK prints this type as a Rust struct.
    match innermost.downcast_ref::<ErrorMetadata>() {
        Some(reply) => match (reply.code(), reply.message()) {
            (Some(code), Some(message)) => format!("{code}: {message}"),
            (code, message) => code.or(message).unwrap_or("the answer is not AWS's").to_owned(),
        },
        None => innermost.to_string(),
    }
}
