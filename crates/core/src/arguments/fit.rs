//! Which branches of an `anyOf` or `oneOf` a value is meant for, judged by one look at its own fields.

use serde_json::{Map, Value};

use super::accepts::conversion;
use super::graph::{Graph, Id, Structure};

/// From worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    WrongType,
    /// A field that takes only named values, such as a discriminator, has another.
    WrongTag,
    /// A field is missing, forbidden or of the wrong type.
    WrongFields,
    /// It fits once a value is converted or a `null` dropped.
    Tidied,
    AsItIs,
}

/// Judges one value. It remembers its verdicts, since many branches may lead to the same schema.
pub(super) struct Judge<'a> {
    graph: &'a Graph,
    value: &'a Value,
    verdicts: foldhash::HashMap<Id, Fit>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(graph: &'a Graph, value: &'a Value) -> Self {
        Self { graph, value, verdicts: Default::default() }
    }

    /// How well the best of the branches fits, and which ones fit that well.
    pub(super) fn best(&mut self, branches: &[Id]) -> (Fit, Vec<Id>) {
        let best = self.best_fit(branches);
        (best, branches.iter().copied().filter(|&branch| self.fit(branch) == best).collect())
    }

    fn best_fit(&mut self, branches: &[Id]) -> Fit {
        branches.iter().map(|&branch| self.fit(branch)).max().unwrap_or(Fit::WrongType)
    }

    fn fit(&mut self, id: Id) -> Fit {
        if !self.graph.node(id).accepts.admits(self.value) {
            return Fit::WrongType;
        }
        let Some(structure) = self.graph.structure(id) else { return Fit::AsItIs };
        if let Some(&fit) = self.verdicts.get(&id) {
            return fit;
        }
        let own = match self.value {
            Value::Object(object) => self.fit_fields(structure, object),
            Value::Array(items) => {
                let fits = items.iter().enumerate().filter_map(|(at, item)| Some((structure.item(at)?, item)));
                fits.map(|(id, item)| self.fit_inner(id, item).max(Fit::WrongFields)).min().unwrap_or(Fit::AsItIs)
            }
            _ => Fit::AsItIs,
        };
        let with_all = structure.all.iter().fold(own, |fit, &part| fit.min(self.fit(part)));
        let fit = structure.choices.iter().fold(with_all, |fit, branches| fit.min(self.best_fit(branches)));
        self.verdicts.insert(id, fit);
        fit
    }

    fn fit_fields(&self, structure: &Structure, object: &Map<String, Value>) -> Fit {
        let complete = structure.required.iter().all(|name| object.contains_key(name));
        let mut fit = if complete { Fit::AsItIs } else { Fit::WrongFields };
        for (name, value) in object {
            for id in structure.property(name) {
                let inner = self.fit_inner(id, value);
                let is_dropped = value.is_null() && !structure.required.contains(name);
                fit = fit.min(if is_dropped { inner.max(Fit::Tidied) } else { inner });
            }
        }
        fit
    }

    fn fit_inner(&self, id: Id, value: &Value) -> Fit {
        let accepts = &self.graph.node(id).accepts;
        match value {
            _ if accepts.admits(value) => Fit::AsItIs,
            _ if conversion(value, |converted| accepts.admits(converted)).is_some() => Fit::Tidied,
            _ if accepts.is_tag() => Fit::WrongTag,
            _ => Fit::WrongFields,
        }
    }
}
