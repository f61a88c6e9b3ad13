//! Dot paths, which name a place in an endpoint's answer: `data.tables.0.name`.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DotPath {
    written: String,
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// That key of an object, or if it is a number, that element of an array.
    Named(String),
    /// `*`: every key or element.
    Every,
}

impl Step {
    /// The array element that this step names.
    pub fn index(&self) -> Option<usize> {
        match self {
            Self::Named(name) if name.bytes().all(|byte| byte.is_ascii_digit()) => name.parse().ok(),
            _ => None,
        }
    }
}

impl DotPath {
    /// Also reads the spelling `$.tables[0].name`. A backslash makes the next character part of a key.
    pub fn parse(written: &str) -> Result<Self, String> {
        let mistake = |problem: &str| format!("{written:?} is not a dot path such as `items.0.id`: {problem}");
        let rootless = written.strip_prefix("$.").or(written.strip_prefix('$').filter(|rest| rest.starts_with('[')));
        let mut rest = rootless.unwrap_or(written);
        let mut steps = Vec::new();
        while steps.is_empty() || !rest.is_empty() {
            let (step, after) = match rest.strip_prefix('[') {
                Some(inside) => bracketed(inside),
                None if steps.is_empty() => named(rest),
                None => rest.strip_prefix('.').ok_or("a `.` is missing after `]`").and_then(named),
            }
            .map_err(mistake)?;
            steps.push(step);
            rest = after;
        }
        if steps.len() > crate::json::MAX_DEPTH {
            return Err(mistake(&format!("it has more than {} parts", crate::json::MAX_DEPTH)));
        }
        Ok(Self { written: written.to_owned(), steps })
    }

    pub fn has_wildcard(&self) -> bool {
        self.steps.contains(&Step::Every)
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }
}

impl fmt::Display for DotPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.written)
    }
}

fn named(text: &str) -> Result<(Step, &str), &'static str> {
    let mut name = String::new();
    let mut chars = text.chars();
    while !chars.as_str().starts_with(['.', '[']) {
        match chars.next() {
            Some('\\') => name.push(chars.next().ok_or("it ends with a backslash")?),
            Some(plain) => name.push(plain),
            None => break,
        }
    }
    match &text[..text.len() - chars.as_str().len()] {
        "" => Err("a part is empty"),
        "*" => Ok((Step::Every, chars.as_str())),
        _ => Ok((Step::Named(name), chars.as_str())),
    }
}

fn bracketed(text: &str) -> Result<(Step, &str), &'static str> {
    let (inside, rest) = text.split_once(']').ok_or("a `[` is not closed")?;
    let step = if inside == "*" { Step::Every } else { Step::Named(inside.to_owned()) };
    if step == Step::Every || step.index().is_some() {
        Ok((step, rest))
    } else {
        Err("`[…]` must hold a number or `*`")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{any_text, seeded};

    #[test]
    fn both_spellings_give_the_same_steps() {
        let wanted = [Step::Named("a".into()), Step::Named("0".into()), Step::Every, Step::Named("b".into())];
        for written in ["a.0.*.b", "$.a[0][*].b"] {
            let path = DotPath::parse(written).unwrap();
            assert_eq!((path.steps(), path.has_wildcard(), path.to_string()), (&wanted[..], true, written.to_owned()));
        }
    }

    #[test]
    fn malformed_paths_are_refused() {
        for written in ["", "$.", ".a", "a.", "a..b", "a[", "a[x]", "a[0]b", "a\\", &["a"; 65].join(".")] {
            assert!(DotPath::parse(written).unwrap_err().contains("is not a dot path"), "{written}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_key_can_be_named_with_backslashes(keys in prop::collection::vec(any_text(5), 1..4)) {
            prop_assume!(keys.iter().all(|key| !key.is_empty()));
            let escape = |key: &String| String::from_iter(key.chars().flat_map(|letter| ['\\', letter]));
            let path = DotPath::parse(&Vec::from_iter(keys.iter().map(escape)).join(".")).unwrap();
            prop_assert_eq!(path.steps, Vec::from_iter(keys.into_iter().map(Step::Named)));
        }
    }
}
