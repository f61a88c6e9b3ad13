//! Where in the text each value stands. This is worked out only once there is a mistake to show.
//!
//! JSON is YAML too, so one parser serves both.

use std::collections::HashMap;
use std::ops::Range;

use serde_saphyr::granit_parser::Event;

use super::yaml::{self, MERGE_KEY};
use crate::tool::mistake::{Mistake, Spot};

/// A value in the text.
pub(in crate::tool) struct Place<'a> {
    /// Its key or index in its parent.
    pub(in crate::tool) step: &'a str,
    pub(in crate::tool) key: Option<Range<usize>>,
    /// All of a scalar or alias; the opening of a map or list.
    pub(in crate::tool) bytes: Range<usize>,
    pub(in crate::tool) is_collection: bool,
}

enum Next {
    Index(usize),
    Key,
    Value(String, Range<usize>),
}

/// Calls `visit` for each value below the top level, with what `visit` returned for that value's parent.
/// Where it returns `None`, the values inside are skipped.
pub(in crate::tool) fn walk<S: Copy>(text: &str, root: S, mut visit: impl FnMut(S, Place<'_>) -> Option<S>) {
    let mut open: Vec<(Option<S>, Next)> = Vec::new();
    for (event, span) in yaml::events(text).map_while(Result::ok) {
        let inside = match event {
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                open.pop();
                continue;
            }
            Event::SequenceStart { .. } => Some(Next::Index(0)),
            Event::MappingStart { .. } => Some(Next::Key),
            Event::Scalar { .. } | Event::Alias { .. } => None,
            _ => continue,
        };
        let (bytes, is_collection) = (yaml::bytes_of(&span), inside.is_some());
        let state = match open.last_mut() {
            None => Some(root),
            Some((parent, next)) => match std::mem::replace(next, Next::Key) {
                Next::Index(index) => {
                    *next = Next::Index(index + 1);
                    parent.and_then(|parent| {
                        visit(parent, Place { step: &index.to_string(), key: None, bytes, is_collection })
                    })
                }
                Next::Key => {
                    *next = Next::Value(event.scalar().map(|(name, _)| name.to_owned()).unwrap_or_default(), bytes);
                    None
                }
                Next::Value(step, _) if step == MERGE_KEY => *parent,
                Next::Value(step, key) => {
                    parent.and_then(|parent| visit(parent, Place { step: &step, key: Some(key), bytes, is_collection }))
                }
            },
        };
        open.extend(inside.map(|next| (state, next)));
    }
}

/// One step of the pointers that are looked for.
#[derive(Default)]
struct Branch {
    parent: usize,
    children: HashMap<String, usize>,
    key: Option<Range<usize>>,
    value: Option<Range<usize>>,
}

/// A pointer that leads to nothing in the text, or through an alias, gets the nearest place above it.
pub(super) fn locate(text: &str, mistakes: &[Mistake]) -> Vec<Option<Range<usize>>> {
    let mut tree = vec![Branch::default()];
    let leaves: Vec<usize> = mistakes.iter().map(|mistake| grow(&mut tree, &mistake.pointer)).collect();
    if mistakes.iter().any(|mistake| !mistake.pointer.is_empty() && !matches!(mistake.spot, Spot::Bytes(_))) {
        walk(text, 0, |parent, place| {
            let branch = *tree[parent].children.get(place.step)?;
            let has_own_text = !place.is_collection && !place.bytes.is_empty();
            tree[branch].value = place.key.clone().filter(|_| !has_own_text).or(Some(place.bytes));
            tree[branch].key = place.key;
            Some(branch)
        });
    }
    let find = |(mistake, mut branch): (&Mistake, usize)| match (&mistake.spot, &tree[branch].key) {
        (Spot::Bytes(bytes), _) | (Spot::Key, Some(bytes)) => Some(bytes.clone()),
        _ => {
            while branch != 0 && tree[branch].value.is_none() {
                branch = tree[branch].parent;
            }
            tree[branch].value.clone()
        }
    };
    mistakes.iter().zip(leaves).map(find).collect()
}

fn grow(tree: &mut Vec<Branch>, pointer: &str) -> usize {
    pointer.split('/').skip(1).fold(0, |parent, step| {
        let fresh = tree.len();
        let branch = *tree[parent].children.entry(step.replace("~1", "/").replace("~0", "~")).or_insert(fresh);
        if branch == fresh {
            tree.push(Branch { parent, ..Branch::default() });
        }
        branch
    })
}
