//! What happens around every call from outside: faults, the write hook and the log.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde_json::Value;

use crate::host::{Host, State};

pub(crate) const KUBERNETES: &str = "kubernetes";

/// One request to the AWS or the Kubernetes endpoint.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// `eks`, `iam`, `sts`, `kms`, `ec2` and so on, or `kubernetes`.
    pub service: String,
    /// The AWS action, or for Kubernetes the HTTP method.
    pub action: String,
    /// Decoded, and without its query.
    pub path: String,
    pub body: Value,
    /// The user or role whose credentials were used; empty if they are unknown.
    pub caller: String,
    /// Access reviews and dry runs are not writes.
    pub write: bool,
    /// Zero until the call is answered, and for one that was dropped before it took effect.
    pub status: u16,
    pub fault: Option<Injected>,
}

impl Call {
    pub fn is_lease(&self) -> bool {
        self.path.starts_with("/apis/coordination.k8s.io/")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Injected {
    Throttled,
    ServerError,
    /// The call never took effect.
    Dropped,
    /// The call took effect.
    LostReply,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Before,
    After,
}

/// What the write hook is shown.
#[derive(Clone, Debug)]
pub struct Write {
    pub moment: Moment,
    pub call: Call,
    /// Counts from zero since the hook was set. Leases are written on a timer and have none.
    pub number: Option<usize>,
}

/// What the write hook decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// Cut the connection. Before the write, the write never happens.
    Drop,
    /// Answer with this HTTP status. Before the write, the write never happens.
    Fail(u16),
}

pub(crate) type Hook = Arc<dyn Fn(&Write) -> Flow + Send + Sync>;

/// Runs a call to its end, even if the caller hangs up or is killed meanwhile.
pub(crate) async fn serve(
    host: Arc<Host>,
    call: Call,
    perform: impl Future<Output = Response> + Send + 'static,
) -> Response {
    let in_flight = InFlight::new(host);
    let task = tokio::spawn(async move {
        let (host, mut call) = (&in_flight.0, call);
        let response = intercept(host, &mut call, perform).await;
        host.state().calls.push(call);
        response
    });
    task.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

struct InFlight(Arc<Host>);

impl InFlight {
    fn new(host: Arc<Host>) -> Self {
        host.in_flight.fetch_add(1, Ordering::SeqCst);
        Self(host)
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Ordering::SeqCst);
    }
}

async fn intercept(
    host: &Host,
    call: &mut Call,
    perform: impl Future<Output = Response>,
) -> Response {
    let (latency, fault) = draw_fault(&mut host.state(), call);
    if !latency.is_zero() {
        tokio::time::sleep(latency).await;
    }
    match fault {
        Some(Injected::Throttled) => return fail(host, call, 429),
        Some(Injected::ServerError) => return fail(host, call, 500),
        _ => {}
    }
    let hook = take_number(&mut host.state(), call);
    match ask(host, &hook, Moment::Before, call).await {
        Flow::Continue => {}
        Flow::Drop => return cut(call, Injected::Dropped),
        Flow::Fail(status) => return fail(host, call, status),
    }
    let response = perform.await;
    call.status = response.status().as_u16();
    match ask(host, &hook, Moment::After, call).await {
        Flow::Continue if fault.is_none() => response,
        Flow::Continue | Flow::Drop => cut(call, Injected::LostReply),
        Flow::Fail(status) => fail(host, call, status),
    }
}

fn draw_fault(state: &mut State, call: &Call) -> (std::time::Duration, Option<Injected>) {
    let State { faults, chance, .. } = state;
    if faults.aws_only && call.service == KUBERNETES {
        return Default::default();
    }
    let is_over_its_limit = call.service == "eks"
        && faults.throttled_account.as_deref().is_some_and(|it| call.caller.contains(it));
    let fault = if is_over_its_limit || chance.f64() < faults.throttle {
        Some(Injected::Throttled)
    } else if chance.f64() < faults.server_errors {
        Some(Injected::ServerError)
    } else {
        (call.write && chance.f64() < faults.lost_replies).then_some(Injected::LostReply)
    };
    (faults.latency, fault)
}

fn take_number(state: &mut State, call: &Call) -> Option<(Hook, Option<usize>)> {
    let hook = state.hook.clone().filter(|_| call.write)?;
    let number = (!call.is_lease()).then_some(state.hooked_writes);
    state.hooked_writes += usize::from(number.is_some());
    Some((hook, number))
}

/// The hook blocks, so it gets a thread. Its first panic is kept for the test to raise.
async fn ask(
    host: &Host,
    hook: &Option<(Hook, Option<usize>)>,
    moment: Moment,
    call: &Call,
) -> Flow {
    let Some((hook, number)) = hook.clone() else { return Flow::Continue };
    let write = Write { moment, call: call.clone(), number };
    tokio::task::spawn_blocking(move || hook(&write)).await.unwrap_or_else(|error| {
        let mut state = host.state();
        state.hook = None;
        state.hook_panic = state.hook_panic.take().or(error.try_into_panic().ok());
        Flow::Continue
    })
}

fn fail(host: &Host, call: &mut Call, status: u16) -> Response {
    call.fault = Some(if status == 429 { Injected::Throttled } else { Injected::ServerError });
    call.status = status;
    if call.service == KUBERNETES {
        return crate::kubernetes::proxy::failure(status, "injected by the sandbox");
    }
    let mut state = host.state();
    state.other_spelling ^= status == 429;
    crate::aws::Error::injected(&call.service, status, state.other_spelling).reply(&call.service)
}

/// A body that fails makes the server close the connection without finishing the reply.
fn cut(call: &mut Call, fault: Injected) -> Response {
    call.fault = Some(fault);
    let broken = futures::stream::iter([Err::<Bytes, _>(std::io::Error::other("reply lost"))]);
    (StatusCode::BAD_GATEWAY, Body::from_stream(broken)).into_response()
}
