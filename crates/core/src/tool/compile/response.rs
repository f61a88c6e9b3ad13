//! Compiles a tool's `response` settings.

use std::collections::HashSet;

use super::reader::Reader;
use crate::path::DotPath;
use crate::response::Rules;
use crate::secret::Text;
use crate::template::Template;
use crate::tool::definition::{Definition, Entry};
use crate::tool::mistake::quoted;
use crate::tool::node::Node;

pub(super) fn compile(definition: &Definition, reader: &mut Reader) -> Rules {
    let mut rules = Rules::default();
    let mut names = HashSet::new();
    for Entry { name, value } in &definition.vars {
        if !is_variable_name(name) {
            let mistake = value.key_mistake(format!("{} cannot be the name of a variable", quoted(name)));
            reader.report(mistake.fix("use letters, digits and `_`; `call.`, `tenant.` and `args.` are built in"));
        } else if !names.insert(name) {
            reader.report(
                value.key_mistake(format!("the variable {} is set twice", quoted(name))).fix("remove one of the two"),
            );
        }
        rules.vars.extend(single_path(value, reader).map(|path| ((*name).to_owned(), path)));
    }
    let Some(response) = definition.tool.get("response") else { return rules };
    rules.error = response.get("error").and_then(|node| path(&node, reader));
    rules.require = response.list("require").filter_map(|node| path(&node, reader)).collect();
    rules.select = response.list("select").filter_map(|node| path(&node, reader)).collect();
    if let Some(max_chars) = response.get("max_chars").and_then(|node| node.whole()?.try_into().ok()) {
        rules.max_chars = max_chars;
    }
    rules
}

/// Whether `{{name}}` would read a variable of exactly that name.
fn is_variable_name(name: &str) -> bool {
    Template::parse(&Text::plain(&format!("{{{{{name}}}}}"))).is_ok_and(|template| template.variables().eq([name]))
}

fn path(node: &Node, reader: &mut Reader) -> Option<DotPath> {
    let text = reader.text(node)?;
    let problem =
        |problem| if text.has_secret() { "this is not a dot path such as `items.0.id`".to_owned() } else { problem };
    DotPath::parse(text.as_str()).map_err(|error| reader.report(node.mistake(problem(error)))).ok()
}

fn single_path(node: &Node, reader: &mut Reader) -> Option<DotPath> {
    let path = path(node, reader)?;
    if path.has_wildcard() {
        reader.report(
            node.mistake("a variable holds one value, so its path cannot have a `*`").fix("use an index, such as 0"),
        );
    }
    Some(path)
}
