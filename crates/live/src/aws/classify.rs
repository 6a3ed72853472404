//! What a failed AWS call means, and whether to try it again.

use std::error::Error as StdError;
use std::io::ErrorKind;

use aws_sdk_eks::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_runtime_api::client::result::ConnectorError;

use super::http::NoAnswer;
use super::login::NoCredentials;
use crate::Error;
use crate::backoff::Retry;
use crate::error::{causes, root_cause};

/// EKS declares `ThrottlingException` and sends `TooManyRequestsException`.
const THROTTLED: &[&str] =
    &["ThrottlingException", "TooManyRequestsException", "Throttling", "RequestLimitExceeded"];
const DENIED: &[&str] = &["AccessDenied", "AccessDeniedException", "UnauthorizedOperation"];
const EXPIRED: &[&str] = &["ExpiredToken", "ExpiredTokenException", "RequestExpired"];
const UNKNOWN_KEY: &[&str] =
    &["AuthFailure", "InvalidClientTokenId", "UnrecognizedClientException"];
const WRONG_SIGNATURE: &[&str] = &["InvalidSignatureException", "SignatureDoesNotMatch"];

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
        _ if let Some(NoCredentials(cause)) = find(error) => {
            (Error::Credentials(cause.clone()), Retry::Never)
        }
        SdkError::ResponseError(_) => (
            Error::Aws {
                action: action.to_owned(),
                code: "UnreadableReply".to_owned(),
                message: root_cause(error),
            },
            Retry::Transient,
        ),
        _ if find::<ConnectorError>(error).is_some_and(ConnectorError::is_io) => {
            no_reply_from_aws(action, error)
        }
        _ => (Error::Refused(format!("cannot call {action}: {}", root_cause(error))), Retry::Never),
    }
}

pub fn reply(action: &str, status: u16, code: &str, message: &str) -> (Error, Retry) {
    if DENIED.contains(&code) {
        // A call can be denied for another action than its own, such as iam:PassRole.
        let named = message.split_once("to perform: ").and_then(|(_, rest)| rest.split(' ').next());
        return (Error::Denied { permission: named.unwrap_or(action).to_owned() }, Retry::Never);
    }
    // The message of a wrong signature repeats the request, session token and all.
    if let Some(meaning) = about_credentials(code) {
        return (Error::Credentials(format!("{meaning} ({action} got {code})")), Retry::Never);
    }
    let retry = match status {
        _ if THROTTLED.contains(&code) => Retry::Throttled,
        429 => Retry::Throttled,
        408 | 500.. => Retry::Transient,
        _ => Retry::Never,
    };
    let code = if code.is_empty() { format!("HTTP {status}") } else { code.to_owned() };
    let message = if message.is_empty() { "the answer gives no reason" } else { message };
    (Error::Aws { action: action.to_owned(), code, message: message.to_owned() }, retry)
}

fn about_credentials(code: &str) -> Option<&'static str> {
    if EXPIRED.contains(&code) {
        Some("they have expired, so log in again")
    } else if UNKNOWN_KEY.contains(&code) {
        Some("AWS does not know the access key or the session token")
    } else if WRONG_SIGNATURE.contains(&code) {
        Some("the secret key is wrong, or this machine's clock is")
    } else {
        None
    }
}

pub fn no_reply_from_aws(action: &str, error: &(dyn StdError + 'static)) -> (Error, Retry) {
    let place = find::<NoAnswer>(error).map(|it| format!(" at {}", it.route)).unwrap_or_default();
    let advice = "if a proxy inspects TLS, set AWS_CA_BUNDLE to its certificate authority";
    no_reply(&format!("AWS{place} to {action}"), advice, error)
}

/// `if_untrusted` says what to do about a certificate that is refused.
pub fn no_reply(
    what: &str,
    if_untrusted: &str,
    error: &(dyn StdError + 'static),
) -> (Error, Retry) {
    const BROKEN: [ErrorKind; 4] = [
        ErrorKind::ConnectionReset,
        ErrorKind::ConnectionAborted,
        ErrorKind::BrokenPipe,
        ErrorKind::UnexpectedEof,
    ];
    let kinds: Vec<ErrorKind> =
        causes(error).filter_map(|it| it.downcast_ref()).map(std::io::Error::kind).collect();
    let timed_out = kinds.contains(&ErrorKind::TimedOut)
        || find::<reqwest::Error>(error).is_some_and(reqwest::Error::is_timeout);
    let never_connected = find::<hyper_util::client::legacy::Error>(error)
        .is_some_and(|it| it.is_connect() && !kinds.iter().any(|kind| BROKEN.contains(kind)));
    let (cause, retry) = match find::<rustls::Error>(error) {
        Some(rustls::Error::InvalidCertificate(_)) => {
            (format!("its certificate is not trusted; {if_untrusted}"), Retry::Never)
        }
        Some(_) => ("no TLS connection could be agreed on".to_owned(), Retry::Unreachable),
        None if timed_out => ("it timed out".to_owned(), Retry::Unreachable),
        None if never_connected => (root_cause(error), Retry::Unreachable),
        None => (root_cause(error), Retry::Broken),
    };
    (Error::Unreachable { what: what.to_owned(), cause }, retry)
}

pub fn find<'a, T: StdError + 'static>(error: &'a (dyn StdError + 'static)) -> Option<&'a T> {
    causes(error).find_map(|cause| cause.downcast_ref())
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
