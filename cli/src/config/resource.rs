//! `[[resource]]`: one URI with fixed contents, or with those of one file.

use std::path::PathBuf;

use encoding_rs::Encoding;

use super::SourceOptions;
use super::reader::{Result, Table};
use super::value::{FixedUri, Text};

/// One `[[resource]]`.
#[derive(Clone, Debug)]
pub struct ResourceConfig {
    pub uri: String,
    pub body: Body,
    pub options: SourceOptions,
}

/// The contents of a `[[resource]]`.
#[derive(Clone, Debug)]
pub enum Body {
    Text(String),
    Json(serde_json::Value),
    File { path: PathBuf, encoding: Option<&'static Encoding> },
}

impl ResourceConfig {
    pub(super) fn read(mut table: Table<'_>) -> Result<Self> {
        let uri = table.get::<FixedUri>("uri")?;
        let text = table.get::<Text>("text")?;
        let json = table.json("json")?;
        let file = table.existing_file("file")?;
        let encoding = table.get("encoding")?;
        let options = SourceOptions::read(&mut table)?;

        let FixedUri(uri) = table.require("uri", uri)?;
        let problem = "a [[resource]] takes exactly one of `text`, `json` and `file`";
        let body = match (text, json, file) {
            (Some(Text(text)), None, None) => Body::Text(text),
            (None, Some(json), None) => Body::Json(json),
            (None, None, Some(path)) => Body::File { path, encoding },
            (None, None, None) => return Err(table.error("text", problem)),
            (Some(_), Some(_), _) => return Err(table.error("json", problem)),
            (_, _, Some(_)) => return Err(table.error("file", problem)),
        };
        if encoding.is_some() && !matches!(body, Body::File { .. }) {
            return Err(table.error("encoding", "applies only to a `file`"));
        }
        Ok(Self { uri, body, options })
    }
}
