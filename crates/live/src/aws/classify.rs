//! What a failed AWS call means, and whether to try it again.

use std::error::Error as StdError;
use std::io::ErrorKind;

use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_eks::error::{ProvideErrorMetadata, SdkError};

use crate::Error;
use crate::backoff::Retry;
use crate::error::root_cause;

/// EKS declares `ThrottlingException` and sends `TooManyRequestsException`.
const THROTTLED: &[&str] =
    &["ThrottlingException", "TooManyRequestsException", "Throttling", "RequestLimitExceeded"];
const DENIED: &[&str] = &["AccessDenied", "AccessDeniedException", "UnauthorizedOperation"];
const BAD_CREDENTIALS: &[&str] = &[
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "RequestExpired",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
];

pub fn sdk<E>(action: &str, error: &SdkError<E>) -> (Error, Retry)
where
    E: ProvideErrorMetadata + StdError + 'static,
{
    match error {
        SdkError::ServiceError(failure) => {
            let (status, error) = (failure.raw().status().as_u16(), failure.err());
            reply(
                action,
                status,
                error.code().unwrap_or_default(),
                error.message().unwrap_or_default(),
            )
        }
        _ if let Some(cause) = causes(error).find_map(|cause| cause.downcast_ref()) => {
            (no_credentials(cause), Retry::Never)
        }
        SdkError::ConstructionFailure(_) => {
            (Error::Refused(format!("cannot call {action}: {}", root_cause(error))), Retry::Never)
        }
        _ => no_reply(&format!("AWS to {action}"), error),
    }
}

pub fn no_credentials(error: &CredentialsError) -> Error {
    Error::Credentials(match error {
        CredentialsError::CredentialsNotLoaded(_) => {
            "none were found; check --profile, or the AWS_ variables of the environment".to_owned()
        }
        _ => root_cause(error),
    })
}

pub fn reply(action: &str, status: u16, code: &str, message: &str) -> (Error, Retry) {
    if DENIED.contains(&code) {
        // A call can be denied for another action than its own, such as iam:PassRole.
        let named = message.split_once("to perform: ").and_then(|(_, rest)| rest.split(' ').next());
        return (Error::Denied { permission: named.unwrap_or(action).to_owned() }, Retry::Never);
    }
    if BAD_CREDENTIALS.contains(&code) {
        // The message of a wrong signature repeats the request, session token and all.
        return (Error::Credentials(format!("{action} got {code}")), Retry::Never);
    }
    let retry = match status {
        _ if THROTTLED.contains(&code) => Retry::Throttled,
        429 => Retry::Throttled,
        408 | 500.. => Retry::Transient,
        _ => Retry::Never,
    };
    let code = if code.is_empty() { format!("HTTP {status}") } else { code.to_owned() };
    (Error::Aws { action: action.to_owned(), code, message: message.to_owned() }, retry)
}

/// A connection that broke is worth more attempts than one that was never made.
pub fn no_reply(what: &str, error: &(dyn StdError + 'static)) -> (Error, Retry) {
    const BROKEN: [ErrorKind; 4] = [
        ErrorKind::ConnectionReset,
        ErrorKind::ConnectionAborted,
        ErrorKind::BrokenPipe,
        ErrorKind::UnexpectedEof,
    ];
    let io = causes(error).find_map(|cause| cause.downcast_ref::<std::io::Error>());
    let broke = io.is_some_and(|io| BROKEN.contains(&io.kind()));
    let never_connected = causes(error).any(|cause| {
        let text = cause.to_string();
        text.contains("(Connect)") || text.contains("connect timeout")
    });
    let retry = if never_connected && !broke { Retry::Unreachable } else { Retry::Transient };
    (Error::Unreachable { what: what.to_owned(), cause: root_cause(error) }, retry)
}

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_of_throttling_are_retried() {
        for code in ["ThrottlingException", "TooManyRequestsException"] {
            assert_eq!(reply("eks:ListClusters", 400, code, "").1, Retry::Throttled);
        }
        assert_eq!(reply("eks:ListClusters", 400, "InvalidParameterException", "").1, Retry::Never);
    }

    #[test]
    fn a_denial_names_the_permission_that_is_missing() {
        let message = "User: x is not authorized to perform: iam:PassRole on resource: y";
        let (error, _) = reply("eks:CreateAccessEntry", 403, "AccessDeniedException", message);
        assert_eq!(error.to_string(), "iam:PassRole was denied");
    }

    #[test]
    fn a_signature_error_does_not_repeat_the_session_token() {
        let message = "The Canonical String should have been x-amz-security-token:FwoGZX";
        let (error, _) = reply("eks:ListClusters", 403, "InvalidSignatureException", message);
        assert!(!error.to_string().contains("FwoGZX"));
    }
}
