//! Asks the real kube-apiserver what a principal may do, with that principal's own token.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::{Value, json};

use super::Sandbox;
use crate::json::Loose;

/// A question as `kubectl auth can-i` takes it. Without a namespace it is about all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Question {
    verb: String,
    resource: String,
    subresource: String,
    namespace: String,
}

impl Question {
    /// `resource` is `pods`, `deployments.apps`, `secrets/NAME` or `/metrics`.
    pub fn new(verb: &str, resource: &str) -> Self {
        Self { verb: verb.into(), resource: resource.into(), ..Self::default() }
    }

    #[must_use]
    pub fn namespace(self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    #[must_use]
    pub fn subresource(self, subresource: &str) -> Self {
        Self { subresource: subresource.into(), ..self }
    }

    fn spec(&self) -> Value {
        let Self { verb, resource, subresource, namespace } = self;
        if resource.starts_with('/') {
            return json!({"nonResourceAttributes": {"verb": verb, "path": resource}});
        }
        let (kind, name) = resource.split_once('/').unwrap_or((resource, ""));
        let any_group = if kind == "*" { "*" } else { "" };
        let (resource, group) = kind.split_once('.').unwrap_or((kind, any_group));
        json!({"resourceAttributes": {
            "verb": verb, "group": group, "resource": resource,
            "subresource": subresource, "name": name, "namespace": namespace,
        }})
    }
}

impl fmt::Display for Question {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.verb, self.resource)?;
        for (flag, value) in [("--subresource", &self.subresource), ("-n", &self.namespace)] {
            if !value.is_empty() {
                write!(out, " {flag} {value}")?;
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Allowed,
    Denied,
    /// The cluster does not know the principal, or IAM does not.
    Unauthenticated,
}

/// An answer for each principal and question.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grid(BTreeMap<(String, Question), Answer>);

impl Grid {
    /// # Panics
    /// If that was not asked, which is a mistake in the test.
    pub fn answer(&self, principal: &str, question: &Question) -> Answer {
        self.0[&(principal.to_owned(), question.clone())]
    }

    pub fn cells(&self) -> impl Iterator<Item = (&str, &Question, Answer)> {
        self.0.iter().map(|((principal, question), answer)| (&**principal, question, *answer))
    }

    /// One line for each cell in which `other` differs.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let cells: BTreeSet<_> = self.0.keys().chain(other.0.keys()).collect();
        let show =
            |answer: Option<&Answer>| answer.map_or("not asked".into(), |it| format!("{it:?}"));
        let line = |cell @ (principal, question): &(String, Question)| {
            let (before, after) = (self.0.get(cell), other.0.get(cell));
            let line = format!("{principal}: {question}: {} -> {}", show(before), show(after));
            (before != after).then_some(line)
        };
        cells.into_iter().filter_map(line).collect()
    }
}

impl Sandbox {
    pub fn can(&self, principal: &str, question: &Question) -> Result<Answer> {
        Ok(self.grid(&[principal], std::slice::from_ref(question))?.answer(principal, question))
    }

    pub fn grid(&self, principals: &[impl AsRef<str>], questions: &[Question]) -> Result<Grid> {
        let mut rows = Vec::new();
        for principal in principals.iter().map(AsRef::as_ref) {
            anyhow::ensure!(principal.starts_with("arn:"), "{principal} is not an ARN");
            rows.push(self.row(principal, self.token(principal).ok(), questions));
        }
        let cells = self.block_on(stream::iter(rows).buffer_unordered(4).try_concat())?;
        Ok(Grid(cells.into_iter().collect()))
    }

    async fn row(
        &self,
        principal: &str,
        mut token: Option<String>,
        questions: &[Question],
    ) -> Result<Vec<((String, Question), Answer)>> {
        let mut cells = Vec::new();
        for question in questions {
            let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
            let status =
                self.review(token.as_deref(), path, json!({"spec": question.spec()})).await?;
            let answer = match &status {
                Some(status) if status["allowed"] == true => Answer::Allowed,
                Some(_) => Answer::Denied,
                None => Answer::Unauthenticated,
            };
            token = token.filter(|_| status.is_some());
            cells.push(((principal.to_owned(), question.clone()), answer));
        }
        Ok(cells)
    }

    /// The `username`, `groups`, `uid` and `extra` that the API server sees, if it admits them.
    pub fn whoami(&self, principal: &str) -> Result<Option<Value>> {
        self.whoami_with(&self.token(principal)?)
    }

    pub fn whoami_with(&self, token: &str) -> Result<Option<Value>> {
        let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        let status = self.block_on(self.review(Some(token), path, json!({})))?;
        Ok(status.map(|status| status.at("/userInfo").clone()))
    }

    async fn review(
        &self,
        token: Option<&str>,
        path: &str,
        review: Value,
    ) -> Result<Option<Value>> {
        let Some(token) = token else { return Ok(None) };
        let reply = self.host.kube_with(token).send(Method::POST, path, &review).await?;
        if reply.status == 401 {
            return Ok(None);
        }
        Ok(Some(reply.success()?.at("/status").clone()))
    }
}
