//! `list_resources`.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures_util::StreamExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::level::{EntryKey, Level};
use super::text::{ResultText, one_line, unless_blank};
use super::uris;
use crate::{Args, Context, Error, NodeHandle, Result};

/// How long the list is read. A lister may have no end of entries.
const TIME_LIMIT: Duration = Duration::from_secs(10);

#[derive(Deserialize, JsonSchema)]
pub(super) struct ListArgs {
    /// The URI of a directory. Without it, the top level is listed.
    under: Option<String>,
    /// The cursor from the end of the page before.
    cursor: Option<String>,
}

/// Where a page begins. It holds only what the caller has been shown.
#[derive(Default, Serialize, Deserialize)]
struct Cursor(String, Option<EntryKey>);

impl Cursor {
    fn decode(text: &str) -> Result<Self> {
        let json = BASE64_URL_SAFE_NO_PAD.decode(text.trim()).unwrap_or_default();
        serde_json::from_slice(&json).map_err(|_| {
            Error::message("That is not a cursor of this list. Start again without one.")
        })
    }

    fn encode(&self) -> Result<String> {
        Ok(BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(self)?))
    }
}

pub(super) async fn list(
    cx: Context,
    node: NodeHandle,
    Args(ListArgs { under, cursor }): Args<ListArgs>,
) -> Result<String> {
    let Cursor(directory, after) = match unless_blank(cursor) {
        Some(cursor) => Cursor::decode(&cursor)?,
        None => Cursor(as_directory(uris::resolve_under(&cx, under).await?), None),
    };
    let mut level = Level::new(&directory, after, cx.all_templates().await?);
    let mut listed = cx.resources_under(&directory);
    let read_all = async {
        while let Some(entry) = listed.next().await {
            level.add(entry?);
        }
        Ok::<_, Error>(())
    };
    let note = match tokio::time::timeout(TIME_LIMIT, read_all).await {
        Ok(Ok(())) => None,
        Ok(Err(error)) => Some(one_line(&error.to_string(), 500)),
        Err(_) => Some("it took too long. Narrow it with `under`, or use search_resources.".into()),
    };

    let mut result = ResultText::new(&node);
    if let Some(note) = note {
        result.try_add(&format!("Note: this list is not complete: {note}"));
    }
    let page = level.into_page();
    if page.entries.is_empty() {
        return Ok(result.finish(
            "Nothing is listed there. If it is a file, read it; else list the level above.",
        ));
    }
    let mut shown: usize = 0;
    let mut ending = String::new();
    for (key, line) in &page.entries {
        let cursor = Cursor(directory.clone(), Some(key.clone())).encode()?;
        let if_last = format!("[There is more. Go on with cursor={cursor}]");
        // A line that fits on no page is passed over, so that the list still comes to its end.
        if (result.room() < line.len() + if_last.len() || !result.try_add(line)) && shown > 0 {
            break;
        }
        shown += 1;
        ending = if_last;
    }
    let is_complete = shown == page.entries.len() && !page.has_more;
    Ok(result.finish(if is_complete { "" } else { &ending }))
}

fn as_directory(under: Option<String>) -> String {
    match under {
        Some(uri) if !uri.ends_with(['/', ':']) => uri + "/",
        other => other.unwrap_or_default(),
    }
}
