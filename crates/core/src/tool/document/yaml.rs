//! Builds a JSON value from the YAML parser's events.
//!
//! A deserializer would be shorter, but it hides whether a scalar was quoted, and stops at the first mistake.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{
    self, ErrorKind, Event, Parser, ScalarStyle, ScanError, Span, StrInput, StructureStyle, Tag,
};

use super::{Author, TOOLS, scalar, too_many_tools};
use crate::json;
use crate::tool::mistake::{Mistake, Mistakes, Spot, quoted};

pub(super) const MERGE_KEY: &str = "<<";
/// How much anchors and aliases may copy, in bytes of text plus [`NODE_WEIGHT`] for each value.
const MAX_COPIED_WEIGHT: usize = super::MAX_FILE_BYTES;
const NODE_WEIGHT: usize = 16;
/// The limit of the JSON reader for foreign files.
const MAX_FOREIGN_DEPTH: usize = 128;

pub(super) fn events(text: &str) -> Parser<'_, StrInput<'_>> {
    Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false })
}

pub(super) fn bytes_of(span: &Span) -> Range<usize> {
    span.byte_range().unwrap_or_default()
}

/// The value with the mistakes that left it readable, or the mistake that did not.
pub(super) fn read(text: &str, author: Author) -> Result<(Value, Vec<Mistake>), Mistake> {
    let mut builder = Builder {
        text,
        author,
        open: Vec::new(),
        anchors: HashMap::new(),
        copied: 0,
        root: None,
        mistakes: Mistakes::default(),
    };
    for event in events(text) {
        let (event, span) = event.map_err(|error| broken(text, &error))?;
        builder.take(event, bytes_of(&span))?;
    }
    let value = builder.root.ok_or_else(|| Mistake::new("", "the file is empty"))?;
    Ok((value, builder.mistakes.into_list()))
}

#[derive(Clone)]
struct Node {
    value: Value,
    weight: usize,
    depth: usize,
}

/// A map or list that has not ended yet.
struct Collection {
    node: Node,
    anchor: usize,
    start: Range<usize>,
    in_braces: bool,
    /// The key whose value comes next.
    key: Option<Key>,
    merged: Vec<Map<String, Value>>,
}

impl Collection {
    fn awaits_key(&self) -> bool {
        self.node.value.is_object() && self.key.is_none()
    }
}

struct Key {
    /// `None` for a key that is itself a map or a list.
    name: Option<String>,
    bytes: Range<usize>,
}

struct Builder<'a> {
    text: &'a str,
    author: Author,
    open: Vec<Collection>,
    anchors: HashMap<usize, Node>,
    copied: usize,
    root: Option<Value>,
    mistakes: Mistakes,
}

impl Builder<'_> {
    fn take(&mut self, event: Event<'_>, bytes: Range<usize>) -> Result<(), Mistake> {
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
            let fix = "put a value that starts with `!` in quotes";
            self.doubt(|pointer| Mistake::new(pointer, "YAML tags are not supported").fix(fix), bytes.clone());
        }
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                if anchor_id != 0 && value == "~" && !self.text[bytes.clone()].contains('~') {
                    let fix = "put a value that starts with `&` in quotes";
                    self.doubt(
                        |pointer| Mistake::new(pointer, "this is an anchor with no value").fix(fix),
                        bytes.clone(),
                    );
                }
                let weight = NODE_WEIGHT + value.len();
                let value = self.scalar(&value, style, tag.as_deref(), &bytes);
                self.finish(Node { value, weight, depth: 0 }, anchor_id, bytes)
            }
            Event::SequenceStart { anchor_id, .. } => self.start(Value::Array(Vec::new()), anchor_id, false, bytes),
            Event::MappingStart { anchor_id, style, .. } => {
                self.start(Value::Object(Map::new()), anchor_id, style == StructureStyle::Flow, bytes)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(bytes),
            Event::Alias { anchor_id, .. } => {
                let circular =
                    || Mistake::new("", "an alias stands inside its own anchor").at(Spot::Bytes(bytes.clone()));
                let node = self.anchors.get(&anchor_id).cloned().ok_or_else(circular)?;
                self.check_depth(node.depth, &bytes)?;
                self.count_copy(&node, &bytes)?;
                self.finish(node, 0, bytes)
            }
            _ => Ok(()),
        }
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, tag: Option<&Tag>, bytes: &Range<usize>) -> Value {
        let is_key = self.open.last().is_some_and(Collection::awaits_key);
        let is_plain = matches!(style, ScalarStyle::Plain { .. });
        if is_key || !is_plain || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str")) {
            return text.into();
        }
        scalar::resolve(text, self.author, || self.pointer()).unwrap_or_else(|mistake| {
            self.mistakes.add(mistake.at(Spot::Bytes(bytes.clone())));
            text.into()
        })
    }

    fn start(&mut self, value: Value, anchor: usize, in_braces: bool, start: Range<usize>) -> Result<(), Mistake> {
        self.check_depth(1, &start)?;
        let node = Node { value, weight: NODE_WEIGHT, depth: 1 };
        self.open.push(Collection { node, anchor, start, in_braces, key: None, merged: Vec::new() });
        Ok(())
    }

    fn end(&mut self, bytes: Range<usize>) -> Result<(), Mistake> {
        let Some(Collection { mut node, anchor, start, merged, .. }) = self.open.pop() else { return Ok(()) };
        if let Value::Object(map) = &mut node.value {
            for (key, value) in merged.into_iter().flatten() {
                map.entry(key).or_insert(value);
            }
        }
        self.finish(node, anchor, start.start..bytes.end.max(start.end))
    }

    /// Puts a whole value in its place.
    fn finish(&mut self, node: Node, anchor: usize, bytes: Range<usize>) -> Result<(), Mistake> {
        if self.author == Author::User && self.tools_so_far() == Some(TOOLS.items) {
            return Err(too_many_tools(&self.pointer()).at(Spot::Bytes(bytes.start..bytes.start)));
        }
        if anchor != 0 {
            self.count_copy(&node, &bytes)?;
            self.anchors.insert(anchor, node.clone());
        }
        let Some(parent) = self.open.last_mut() else { return self.set_root(node.value, bytes) };
        parent.node.weight += node.weight;
        parent.node.depth = parent.node.depth.max(node.depth + 1);
        match (&mut parent.node.value, parent.key.take(), node.value) {
            (Value::Array(items), _, value) => items.push(value),
            (_, None, Value::String(name)) => parent.key = Some(Key { name: Some(name), bytes }),
            (_, None, _) => parent.key = Some(Key { name: None, bytes }),
            (_, Some(key), value) => self.insert(key, value),
        }
        Ok(())
    }

    fn insert(&mut self, Key { name, bytes }: Key, value: Value) {
        let Some(name) = name else {
            let problem = "without quotes, `{{…}}` is a map inside a map, not a placeholder";
            return self.doubt(|pointer| Mistake::new(pointer, problem).fix("put the whole value in quotes"), bytes);
        };
        let is_in_key = self.open.iter().nth_back(1).is_some_and(Collection::awaits_key);
        let Some(Collection { node: Node { value: Value::Object(map), .. }, merged, in_braces, .. }) =
            self.open.last_mut()
        else {
            return;
        };
        if *in_braces && !is_in_key && value.is_null() && !self.text[bytes.end..].trim_start().starts_with(':') {
            let fix = "inside `{…}`, put text that holds a comma in quotes, and write a space after each `:`";
            self.doubt(|pointer| Mistake::new(pointer, "this is read as a key without a value").fix(fix), bytes);
        } else if self.text[bytes.clone()] == *MERGE_KEY {
            match maps_of(value) {
                Some(maps) => merged.extend(maps),
                None => self.doubt(|pointer| Mistake::new(pointer, "`<<` takes a map or a list of maps"), bytes),
            }
        } else if map.contains_key(&name) {
            let problem = format!("the key {} appears twice in one map", quoted(&name));
            map.insert(name, value);
            self.doubt(|pointer| Mistake::new(pointer, problem).fix("remove one of the two"), bytes);
        } else {
            map.insert(name, value);
        }
    }

    /// An empty document, as after a closing `---`, does not count.
    fn set_root(&mut self, value: Value, bytes: Range<usize>) -> Result<(), Mistake> {
        if !value.is_null() && self.root.replace(value).is_some() {
            let mistake =
                Mistake::new("", "the file holds more than one YAML document").fix("remove the `---` between them");
            return Err(mistake.at(Spot::Bytes(bytes.start..bytes.start)));
        }
        Ok(())
    }

    /// How long the list of tools is, if the next value goes there.
    fn tools_so_far(&self) -> Option<usize> {
        let list = match &self.open[..] {
            [list] => list,
            [Collection { key: Some(Key { name: Some(name), .. }), .. }, list] if name == TOOLS.key => list,
            _ => return None,
        };
        list.node.value.as_array().map(Vec::len)
    }

    fn check_depth(&self, more: usize, bytes: &Range<usize>) -> Result<(), Mistake> {
        let limit = if self.author == Author::User { json::MAX_DEPTH } else { MAX_FOREIGN_DEPTH };
        if self.open.len() + more > limit {
            return Err(
                Mistake::new("", format!("the YAML is nested more than {limit} deep")).at(Spot::Bytes(bytes.clone()))
            );
        }
        Ok(())
    }

    fn count_copy(&mut self, node: &Node, bytes: &Range<usize>) -> Result<(), Mistake> {
        self.copied += node.weight;
        if self.copied > MAX_COPIED_WEIGHT {
            let problem = format!("the aliases expand to more than {} MiB", MAX_COPIED_WEIGHT >> 20);
            return Err(Mistake::new("", problem).at(Spot::Bytes(bytes.clone())));
        }
        Ok(())
    }

    /// Reports something that a foreign file gets away with.
    fn doubt(&mut self, mistake: impl FnOnce(String) -> Mistake, bytes: Range<usize>) {
        if self.author == Author::User && !self.mistakes.is_full() {
            self.mistakes.add(mistake(self.pointer()).at(Spot::Bytes(bytes)));
        }
    }

    /// Where the next value goes. Keys are cut short, so that this costs little however long they are.
    fn pointer(&self) -> String {
        self.open.iter().fold(String::new(), |pointer, parent| match (&parent.node.value, &parent.key) {
            (Value::Array(items), _) => format!("{pointer}/{}", items.len()),
            (_, Some(Key { name: Some(name), .. })) => json::pointer_to(&pointer, &json::excerpt(name, 128)),
            _ => pointer,
        })
    }
}

fn maps_of(value: Value) -> Option<Vec<Map<String, Value>>> {
    let values = if let Value::Array(values) = value { values } else { vec![value] };
    values.into_iter().map(|value| if let Value::Object(map) = value { Some(map) } else { None }).collect()
}

fn broken(text: &str, error: &ScanError) -> Mistake {
    let at = text.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
    let line = text[text[..at].rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
    let mistake = Mistake::new("", format!("this is not valid YAML: {}", error.info())).at(Spot::Bytes(at..at));
    match error.kind() {
        ErrorKind::TabNotAllowed | ErrorKind::TabInBlockIndentation | ErrorKind::TabInIndentation => {
            mistake.fix("indent with spaces, not tabs")
        }
        ErrorKind::UnknownAnchor => {
            mistake.fix("define the anchor before its alias, or put text that starts with `*` in quotes")
        }
        _ if text[..at].lines().rev().take(2).any(|line| line.contains('\u{a0}')) => {
            mistake.fix("replace the no-break spaces on this line or the one before, as in text copied from a web page")
        }
        _ if line.contains("{{") || line.contains("${") => {
            mistake.fix("put a value that holds `{{…}}` or `${…}` in quotes")
        }
        ErrorKind::MappingValueNotAllowed => {
            mistake.fix("check the indentation, and put text that holds `: ` in quotes")
        }
        _ => mistake,
    }
}
