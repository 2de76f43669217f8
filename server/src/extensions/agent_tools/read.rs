//! `read_resource`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::nearest::nearest;
use super::text::{ResultText, one_line, size};
use super::uris;
use crate::{
    Args, Content, Contents, Context, Error, ErrorKind, Extent, NodeHandle, Result, Window,
};

/// The largest image that every model's API takes.
const MOST_IMAGE_BYTES: usize = 3_750_000;

/// A resource with more images than this has the rest described.
const MOST_IMAGES: usize = 10;

#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadArgs {
    /// A URI that was listed or found, or a template with its variables filled in.
    uri: String,
    /// The first line, counted from 1, or from the end if negative: -50 gives the last 50.
    offset: Option<i64>,
    /// The most lines to give. The default is as many as fit.
    limit: Option<u32>,
    /// The first character of the first line, counted from 1, to go on within a very long line.
    column: Option<u32>,
}

pub(super) async fn read(
    cx: Context,
    node: NodeHandle,
    Args(ReadArgs { uri, offset, limit, column }): Args<ReadArgs>,
) -> Result<Vec<Content>> {
    let checkpoint = node.checkpoint().await;
    let mut result = ResultText::new(&node);
    let window = Window {
        line: offset.unwrap_or(1),
        column: column.unwrap_or(1).into(),
        most_lines: limit.filter(|&limit| limit > 0).map_or(usize::MAX, |limit| limit as usize),
        most_characters: result.room() - 1,
    };
    let uri = uris::resolve(&cx, uri).await?;
    let mut part = Part::read(&cx, &uri, window).await;
    let is_missing =
        |part: &Result<Part>| part.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound);
    // A link in a document may name a place within its target.
    if is_missing(&part)
        && let Some((page, _fragment)) = uri.split_once('#')
    {
        part = Part::read(&cx, page, window).await;
    }
    if is_missing(&part) {
        return Err(not_found(&cx, &uri).await);
    }
    let part = part?;
    if !part.text.is_empty() {
        result.try_add(&part.text);
    }
    let ending = format!("{}\nsince: {checkpoint}", part.position());
    let mut contents = part.images;
    contents.push(Content::text(result.finish(&ending).trim_start_matches('\n').to_owned()));
    Ok(contents)
}

async fn not_found(cx: &Context, uri: &str) -> Error {
    if let Err(error) = uris::refuse_pattern(uri) {
        return error;
    }
    if uris::as_directory(cx, uri).await.is_some() {
        return Error::message("That is a directory. Give it to list_resources as `under`.");
    }
    let mut message = format!("Resource not found: {}", one_line(uri, 200));
    let hints = nearest(cx, uri).await;
    if !hints.is_empty() {
        message += "\nThe nearest are:";
    }
    for hint in hints {
        message += &format!("\n{}", one_line(&hint, 500));
    }
    Error::message(message + "\nUse search_resources or list_resources to find a URI.")
}

/// A window of a resource, in the forms that hosts show to a model: text and images.
pub(super) struct Part {
    pub(super) text: String,
    pub(super) extent: Extent,
    pub(super) images: Vec<Content>,
}

impl Part {
    pub(super) async fn read(cx: &Context, uri: &str, window: Window) -> Result<Self> {
        let mut all = cx.read_window(uri, window).await?;
        let mut images = Vec::new();
        let cut = match &all[..] {
            [only] if Extent::of(only).is_some() => all.remove(0),
            [only] if let Some(text) = only.as_text() => window.cut(|| Ok(text.as_bytes()))?,
            _ => {
                let text = as_one_text(&all, &mut images);
                window.cut(|| Ok(text.as_bytes()))?
            }
        };
        let extent = Extent::of(&cut).ok_or("a window has no extent")?;
        Ok(Self { text: cut.as_text().unwrap_or_default().to_owned(), extent, images })
    }

    /// Says which lines these are and how to go on, unless they are the whole text.
    fn position(&self) -> String {
        let Extent { first_line, next_line, next_column, has_more, total_lines, .. } = self.extent;
        let last_line = if next_column == 1 { next_line - 1 } else { next_line };
        let of_total = total_lines.map(|total| format!(" of {total}")).unwrap_or_default();
        let lines = format!("Lines {first_line} to {last_line}{of_total}");
        match total_lines {
            Some(0) => "[It is empty.]".into(),
            Some(total) if first_line > total => format!("[It ends at line {total}.]"),
            _ if has_more && next_column > 1 => format!(
                "\n[Part of line {first_line}{of_total}. Go on with offset={next_line} and \
                 column={next_column}.]"
            ),
            _ if has_more => format!("\n[{lines}. Go on with offset={next_line}.]"),
            _ if first_line > 1 => format!("\n[{lines}.]"),
            _ => String::new(),
        }
    }
}

/// Joins several items under their URIs, and describes those that are not text.
fn as_one_text(all: &[Contents], images: &mut Vec<Content>) -> String {
    let mut texts = Vec::new();
    for item in all {
        if let (Some(uri), 2..) = (&item.uri, all.len()) {
            texts.push(format!("[{uri}]"));
        }
        texts.push(match item.as_text() {
            Some(text) => text.to_owned(),
            None => describe_blob(item, images),
        });
    }
    texts.join("\n")
}

fn describe_blob(blob: &Contents, images: &mut Vec<Content>) -> String {
    let bytes = blob.as_bytes();
    let size = size(bytes.len() as u64);
    // Model APIs refuse other formats, and an image whose declared type is not its real one.
    if let Some(mime_type @ ("image/png" | "image/jpeg" | "image/gif" | "image/webp")) =
        infer::get(bytes).map(|format| format.mime_type())
    {
        if bytes.len() > MOST_IMAGE_BYTES || images.len() == MOST_IMAGES {
            return format!("[An image that is too much for a model's API: {mime_type}, {size}.]");
        }
        images.push(Content::image(bytes.to_vec(), mime_type));
        return format!("[An image: {mime_type}, {size}.]");
    }
    let mime_type = blob.mime_type.as_deref().unwrap_or_default();
    let reason = blob.undecoded_reason().unwrap_or("It is not text, so this tool cannot show it.");
    format!("[Binary contents: {mime_type}, {size}. {reason}]")
}
