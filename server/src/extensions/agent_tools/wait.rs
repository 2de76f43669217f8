//! `wait_for_changes`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};

use super::read::Part;
use super::text::{ResultText, length, one_line};
use super::uris;
use crate::{Args, Changes, Checkpoint, Context, Error, ErrorKind, NodeHandle, Result, Window};

/// Hosts give up on a tool after 50 to 110 seconds.
const DEFAULT_SECONDS: f64 = 45.0;

/// Balancers give up on a silent response, and those that mcpcast ships do so after five minutes.
const MOST_SECONDS: f64 = 240.0;

const MOST_URIS: usize = 100;

/// How long the new contents may take in all, so that a slow source does not use up the host's
/// time.
const READING_TIME: Duration = Duration::from_secs(4);

/// The room that is kept for each URI's line on why its contents are not given.
const REMARK_ROOM: usize = 160;

#[derive(Deserialize, JsonSchema)]
pub(super) struct WaitArgs {
    /// The URIs to wait on. One that ends in `/` also stands for everything beneath it.
    uris: Vec<String>,
    /// The token that ended a read or a wait, or a list of them. The default is now.
    since: Option<Since>,
    /// How long to wait, up to 240. The default is 45.
    timeout_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Since {
    One(String),
    Several(Vec<String>),
}

impl Since {
    /// The earliest of the tokens. Text that is no token counts as earlier than any, since nothing
    /// can be known of it.
    fn earliest(self) -> Option<Checkpoint> {
        let text = match self {
            Self::One(token) => token,
            Self::Several(tokens) => tokens.join(" "),
        };
        // Models also copy the label, or write a list inside one string.
        let words = text.split([' ', '\n', ',', '[', ']', '"']);
        let tokens = words.filter(|word| !matches!(*word, "" | "since:"));
        tokens.map(|token| token.parse().unwrap_or_default()).reduce(Checkpoint::earlier)
    }
}

pub(super) async fn wait(
    cx: Context,
    node: NodeHandle,
    Args(WaitArgs { uris, since, timeout_seconds }): Args<WaitArgs>,
) -> Result<String> {
    if !(1..=MOST_URIS).contains(&uris.len()) {
        let message =
            format!("`uris` takes 1 to {MOST_URIS} URIs. One that ends in `/` stands for many.");
        return Err(Error::message(message));
    }
    let seconds = timeout_seconds.unwrap_or(DEFAULT_SECONDS).clamp(0.0, MOST_SECONDS);
    let since = match since.and_then(Since::earliest) {
        Some(since) => since,
        None => node.checkpoint().await,
    };
    let uris = Box::pin(as_meant(&cx, uris)).await?;
    let changes = cx.wait_for_changes(uris, since, Duration::from_secs_f64(seconds)).await?;

    let mut result = ResultText::new(&node);
    let remark = if !changes.uris.is_empty() {
        Box::pin(add_changes(&mut result, &cx, &changes)).await
    } else if changes.was_interrupted {
        "The server cut this wait short. Call again with the token below; nothing is missed.".into()
    } else {
        format!("Nothing changed in {seconds} s.")
    };
    Ok(result.finish(&format!("{remark}\nsince: {}", changes.checkpoint)))
}

/// A wait on something that cannot change would only ever say that nothing has.
async fn as_meant(cx: &Context, given: Vec<String>) -> Result<Vec<String>> {
    let mut meant = Vec::new();
    for uri in given {
        uris::refuse_pattern(&uri)?;
        let uri = uris::resolve(cx, uri).await?;
        let last_segment = uri.rsplit('/').next().unwrap_or_default();
        let may_be_directory = !last_segment.is_empty() && !last_segment.contains('.');
        if may_be_directory {
            meant.extend(uris::as_directory(cx, &uri).await);
        }
        meant.push(uri);
    }
    Ok(meant)
}

/// Names each URI, and gives contents in the room that the names leave. Returns a remark on those
/// that could not even be named.
async fn add_changes(result: &mut ResultText, cx: &Context, changes: &Changes) -> String {
    let verb = if changes.is_certain { "changed" } else { "may have changed" };
    let headings: Vec<_> = changes.uris.iter().map(|uri| format!("=== {uri} {verb} ===")).collect();
    let mut kept_room: usize = headings.iter().map(|heading| length(heading) + 1).sum();
    let deadline = Instant::now() + READING_TIME;
    for (index, (uri, heading)) in changes.uris.iter().zip(&headings).enumerate() {
        if !result.try_add(heading) {
            let left_out = headings.len() - index;
            return format!("{left_out} more did not fit. Take all that you wait on as changed.");
        }
        kept_room -= length(heading) + 1;
        let room = result.room().saturating_sub(kept_room + 1);
        if room >= REMARK_ROOM && Instant::now() < deadline {
            let contents = timeout_at(deadline, new_contents(cx, uri, room)).await;
            result.try_add(&contents.unwrap_or_else(|_| "[Read it with read_resource.]".into()));
        }
    }
    String::new()
}

async fn new_contents(cx: &Context, uri: &str, room: usize) -> String {
    let whole = Window { line: 1, column: 1, most_lines: usize::MAX, most_characters: room };
    match Part::read(cx, uri, whole).await {
        Ok(part) if part.extent.has_more => {
            "[It does not fit here. Use read_resource; a negative offset gives its end.]".into()
        }
        Ok(part) if part.text.is_empty() => "[It is empty.]".into(),
        Ok(part) => part.text,
        Err(error) if error.kind() != ErrorKind::NotFound => {
            format!("[It could not be read: {}]", one_line(&error.to_string(), 120))
        }
        Err(_) if uri.ends_with('/') => {
            "[Too many resources beneath it changed, or it is not known which. Read again those that you need.]".into()
        }
        Err(_) => "[It does not exist now.]".into(),
    }
}
