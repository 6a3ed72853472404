//! The person who runs a change: what they are told and asked, and their wish to stop.

use std::sync::Arc;
use std::time::Duration;

use ekshift_core::Action;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::{Error, Result};

const FIRST_LOOK: Duration = Duration::from_millis(50);
const LONGEST_BETWEEN_LOOKS: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// A step begins. `number` counts from 1.
    Step {
        number: usize,
        total: usize,
        action: &'a Action,
    },
    /// What a long wait is for. `None` when it is over.
    Waiting(Option<&'a str>),
    Remark(&'a str),
    Warning(&'a str),
}

#[derive(Debug, Clone, Copy)]
pub enum Question<'a> {
    /// Whether to begin with these actions. `notes` say what else to know.
    Begin { actions: &'a [&'a Action], notes: &'a [String] },
    /// Whether to take a step that cannot be undone.
    OneWay { action: &'a Action, notes: &'a [String] },
    /// A further question before a one-way step, to be answered with yes or no.
    Also(&'a str),
}

pub trait User: Send + Sync {
    fn tell(&self, event: Event);

    /// May block. Must give up with a no once [`Console::is_stopping`].
    fn agrees(&self, question: Question, console: &Console) -> bool;
}

/// Clones share the wish to stop.
#[derive(Clone)]
pub struct Console {
    user: Arc<dyn User>,
    stop: watch::Sender<bool>,
}

impl Console {
    pub fn new(user: Arc<dyn User>) -> Self {
        Self { user, stop: watch::Sender::new(false) }
    }

    /// The same user, for work that must not be left half done.
    pub(crate) fn unstoppable(&self) -> Self {
        Self::new(self.user.clone())
    }

    /// Makes the run end at its next safe point.
    pub fn stop(&self) {
        self.stop.send_replace(true);
    }

    pub fn is_stopping(&self) -> bool {
        *self.stop.borrow()
    }

    /// A safe point.
    pub fn check(&self) -> Result<()> {
        if self.is_stopping() { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub fn tell(&self, event: Event) {
        self.user.tell(event);
    }

    pub fn remark(&self, text: &str) {
        self.tell(Event::Remark(text));
    }

    pub fn warn(&self, text: &str) {
        self.tell(Event::Warning(text));
    }

    pub fn agrees(&self, question: Question) -> bool {
        self.user.agrees(question, self)
    }

    /// Sleeps, and is a safe point.
    pub async fn pause(&self, duration: Duration) -> Result<()> {
        let mut stop = self.stop.subscribe();
        tokio::select! {
            biased;
            _ = stop.wait_for(|stop| *stop) => Err(Error::Interrupted),
            () = sleep(duration) => Ok(()),
        }
    }

    /// Looks, ever less often, until `look` finds something. Each pause is a safe point. `what`
    /// completes "waiting for".
    pub async fn poll<T>(
        &self,
        what: &str,
        patience: Duration,
        mut look: impl AsyncFnMut() -> Result<Option<T>>,
    ) -> Result<T> {
        let (start, mut between) = (Instant::now(), FIRST_LOOK);
        let _waiting = self.waiting(what);
        loop {
            if let Some(found) = look().await? {
                return Ok(found);
            }
            if start.elapsed() > patience {
                return Err(Error::TimedOut(what.to_owned()));
            }
            self.pause(between).await?;
            between = between.mul_f64(1.3).min(LONGEST_BETWEEN_LOOKS);
        }
    }

    /// Shows what is being waited for until the result is dropped.
    pub fn waiting(&self, what: &str) -> impl Drop + use<'_> {
        struct Waiting<'a>(&'a Console);
        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.tell(Event::Waiting(None));
            }
        }
        self.tell(Event::Waiting(Some(what)));
        Waiting(self)
    }
}
