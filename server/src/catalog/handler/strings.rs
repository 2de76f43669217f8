//! Typed values from named strings: the variables of a URI and the arguments of a prompt.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;

use mcpcast_uri::{Value, Variables};
use serde::de::value::{Error as ParseError, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};

use crate::catalog::{Error, Result};

pub(super) fn parse<T: DeserializeOwned>(variables: &Variables) -> Result<T> {
    deserialize(variables, None)
        .map_err(|error| Error::invalid_params(format!("Invalid params: {error}")))
}

/// The variables with each number in its usual spelling, as far as `T` takes them as numbers. So
/// `007` becomes `7` for a `u64`, and stays as it is for a `String`. `None` if nothing changes.
pub(super) fn respell<T: DeserializeOwned>(variables: &Variables) -> Option<Variables> {
    let respelled = Respelled::default();
    deserialize::<T>(variables, Some(&respelled)).ok()?;
    let mut respelled = respelled.into_inner();
    if respelled.is_empty() {
        return None;
    }
    let all = variables.iter().map(|(name, value)| {
        (name, respelled.remove(name).map_or_else(|| value.clone(), Value::One))
    });
    Some(all.collect())
}

/// The usual spelling of each variable that was written in another.
type Respelled = RefCell<HashMap<String, String>>;

fn deserialize<T: DeserializeOwned>(
    variables: &Variables,
    respelled: Option<&Respelled>,
) -> Result<T, ParseError> {
    let fields = variables.iter().map(|(name, value)| {
        let items = match value {
            Value::One(item) => std::slice::from_ref(item),
            Value::Many(items) => items,
        };
        (name, Field { name, text: variables.joined(name).unwrap_or_default(), items, respelled })
    });
    T::deserialize(MapDeserializer::new(fields))
}

/// One value, which the target type may take as a whole or item by item.
struct Field<'a> {
    name: &'a str,
    text: Cow<'a, str>,
    items: &'a [String],
    respelled: Option<&'a Respelled>,
}

impl Field<'_> {
    fn note_spelling(&self, parsed: &impl ToString) {
        if let Some(respelled) = self.respelled
            && parsed.to_string() != self.text
        {
            respelled.borrow_mut().insert(self.name.to_owned(), parsed.to_string());
        }
    }

    /// Gives an error that says which field is wrong.
    fn name_in(&self, error: impl std::fmt::Display) -> ParseError {
        ParseError::custom(format_args!("bad value for `{}`: {error}", self.name))
    }
}

impl IntoDeserializer<'_, ParseError> for Field<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! from_str {
    ($($deserialize:ident $visit:ident)*) => {$(
        fn $deserialize<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ParseError> {
            let value = self.text.parse().map_err(|error| self.name_in(error))?;
            self.note_spelling(&value);
            visitor.$visit(value).map_err(|error: ParseError| self.name_in(error))
        }
    )*};
}

impl<'de> Deserializer<'de> for Field<'_> {
    type Error = ParseError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ParseError> {
        visitor.visit_str(&self.text).map_err(|error: ParseError| self.name_in(error))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ParseError> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, ParseError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ParseError> {
        let items = self.items.iter().map(|item| Field {
            name: self.name,
            text: item.into(),
            items: std::slice::from_ref(item),
            respelled: None,
        });
        SeqDeserializer::new(items).deserialize_seq(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ParseError> {
        let variant = self.text.as_ref().into_deserializer();
        visitor.visit_enum(variant).map_err(|error: ParseError| self.name_in(error))
    }

    from_str! {
        deserialize_bool visit_bool deserialize_f32 visit_f32 deserialize_f64 visit_f64
        deserialize_i8 visit_i8 deserialize_i16 visit_i16 deserialize_i32 visit_i32
        deserialize_i64 visit_i64 deserialize_i128 visit_i128
        deserialize_u8 visit_u8 deserialize_u16 visit_u16 deserialize_u32 visit_u32
        deserialize_u64 visit_u64 deserialize_u128 visit_u128
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct tuple tuple_struct map struct identifier
        ignored_any
    }
}
