//! The ids of calls and tool calls, as a request gives them.

use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use utoipa::openapi::{ObjectBuilder, OneOfBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

pub(super) const MAX_ID_CHARS: usize = 128;

/// An id that the pipeline chose: a string, or an integer, which is a string from then on.
#[derive(Clone, Debug)]
pub(super) struct Ident(pub(super) String);

impl TryFrom<&str> for Ident {
    type Error = String;

    fn try_from(text: &str) -> Result<Self, String> {
        if text.is_empty() || text.chars().nth(MAX_ID_CHARS).is_some() || text.contains(char::is_control) {
            return Err(id_rule());
        }
        Ok(Self(text.to_owned()))
    }
}

/// Reads the model's id for a tool call. Some providers give `""` where they have none.
pub(super) fn unless_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Ident>, D::Error> {
    match Option::<&RawValue>::deserialize(deserializer)?.filter(|id| id.get() != r#""""#) {
        Some(id) => Ident::deserialize(id).map(Some).map_err(|_| de::Error::custom(id_rule())),
        None => Ok(None),
    }
}

fn id_rule() -> String {
    format!("an id is an integer, or a string of 1 to {MAX_ID_CHARS} characters with no control characters")
}

impl ToSchema for Ident {}

impl PartialSchema for Ident {
    fn schema() -> RefOr<Schema> {
        let text = ObjectBuilder::new().schema_type(Type::String).min_length(Some(1)).max_length(Some(MAX_ID_CHARS));
        let number = ObjectBuilder::new().schema_type(Type::Integer).minimum(Some(i64::MIN)).maximum(Some(u64::MAX));
        OneOfBuilder::new().item(text.pattern(Some(r"^[^\u0000-\u001f\u007f-\u009f]*$"))).item(number).into()
    }
}

impl<'de> Deserialize<'de> for Ident {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(IdentVisitor)
    }
}

struct IdentVisitor;

impl Visitor<'_> for IdentVisitor {
    type Value = Ident;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a string or an integer")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Ident, E> {
        Ident::try_from(text).map_err(E::custom)
    }

    fn visit_u64<E>(self, number: u64) -> Result<Ident, E> {
        Ok(Ident(number.to_string()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Ident, E> {
        Ok(Ident(number.to_string()))
    }
}
