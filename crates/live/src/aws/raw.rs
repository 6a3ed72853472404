//! The body of a reply, which the SDK otherwise only gives as its own types.

use std::cell::RefCell;

use aws_sdk_eks::config::interceptors::AfterDeserializationInterceptorContextRef;
use aws_sdk_eks::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_smithy_runtime_api::box_error::BoxError;

tokio::task_local! {
    static BODY: RefCell<Vec<u8>>;
}

/// Runs `call`, and also returns the body of the last reply that it got.
pub async fn with_body<T>(call: impl Future<Output = T>) -> (T, Vec<u8>) {
    BODY.scope(RefCell::default(), async { (call.await, BODY.with(RefCell::take)) }).await
}

#[derive(Debug)]
pub struct KeepBody;

impl Intercept for KeepBody {
    fn name(&self) -> &'static str {
        "KeepBody"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let bytes = context.response().body().bytes().unwrap_or_default();
        // Outside `with_body` nobody wants it.
        _ = BODY.try_with(|body| body.replace(bytes.to_vec()));
        Ok(())
    }
}
