//! Asks the real kube-apiserver what everyone may do, each with a new token of their own.

use std::sync::{Arc, Mutex};

use ekshift_sandbox::{Flow, Grid, Moment, Question, Sandbox};

/// Every role and user of the account, and the one session that a binding of the example singles
/// out. Each question tells at least two of the example's principals apart.
pub fn access_grid(sandbox: &Sandbox) -> Grid {
    let mut principals = sandbox.principals();
    if sandbox.role_arn("developer").is_ok() {
        principals.push("arn:aws:sts::111122223333:assumed-role/developer/checkout".to_owned());
    }
    let questions = [
        Question::new("*", "*"),
        Question::new("list", "pods"),
        Question::new("list", "secrets"),
        Question::new("patch", "deployments.apps").namespace("shop"),
        Question::new("create", "pods").subresource("exec").namespace("checkout-dev"),
        Question::new("get", "/metrics"),
        Question::new("create", "nodes"),
    ];
    sandbox.grid(&principals, &questions).unwrap()
}

/// Compares the grid with the first one between every two writes. Takes the sandbox's write hook.
pub struct AccessWatch<'a> {
    sandbox: &'a Sandbox,
    start: Grid,
    changes: Arc<Mutex<Vec<Vec<String>>>>,
}

impl<'a> AccessWatch<'a> {
    pub fn start(sandbox: &'a Sandbox) -> Self {
        let watch = Self { sandbox, start: access_grid(sandbox), changes: Arc::default() };
        let (start, changes) = (watch.start.clone(), watch.changes.clone());
        sandbox.on_write(move |sandbox, write| {
            if let (Moment::Before, Some(number)) = (write.moment, write.number) {
                let differences = start.differences(&access_grid(sandbox));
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
        let at_the_end = self.start.differences(&access_grid(self.sandbox));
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
