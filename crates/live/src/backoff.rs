//! How many calls run at once, and when a failed one is tried again.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until};

use crate::{Error, Result};

const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(15);

/// What a failed call says about trying it again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    Never,
    /// Nobody answered. That is seldom over in seconds.
    Unreachable,
    /// A server error or a lost reply, so the call may have taken effect.
    Transient,
    Throttled,
}

impl Retry {
    fn attempts(self) -> u32 {
        match self {
            Self::Never => 1,
            Self::Unreachable => 2,
            Self::Transient => 9,
            Self::Throttled => 14,
        }
    }
}

/// Clones share their bound and their back-off.
#[derive(Debug, Clone)]
pub struct Pace {
    bound: usize,
    permits: Arc<Semaphore>,
    not_before: Arc<Mutex<Instant>>,
}

impl Pace {
    pub fn new(bound: usize) -> Self {
        let bound = bound.clamp(1, 1024);
        let not_before = Arc::new(Mutex::new(Instant::now()));
        Self { bound, permits: Arc::new(Semaphore::new(bound)), not_before }
    }

    pub fn bound(&self) -> usize {
        self.bound
    }

    /// For a server with limits of its own. A bound of one still means one call at a time in all.
    pub fn for_another_server(&self) -> Self {
        if self.bound == 1 { self.clone() } else { Self::new(self.bound) }
    }

    pub async fn run<T, F>(&self, call: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, (Error, Retry)>>,
    {
        let mut failures = 0;
        loop {
            let permit = self.permits.acquire().await;
            let not_before = self.postpone(Duration::ZERO);
            if not_before > Instant::now() {
                sleep_until(not_before).await;
            }
            let (error, retry) = match call().await {
                Ok(value) => return Ok(value),
                Err(failure) => failure,
            };
            drop(permit);
            failures += 1;
            if failures >= retry.attempts() {
                return Err(error);
            }
            let delay = delay(failures);
            // Throttled twice running, the limit is the account's and everyone has to slow down.
            if retry == Retry::Throttled && failures > 1 {
                self.postpone(delay / 2);
            }
            sleep(delay).await;
        }
    }

    fn postpone(&self, by: Duration) -> Instant {
        let mut not_before = self.not_before.lock().unwrap_or_else(PoisonError::into_inner);
        if !by.is_zero() {
            *not_before = (*not_before).max(Instant::now() + by);
        }
        *not_before
    }
}

fn delay(failures: u32) -> Duration {
    let ceiling = FIRST_DELAY.saturating_mul(1 << (failures - 1).min(16)).min(LONGEST_DELAY);
    ceiling.mul_f64(0.5 + fastrand::f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    async fn calls_until_success(failures: u32, retry: Retry) -> (bool, u32) {
        let calls = Cell::new(0);
        let call = || async {
            calls.set(calls.get() + 1);
            if calls.get() > failures { Ok(()) } else { Err((Error::Interrupted, retry)) }
        };
        (Pace::new(2).run(call).await.is_ok(), calls.get())
    }

    #[tokio::test]
    async fn only_what_may_pass_is_tried_again() {
        assert_eq!(calls_until_success(2, Retry::Throttled).await, (true, 3));
        assert_eq!(calls_until_success(2, Retry::Never).await, (false, 1));
        assert_eq!(calls_until_success(5, Retry::Unreachable).await, (false, 2));
    }

    #[tokio::test]
    async fn throttling_slows_the_clones_of_a_pace_and_no_other() {
        let (pace, calls) = (Pace::new(2), Cell::new(0));
        let (clone, other) = (pace.clone(), pace.for_another_server());
        let free_from = |pace: &Pace| pace.postpone(Duration::ZERO);
        let (clone_before, other_before) = (free_from(&clone), free_from(&other));
        let call = || async {
            calls.set(calls.get() + 1);
            if calls.get() > 2 { Ok(()) } else { Err((Error::Interrupted, Retry::Throttled)) }
        };
        pace.run(call).await.unwrap();
        assert!(free_from(&clone) > clone_before);
        assert_eq!(free_from(&other), other_before);
    }

    #[tokio::test]
    async fn no_more_calls_run_than_the_bound() {
        let (pace, running, most) = (Pace::new(3), Cell::new(0), Cell::new(0));
        let call = || async {
            running.set(running.get() + 1);
            most.set(most.get().max(running.get()));
            tokio::task::yield_now().await;
            running.set(running.get() - 1);
            Ok(())
        };
        futures::future::try_join_all((0..10).map(|_| pace.run(call))).await.unwrap();
        assert_eq!(most.get(), 3);
    }
}
