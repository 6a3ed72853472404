//! Reads a target file. A mistake gets its line, its cause and the likely spelling.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use serde_saphyr::Error;

use super::Target;
use crate::arn::Arn;
use crate::finding::Place;
use crate::syntax::{self, InputError};
use crate::text;

impl Target {
    pub fn read(file: &str, bytes: &[u8]) -> Result<Self, InputError> {
        let text = syntax::decode(file, bytes)?;
        // JSON is YAML too, and this parser gives the line of a value that is refused.
        let mut documents: Vec<Option<Self>> =
            serde_saphyr::from_str_multiple_with_options(&text, syntax::yaml_options())
                .map_err(|error| explain(file, &error))?;
        if documents.len() > 1 {
            return Err(InputError::new(
                file,
                "a target is one document, and this file has several; merge them, and take out \
                 the `---` between them",
            ));
        }
        // The default target has one-way steps, so a file that failed to be written must not mean it.
        let Some(target) = documents.pop().flatten() else {
            return Err(InputError::new(
                file,
                "this target is empty; for the default target, write {}",
            ));
        };
        target.contradiction().map_or(Ok(target), |(word, cause)| {
            let lines = text.lines().zip(1..).filter(|(line, _)| line.contains(&word));
            let line = lines.last().map(|(_, number)| number);
            Err(InputError { place: Place { line, ..Place::file(file) }, cause })
        })
    }

    /// A word by which to find the place, and the cause.
    fn contradiction(&self) -> Option<(String, String)> {
        let nodes = &self.access_entries_for_nodes;
        let mut mentions: Vec<(&Arn, Listed)> = Vec::new();
        mentions.extend(self.access_entry_map.keys().map(|p| (&p.0, Listed::Entry)));
        mentions.extend(nodes.linux.iter().map(|p| (&p.0, Listed::Linux)));
        mentions.extend(nodes.windows.iter().map(|p| (&p.0, Listed::Windows)));
        mentions.extend(self.remove_access.iter().map(|p| (&p.0, Listed::Removed)));
        mentions.extend(self.replace_node_roles.keys().map(|p| (&p.0, Listed::OldRole)));
        let mut seen = BTreeMap::new();
        for (arn, here) in mentions {
            // A list may repeat itself, but two keys of a map can say different things.
            let is_key = matches!(here, Listed::Entry | Listed::OldRole);
            if let Some(there) = seen.insert(arn.iam_key(), here)
                && (there != here || is_key)
            {
                return Some((
                    arn.to_string(),
                    format!("{arn} is listed both {there} and {here}; keep one"),
                ));
            }
        }
        for new in self.replace_node_roles.values().map(|role| &role.0) {
            if let Some(there) = seen.get(new.iam_key())
                && !matches!(there, Listed::Linux | Listed::Windows)
            {
                let cause =
                    format!("{new} is listed both {there} and as a new node role; keep one");
                return Some((new.to_string(), cause));
            }
        }
        let misplaced_patch =
            self.addons.iter().find(|(_, a)| !a.patch.is_empty() && a.managed != Some(false));
        misplaced_patch.map(|(name, _)| {
            ("patch".to_owned(), format!("the patch for {name} needs `managed: false` beside it"))
        })
    }
}

/// Where a target names a principal.
#[derive(Clone, Copy, PartialEq)]
enum Listed {
    Entry,
    Linux,
    Windows,
    Removed,
    OldRole,
}

impl fmt::Display for Listed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Entry => "under access_entry_map",
            Self::Linux => "under EC2_LINUX",
            Self::Windows => "under EC2_WINDOWS",
            Self::Removed => "under remove_access",
            Self::OldRole => "as an old node role",
        })
    }
}

/// The parser's error, with the likely spelling or in plainer words where there are any.
fn explain(file: &str, error: &Error) -> InputError {
    let plainer = match error.without_snippet() {
        Error::SerdeUnknownField { field, expected, .. } => misspelt("field", field, expected),
        Error::SerdeUnknownVariant { variant, expected, .. } => {
            misspelt("variant", variant, expected)
        }
        // The parser names the YAML event that it wanted.
        Error::Unexpected { expected: "mapping start", .. } => {
            Some("expected keys with values here; `{}` stands for none".to_owned())
        }
        Error::Unexpected { expected: "sequence start", .. } => {
            Some("expected a list here".to_owned())
        }
        Error::Unexpected { expected: "string scalar", .. } => {
            Some("expected text here; if it begins with { or [, put it in quotes".to_owned())
        }
        _ => None,
    };
    let error = syntax::yaml_error(file, error);
    InputError { cause: plainer.unwrap_or(error.cause), place: error.place }
}

fn misspelt(what: &str, written: &str, expected: &[&str]) -> Option<String> {
    let meant = text::nearest(written, expected.iter().copied())?;
    Some(format!("unknown {what} `{written}`; did you mean `{meant}`?"))
}

/// An account id is a subject too, and is often written without quotes.
pub(super) fn text_or_number<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    match Value::deserialize(input)? {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(de::Error::custom("the subject must be text")),
    }
}

pub(super) fn not_blank<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let text = String::deserialize(input)?;
    if text.trim().is_empty() {
        return Err(de::Error::custom("say in `reason` why this is safe"));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROLE: &str = "arn:aws:iam::111122223333:role/analyst";

    fn error(text: &str) -> String {
        Target::read("t.yaml", text.replace("ROLE", ROLE).as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn only_a_file_that_says_so_is_the_default_target() {
        for text in ["", "# nothing yet\n", "null\n", "~", "---\n", "\u{feff}\n"] {
            assert!(error(text).contains("this target is empty"), "{text}");
        }
        for text in ["{}", "accept:\naddons:\n"] {
            assert_eq!(Target::read("t.yaml", text.as_bytes()).unwrap(), Target::default());
        }
    }

    #[test]
    fn a_target_survives_being_stored_in_a_plan() {
        let text = format!(
            "access_entry_map:\n  {ROLE}:\n    user_name: a:{{{{SessionName}}}}\n    \
             access_policy_associations:\n      Edit:\n      \
             View: {{access_scope: {{type: namespace, namespaces: [data-*]}}}}\n\
             accept: [{{code: c, subject: 444455556666, reason: r}}]\n"
        );
        let target = Target::read("t.yaml", text.as_bytes()).unwrap();
        assert_eq!(target.accept[0].subject, "444455556666");
        let stored = serde_json::to_value(&target).unwrap();
        assert_eq!(serde_json::from_value::<Target>(stored).unwrap(), target);
    }

    #[test]
    fn two_spellings_of_one_user_or_policy_are_refused() {
        let user = "arn:aws:iam::111122223333:user";
        let both =
            format!("access_entry_map: {{'{user}/a/kim': {{}}}}\nremove_access: ['{user}/kim']");
        assert!(error(&both).contains("is listed both"));
        let twice = "access_entry_map:\n  ROLE:\n    access_policy_associations:\n      Edit:\n      \
                     AmazonEKSEditPolicy:\n";
        assert!(error(twice).contains("AmazonEKSEditPolicy is given twice"));
    }

    #[test]
    fn mistakes_get_their_line_and_the_likely_spelling() {
        let errors = [
            "addons: {}\nencrypton: {key_arn: k}\n",
            "{\n  \"authentication_mode\": \"API_AND_CONFIGMAP\"\n}",
            "access_entry_map:\n  ROLE:\n    kubernetes_group: [a]\n",
            "access_entry_map:\n  ROLE:\n    access_policy_associations:\n      Veiw: {}\n",
            "access_entry_map:\n  ROLE:\n    access_policy_associations:\n      AmazonEKSVeiwPolicy: {}\n",
            "access_entry_map:\n  ROLE:\n    access_policy_associations:\n      View:\n        access_scope: {namespaces: [a]}\n",
            "access_entry_map:\n  analyst: {}\n",
            "access_entries_for_nodes:\n  EC2_LINUS: [ROLE]\n",
            "remove_access:\n  - ROLE\n  - arn:aws:sts::111122223333:assumed-role/a/b\n",
            "access_entry_map:\n  ROLE: {}\nremove_access:\n  - ROLE\n",
            "replace_node_roles:\n  ROLE: ROLE\n",
            "accept:\n  - {code: a, subject: b}\n",
            "accept: []\naccept: []\n",
            "access_entry_map: [ROLE]\n",
            "remove_access: {ROLE: a}\n",
            "addons:\n  coredns:\n    patch: [{op: remove, path: /a}]\n",
        ];
        insta::assert_snapshot!(errors.map(error).join("\n"));
    }
}
