//! Resources as two tools, for clients that use nothing else.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Args, Catalog, Content, Contents, Context, Result, TemplateInfo, Tool};

#[derive(Deserialize, JsonSchema)]
struct ListArgs {
    /// The `nextCursor` of the page before.
    cursor: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct ReadArgs {
    /// A listed URI, or a template with its variables filled in.
    uri: String,
}

pub(crate) fn agent_tools() -> Catalog {
    let list = Tool::new("list_resources", list).description(
        "Lists the resources that read_resource can read, and on the first page the URI templates.",
    );
    let read = Tool::new("read_resource", read).description("Reads the resource at a URI.");
    Catalog::new().tool(list.read_only(true)).tool(read.read_only(true))
}

async fn list(cx: Context, Args(args): Args<ListArgs>) -> Result<Value> {
    let is_first_page = args.cursor.as_ref().is_none_or(String::is_empty);
    let page = cx.list_resources(args.cursor).await?;
    let mut result = json!({ "resources": page.entries });
    if is_first_page {
        result["resourceTemplates"] = json!(all_templates(&cx).await?);
    }
    if let Some(cursor) = page.next_cursor {
        result["nextCursor"] = cursor.into();
    }
    Ok(result)
}

async fn all_templates(cx: &Context) -> Result<Vec<TemplateInfo>> {
    let mut page = cx.list_templates(None).await?;
    let mut templates = page.entries;
    while page.next_cursor.is_some() {
        page = cx.list_templates(page.next_cursor).await?;
        templates.extend(page.entries);
    }
    Ok(templates)
}

async fn read(cx: Context, Args(ReadArgs { uri }): Args<ReadArgs>) -> Result<Vec<Content>> {
    let mut result = Vec::new();
    for contents in cx.read_resource(&uri).await? {
        let explanation = contents.undecoded_reason().map(|why| Content::text(why.to_owned()));
        result.push(for_a_model(contents, &uri));
        result.extend(explanation);
    }
    Ok(result)
}

/// Clients that have only tools show a model text and images, but seldom embedded resources.
fn for_a_model(contents: Contents, uri: &str) -> Content {
    if let Some(text) = contents.as_text() {
        return Content::text(text);
    }
    // Model APIs refuse other formats, and an image whose declared type is not its real one.
    match infer::get(contents.as_bytes()).map(|format| format.mime_type()) {
        Some(mime_type @ ("image/png" | "image/jpeg" | "image/gif" | "image/webp")) => {
            Content::image(contents.as_bytes().to_vec(), mime_type)
        }
        _ => Content::resource(contents.uri.clone().unwrap_or_else(|| uri.to_owned()), contents),
    }
}
