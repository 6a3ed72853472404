//! Resource addresses and references, such as `module.eks["a.b"].aws_iam_role.this[0]`.

/// The parts between dots, each with its key.
pub fn parts(address: &str) -> Vec<&str> {
    let (mut parts, mut start, mut quoted, mut escaped) = (Vec::new(), 0, false, false);
    for (at, character) in address.char_indices() {
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => quoted = !quoted,
            '.' if !quoted => {
                parts.push(&address[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.push(&address[start..]);
    parts
}

/// `this` and `0` for `this[0]`. A key that is text loses its quotes.
pub fn name_and_key(part: &str) -> (&str, Option<&str>) {
    match part.split_once('[') {
        Some((name, key)) => (name, Some(key.trim_end_matches(']').trim_matches('"'))),
        None => (part, None),
    }
}

/// The module calls that lead to a resource, each with its key, and the parts that follow them.
pub fn split(address: &str) -> (Vec<&str>, Vec<&str>) {
    let (parts, mut calls) = (parts(address), Vec::new());
    let mut rest = parts.as_slice();
    while let ["module", call, tail @ ..] = rest {
        calls.push(*call);
        rest = tail;
    }
    (calls, rest.to_vec())
}

/// What the addresses of everything in a module begin with.
pub fn prefix(calls: &[&str]) -> String {
    calls.iter().flat_map(|call| ["module.", call, "."]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_and_quotes_in_keys_do_not_split() {
        let (calls, rest) = split(r#"module.a["x.\"y"].module.b[0].aws_iam_role.r["module.c"]"#);
        assert_eq!(calls, [r#"a["x.\"y"]"#, "b[0]"]);
        assert_eq!(rest, ["aws_iam_role", r#"r["module.c"]"#]);
        assert_eq!(name_and_key(rest[1]), ("r", Some("module.c")));
    }
}
