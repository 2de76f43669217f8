//! The `under` argument, which a model may give as a path rather than as a URI.

use super::text::unless_blank;
use crate::uri::{Template, has_scheme};
use crate::{Context, Error, Result};

/// Gives `under` as a URI, or `None` if it stands for everything. A path is taken to be in the
/// server's folder, if it has just one.
pub(super) async fn resolve(cx: &Context, under: Option<String>) -> Result<Option<String>> {
    let Some(under) = unless_blank(under) else { return Ok(None) };
    if has_scheme(&under) {
        return Ok(Some(under));
    }
    let path = under.trim_start_matches("./").trim_start_matches('/');
    if path.is_empty() || path == "." {
        return Ok(None);
    }
    let mut folders = cx.all_templates().await?;
    folders.retain(|template| template.uri_template.contains("{+"));
    match &folders[..] {
        [only] => Ok(Some(Template::parse(&only.uri_template)?.literal_prefix() + path)),
        _ => Err(Error::message("`under` must be a URI. list_resources shows those that exist.")),
    }
}
