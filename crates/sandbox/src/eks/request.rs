//! One call of the EKS API, and paging.

use serde_json::{Value, json};

use super::Cluster;
use crate::auth::directory::Caller;
use crate::auth::sigv4::parse_query;
use crate::aws::{Error, Outcome};
use crate::host::State;
use crate::json::merged;

#[derive(Clone)]
pub struct Request {
    pub action: &'static str,
    pub variables: Vec<String>,
    pub query: Vec<(String, String)>,
    pub body: Value,
    /// Nobody for the back door, which is denied nothing.
    pub caller: Option<Caller>,
}

impl Request {
    pub fn new(method: &str, target: &str, body: Value, caller: Option<Caller>) -> Outcome<Self> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (action, variables) = super::route(method, path).ok_or_else(|| {
            let message = format!("The sandbox does not serve {method} {path}");
            Error::new(400, "UnknownOperationException", message)
        })?;
        Ok(Self { action, variables, query: parse_query(query.as_bytes()), body, caller })
    }

    pub fn variable(&self, index: usize) -> &str {
        self.variables.get(index).map_or("", String::as_str)
    }

    pub fn cluster_name(&self) -> &str {
        self.variable(0)
    }

    /// The entry, node group, add-on or update that the path names.
    pub fn subject(&self) -> &str {
        self.variable(1)
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn no_cluster(&self) -> Error {
        Error::not_found(format!("No cluster found for name: {}.", self.cluster_name()))
    }

    pub fn cluster<'a>(&self, state: &'a State) -> Outcome<&'a Cluster> {
        state.world.clusters.get(self.cluster_name()).ok_or_else(|| self.no_cluster())
    }

    pub fn cluster_mut<'a>(&self, state: &'a mut State) -> Outcome<&'a mut Cluster> {
        state.world.clusters.get_mut(self.cluster_name()).ok_or_else(|| self.no_cluster())
    }

    /// A permission that the call needs besides its own.
    pub fn require(&self, state: &State, action: &str) -> Outcome<()> {
        self.caller.as_ref().map_or(Ok(()), |caller| state.denials.check(caller, action))
    }

    pub fn names<'a>(
        &self,
        state: &State,
        field: &str,
        names: impl Iterator<Item = &'a String>,
    ) -> Outcome {
        self.page(state, field, names.map(|name| (name.clone(), json!(name))))
    }

    /// A page of items in the order of their keys. The token holds the last key that was sent.
    pub fn page(
        &self,
        state: &State,
        field: &str,
        items: impl Iterator<Item = (String, Value)>,
    ) -> Outcome {
        let size = self.parameter("maxResults").map_or(Some(100), |size| size.parse().ok());
        let size = size.filter(|size| (1..=100_usize).contains(size));
        let size = size.ok_or_else(|| Error::parameter("maxResults must be from 1 to 100"))?;
        let limit = state.faults.page_size.filter(|_| self.caller.is_some());
        let size = limit.map_or(size, |limit| limit.clamp(1, size));
        let after = self.parameter("nextToken").map(hex::decode).transpose();
        let after = after.map_err(|_| Error::parameter("nextToken is not valid"))?;

        let is_new = |key: &str| after.as_deref().is_none_or(|after| key.as_bytes() > after);
        let mut items: Vec<_> = items.filter(|(key, _)| is_new(key)).collect();
        items.sort_by(|(one, _), (other, _)| one.cmp(other));
        let has_more = items.len() > size;
        items.truncate(size);
        let next = items.last().filter(|_| has_more).map(|(key, _)| hex::encode(key));
        let items: Vec<_> = items.into_iter().map(|(_, item)| item).collect();
        Ok(merged(json!({field: items}), &json!({"nextToken": next})))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(query: &str) -> Outcome {
        let request = Request::new("GET", &format!("/clusters?{query}"), Value::Null, None)?;
        request.names(&State::default(), "clusters", ["c", "a", "b"].map(String::from).iter())
    }

    #[test]
    fn pages_cover_a_list_once() {
        let first = page("maxResults=2").unwrap();
        assert_eq!(first["clusters"], json!(["a", "b"]));
        let token = first["nextToken"].as_str().unwrap();
        assert_eq!(page(&format!("nextToken={token}")).unwrap(), json!({"clusters": ["c"]}));
        assert!(page("maxResults=101").is_err() && page("nextToken=?").is_err());
    }
}
