//! Asks the real kube-apiserver what everyone may do, each with a new token of their own.

use std::sync::{Arc, Mutex};

use ekshift_sandbox::{Flow, Grid, Moment, Question, Sandbox};

pub fn access_grid(sandbox: &Sandbox) -> Grid {
    grid_of(sandbox, &everyone(sandbox))
}

/// Every role and user of the account, and the one session that a binding of the example names.
fn everyone(sandbox: &Sandbox) -> Vec<String> {
    let session = "arn:aws:sts::111122223333:assumed-role/developer/checkout";
    let mut principals = sandbox.principals();
    principals.extend(sandbox.role_arn("developer").ok().map(|_| session.to_owned()));
    principals
}

/// Each question tells at least two of the example's principals apart.
fn grid_of(sandbox: &Sandbox, principals: &[String]) -> Grid {
    let questions = [
        Question::new("*", "*"),
        Question::new("list", "pods"),
        Question::new("list", "secrets"),
        Question::new("patch", "deployments.apps").namespace("shop"),
        Question::new("create", "pods").subresource("exec").namespace("checkout-dev"),
        Question::new("get", "/metrics"),
        Question::new("create", "nodes"),
    ];
    sandbox.grid(principals, &questions).unwrap()
}

/// Compares the grid with the first one between every two writes. Takes the sandbox's write hook.
pub struct AccessWatch<'a> {
    sandbox: &'a Sandbox,
    principals: Vec<String>,
    start: Grid,
    changes: Arc<Mutex<Vec<Vec<String>>>>,
}

impl<'a> AccessWatch<'a> {
    pub fn start(sandbox: &'a Sandbox) -> Self {
        Self::start_for(sandbox, everyone(sandbox))
    }

    pub fn start_for(sandbox: &'a Sandbox, principals: Vec<String>) -> Self {
        let start = grid_of(sandbox, &principals);
        let watch =
            Self { sandbox, principals: principals.clone(), start, changes: Arc::default() };
        let (start, changes) = (watch.start.clone(), watch.changes.clone());
        sandbox.on_write(move |sandbox, write| {
            if let (Moment::Before, Some(number)) = (write.moment, write.number) {
                let differences = start.differences(&grid_of(sandbox, &principals));
                let lines = differences.iter().map(|line| format!("before write {number}: {line}"));
                changes.lock().unwrap().push(lines.collect());
            }
            Flow::Continue
        });
        watch
    }

    /// Every answer that differed, in any state on the way or now.
    pub fn changes(self) -> Vec<String> {
        self.sandbox.clear_hook();
        let on_the_way = self.changes.lock().unwrap();
        assert!(!on_the_way.is_empty(), "nothing was written, so nothing was watched");
        let at_the_end = self.start.differences(&grid_of(self.sandbox, &self.principals));
        on_the_way
            .concat()
            .into_iter()
            .chain(at_the_end.iter().map(|it| format!("at the end: {it}")))
            .collect()
    }

    #[track_caller]
    pub fn assert_unchanged(self) {
        let changes = self.changes();
        assert!(changes.is_empty(), "access changed:\n{}", changes.join("\n"));
    }
}
