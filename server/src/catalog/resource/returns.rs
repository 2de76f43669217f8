//! What a resource's handler may return.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;

use crate::catalog::{Error, Json, Result};
use crate::protocol::{Contents, Payload};

/// A value that a resource's handler may return.
///
/// | Returned | Becomes |
/// | --- | --- |
/// | `String`, `&'static str`, `Cow<str>`, `Arc<str>` | text, `text/plain` |
/// | `Vec<u8>`, `Bytes`, `&'static [u8]` | a blob, `application/octet-stream` |
/// | [`Json<T>`], `serde_json::Value` | text, `application/json` |
/// | [`Contents`], `Vec<Contents>` | themselves |
/// | `Option<T>` | `None` is "not found" |
/// | `Result<T, E>` | see [`Error`] |
///
/// A MIME type that the resource declares replaces these defaults.
#[diagnostic::on_unimplemented(note = "to return a serializable value, wrap it in `mcpcast::Json`")]
pub trait IntoContents {
    /// The contents. None at all means "not found".
    fn into_contents(self) -> Result<Vec<Contents>>;
}

macro_rules! one_item {
    ($($convert:expr => $($from:ty),*;)*) => {$($(
        impl IntoContents for $from {
            fn into_contents(self) -> Result<Vec<Contents>> {
                Ok(vec![$convert(self).into()])
            }
        }
    )*)*};
}

one_item! {
    Contents::text => String, &'static str, Cow<'static, str>;
    Payload::SharedText => Arc<str>;
    Contents::blob => Vec<u8>, Bytes, &'static [u8];
    std::convert::identity => Contents;
}

impl<const N: usize> IntoContents for &'static [u8; N] {
    fn into_contents(self) -> Result<Vec<Contents>> {
        self.as_slice().into_contents()
    }
}

impl<T: Serialize> IntoContents for Json<T> {
    fn into_contents(self) -> Result<Vec<Contents>> {
        Ok(vec![Payload::Json(serde_json::to_string(&self.0)?).into()])
    }
}

impl IntoContents for serde_json::Value {
    fn into_contents(self) -> Result<Vec<Contents>> {
        Json(self).into_contents()
    }
}

impl IntoContents for Vec<Contents> {
    fn into_contents(self) -> Result<Vec<Contents>> {
        Ok(self)
    }
}

impl<T: IntoContents> IntoContents for Option<T> {
    fn into_contents(self) -> Result<Vec<Contents>> {
        self.ok_or_else(Error::not_found)?.into_contents()
    }
}

impl<T: IntoContents, E: Into<Error>> IntoContents for Result<T, E> {
    fn into_contents(self) -> Result<Vec<Contents>> {
        self.map_err(Into::into)?.into_contents()
    }
}
