//! URIs as a model gives them: perhaps as a path, or as a directory without its final `/`.

use futures_util::StreamExt;

use super::text::{one_line, unless_blank};
use crate::uri::{Template, canonical, has_scheme};
use crate::{Context, Error, Result};

/// Gives `under` as a URI, or `None` if it stands for everything.
pub(super) async fn resolve_under(cx: &Context, under: Option<String>) -> Result<Option<String>> {
    let is_everything = |under: &String| matches!(under.as_str(), "/" | "." | "./");
    let Some(under) = unless_blank(under).filter(|under| !is_everything(under)) else {
        return Ok(None);
    };
    let under = resolve(cx, under).await?;
    if !has_scheme(&under) {
        return Err(Error::message(
            "`under` must be a URI. list_resources shows those that exist.",
        ));
    }
    Ok(Some(under))
}

/// Takes a path to be in the server's folder, if it has just one.
pub(super) async fn resolve(cx: &Context, uri: String) -> Result<String> {
    if has_scheme(&uri) {
        return Ok(uri);
    }
    Ok(match &folders(cx).await?[..] {
        [only] => [only, uri.trim_start_matches("./").trim_start_matches('/')].concat(),
        _ => uri,
    })
}

/// Refuses a template or a glob, which would be taken as one URI that never changes.
pub(super) fn refuse_pattern(uri: &str) -> Result<()> {
    if uri.contains(['{', '*']) {
        return Err(Error::message(format!(
            "{} is a pattern. Fill it in, to give one resource's URI. A wait also takes a prefix that ends in `/`.",
            one_line(uri, 200)
        )));
    }
    Ok(())
}

/// Gives `uri` with a final `/` if it is a directory in a folder. Other listers are not asked,
/// since they may have to go through all their entries.
pub(super) async fn as_directory(cx: &Context, uri: &str) -> Option<String> {
    let is_in = |folder: &String| canonical(uri).starts_with(folder);
    if !folders(cx).await.ok()?.iter().any(is_in) {
        return None;
    }
    let directory = format!("{}/", uri.trim_end_matches('/'));
    cx.resources_under(&directory).next().await?.ok().map(|_| directory)
}

/// What the URIs of each template that takes a path start with.
async fn folders(cx: &Context) -> Result<Vec<String>> {
    let templates = cx.all_templates().await?.into_iter().map(|info| info.uri_template);
    let parsed =
        templates.filter(|text| text.contains("{+")).flat_map(|text| Template::parse(&text));
    Ok(parsed.map(|template| template.literal_prefix()).collect())
}
