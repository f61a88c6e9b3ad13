//! A call's variables, and the running dispatches that may still set them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::admit::Wish;
use super::{Call, Tick};
use crate::context::Vars;
use crate::id::Id;
use crate::json;
use crate::time::Millis;

pub const MAX_VARIABLES: usize = 1000;
pub const MAX_VARIABLE_BYTES: usize = 256 * 1024;

/// Roughly the memory that an entry of a map takes, besides its text.
const ENTRY_WEIGHT: usize = 256;

/// How long an overdue setter is kept, in case its result is only waiting for the store.
const OVERDUE_SETTER: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a call holds at most {MAX_VARIABLES} variables and {} KiB of them", MAX_VARIABLE_BYTES / 1024)]
pub struct TooManyVariables;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored")]
pub(super) struct Variables {
    values: Arc<Vars>,
    /// The tool that set each one; the pipeline's have no entry.
    set_by: BTreeMap<String, String>,
    bytes: usize,
    /// The sum of their [`nested_weight`]s.
    #[serde(skip)]
    nested: usize,
}

#[derive(Deserialize)]
struct Stored {
    values: Arc<Vars>,
    set_by: BTreeMap<String, String>,
    bytes: usize,
}

impl From<Stored> for Variables {
    fn from(Stored { values, set_by, bytes }: Stored) -> Self {
        Self { nested: values.values().map(nested_weight).sum(), values, set_by, bytes }
    }
}

impl Variables {
    pub(super) fn values(&self) -> &Arc<Vars> {
        &self.values
    }

    pub(super) fn weight(&self) -> usize {
        // Each map takes a whole node for its first entry.
        let nodes = if self.bytes > 0 { 2048 } else { 0 };
        nodes + self.bytes * 2 + self.values.len() * ENTRY_WEIGHT + self.nested
    }

    fn unset(&mut self, name: &str) {
        self.set_by.remove(name);
        if let Some(old) = Arc::make_mut(&mut self.values).remove(name) {
            self.bytes = self.bytes.saturating_sub(size(name, &old));
            self.nested -= nested_weight(&old);
        }
    }

    /// If the new value does not fit, the old one is gone all the same: it must not stand in.
    fn set(&mut self, name: &str, value: Value, tool: Option<&str>) -> Result<(), TooManyVariables> {
        self.unset(name);
        let bytes = self.bytes + size(name, &value);
        if self.values.len() >= MAX_VARIABLES || bytes > MAX_VARIABLE_BYTES {
            return Err(TooManyVariables);
        }
        self.bytes = bytes;
        self.nested += nested_weight(&value);
        Arc::make_mut(&mut self.values).insert(name.to_owned(), value);
        self.set_by.extend(tool.map(|tool| (name.to_owned(), tool.to_owned())));
        Ok(())
    }
}

fn size(name: &str, value: &Value) -> usize {
    name.len() + value.as_str().map_or_else(|| json::canonical(value).len(), str::len)
}

/// Roughly the memory that a named value takes.
pub(super) fn weight(name: &str, value: &Value) -> usize {
    ENTRY_WEIGHT + size(name, value) * 2 + nested_weight(value)
}

/// The memory for the elements of a value's lists and maps. Each is a whole `Value`, however short its text.
fn nested_weight(value: &Value) -> usize {
    // They grow by doubling.
    let places = |len: usize| if len == 0 { 0 } else { len.next_power_of_two().max(4) };
    match value {
        Value::Array(items) => {
            places(items.len()) * size_of::<Value>() + items.iter().map(nested_weight).sum::<usize>()
        }
        Value::Object(map) => {
            let hash_and_index = 2 * size_of::<usize>();
            places(map.len()) * (size_of::<(String, Value)>() + hash_and_index)
                + map.values().map(nested_weight).sum::<usize>()
        }
        _ => 0,
    }
}

/// A running dispatch that may set variables. The list of them is in order of arrival.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Setter {
    id: Id,
    tool: String,
    /// The names that nothing later has settled.
    names: Vec<String>,
    tick: Tick,
    over_by: Millis,
    background: bool,
}

impl Call {
    /// Merges the pipeline's variables: all of them, or none. `null` unsets one.
    pub fn merge_vars(&mut self, vars: &Vars) -> Result<(), TooManyVariables> {
        if vars.is_empty() {
            return Ok(());
        }
        let mut merged = self.head.variables.clone();
        vars.keys().for_each(|name| merged.unset(name));
        for (name, value) in vars.iter().filter(|(_, value)| !value.is_null()) {
            merged.set(name, value.clone(), None)?;
        }
        let head = self.edit_head();
        head.variables = merged;
        for setter in &mut head.setters {
            setter.names.retain(|name| !vars.contains_key(name));
        }
        Ok(())
    }

    /// Stops waiting for the dispatches that a stopped process was running. Their ids are below `first_alive`.
    pub fn forget_setters_before(&mut self, first_alive: Id) {
        for setter in self.head.setters.iter_mut().filter(|setter| setter.id < first_alive) {
            setter.over_by = setter.id.time();
        }
    }

    /// Whether this dispatch has yet to set its variables.
    pub fn is_setter(&self, id: Id) -> bool {
        self.setter_position(id).is_some()
    }

    /// Whether a running dispatch may yet set one of these variables.
    pub fn may_yet_set(&self, names: &[String], now: Millis) -> bool {
        self.setters_before(self.clock, now).flat_map(|setter| &setter.names).any(|name| names.contains(name))
    }

    /// Only a placeholder is worth waiting for a background dispatch, which may take minutes.
    pub(super) fn awaits_variable(&self, wish: &Wish, since: Tick, now: Millis) -> bool {
        self.setters_before(since, now).any(|setter| {
            let is_carried = |name| wish.carries_all && !setter.background && !wish.sets.contains(name);
            setter.names.iter().any(|name| wish.uses.contains(name) || is_carried(name))
        })
    }

    fn setters_before(&self, since: Tick, now: Millis) -> impl Iterator<Item = &Setter> {
        self.head.setters.iter().filter(move |setter| setter.tick <= since && now < setter.over_by)
    }

    /// A tool call was refused. What its tool set earlier, or is about to, must not stand in for its answer.
    pub fn miss(&mut self, tool: &str) {
        let stale = self.head.variables.set_by.iter().filter(|(_, by)| *by == tool).map(|(name, _)| name.clone());
        for name in Vec::from_iter(stale) {
            self.edit_head().variables.unset(&name);
        }
        let is_outrun = |setter: &Setter| setter.tool == tool && !setter.names.is_empty();
        while let Some(at) = self.head.setters.iter().position(is_outrun) {
            self.edit_head().setters[at].names.clear();
        }
    }

    /// A repeat is answered with an earlier result, so that result's variables replace what its tool has set since.
    pub fn set_again(&mut self, tool: &str, vars: &Vars, now: Millis) {
        for (name, value) in vars {
            let Variables { values, set_by, .. } = &self.head.variables;
            let is_stale = |held| held != value && set_by.get(name).is_some_and(|by| by == tool);
            if values.get(name).is_none_or(is_stale) && !self.has_ended(now) {
                self.edit_head().variables.set(name, value.clone(), Some(tool)).ok();
            }
        }
    }

    pub(super) fn add_setter(&mut self, id: Id, wish: &Wish, now: Millis) {
        if wish.sets.is_empty() || self.is_setter(id) {
            return;
        }
        let (tool, names, tick) = (wish.tool.to_owned(), wish.sets.to_vec(), self.tick());
        let setters = &mut self.edit_head().setters;
        setters.retain(|setter| now < setter.over_by + OVERDUE_SETTER);
        setters.push(Setter { id, tool, names, tick, over_by: wish.over_by, background: wish.background });
    }

    pub(super) fn drop_setter(&mut self, id: Id) {
        if let Some(at) = self.setter_position(id) {
            self.edit_head().setters.remove(at);
        }
    }

    /// Sets what a dispatch found, and unsets what its tool set earlier and it did not find. Gives what it set.
    pub(super) fn set_from_answer(&mut self, id: Id, found: &Vars, warnings: &mut Vec<String>) -> Vars {
        let mut set = Vars::new();
        let Some(at) = self.setter_position(id) else { return set };
        let head = self.edit_head();
        let Setter { tool, names, .. } = head.setters.remove(at);
        for name in &names {
            match found.get(name) {
                Some(value) => match head.variables.set(name, value.clone(), Some(&tool)) {
                    Ok(()) => set.extend([(name.clone(), value.clone())]),
                    Err(full) => warnings.push(format!("the variable `{name}` was not set: {full}")),
                },
                None if head.variables.set_by.get(name) == Some(&tool) => head.variables.unset(name),
                None => {}
            }
        }
        // Of two dispatches, the one that started later wins, whichever finishes first.
        for earlier in &mut head.setters[..at] {
            let same_tool = earlier.tool == tool;
            earlier.names.retain(|name| !same_tool && !set.contains_key(name));
        }
        set
    }

    fn setter_position(&self, id: Id) -> Option<usize> {
        self.head.setters.iter().position(|setter| setter.id == id)
    }
}
