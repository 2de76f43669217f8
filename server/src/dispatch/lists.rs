//! The four lists, a page at a time. Each holds only what its caller may use.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::cursor::Cursor;
use super::seal::SealTerms;
use super::{Reply, Sealer};
use crate::catalog::{Focus, GUARDS_AT_ONCE, Input, Page, RequestState, Resource};
use crate::protocol::{Failure, List, ListPage, ResourceInfo, TemplateInfo};

const SEALED_CURSOR_LIFETIME: Duration = Duration::from_hours(1);

pub(super) async fn list(
    request: &Arc<RequestState>,
    sealer: &Sealer,
    list: List,
    cursor: Option<&str>,
) -> Result<Reply, Failure> {
    // Some clients send an empty cursor for the first page.
    let cursor = cursor.filter(|cursor| !cursor.is_empty());
    let last_name = || cursor.map(|cursor| Cursor::decode_name(cursor, list)).transpose();
    let catalog = &request.catalog;
    let size = request.limits().page_size;
    Ok(match list {
        List::Resources => Reply::Resources(resources(request, sealer, cursor).await?),
        List::Templates => {
            let templates = catalog.templates_after(last_name()?.as_deref());
            let admitted =
                templates.filter(|template| template.access.admits(&request.peer.caller));
            let infos = admitted.map(|template| TemplateInfo::from(template.info.clone()));
            Reply::Templates(first_page(list, infos, size, |info| &info.uri_template))
        }
        List::Tools => {
            let tools = catalog.tools_after(last_name()?.as_deref()).map(|checked| &checked.tool);
            let visible = first_visible(tools, size, |tool| {
                request.may_list(&tool.info.name, &tool.access, tool.guard.as_ref())
            });
            let infos = visible.await?.into_iter().map(|tool| tool.info.clone());
            Reply::Tools(first_page(list, infos, size, |info| &info.name))
        }
        List::Prompts => {
            let prompts = catalog.prompts_after(last_name()?.as_deref());
            let visible = first_visible(prompts, size, |prompt| {
                request.may_list(&prompt.info.name, &prompt.access, prompt.guard.as_ref())
            });
            let infos = visible.await?.into_iter().map(|prompt| prompt.info.clone());
            Reply::Prompts(first_page(list, infos, size, |info| &info.name))
        }
    })
}

/// Enough of the visible entries to fill a page, and to tell whether another page follows.
async fn first_visible<T: Copy, Check>(
    mut all: impl Iterator<Item = T>,
    page_size: usize,
    is_visible: impl Fn(T) -> Check,
) -> Result<Vec<T>, Failure>
where
    Check: Future<Output = Result<bool, Failure>>,
{
    let mut visible = Vec::new();
    while visible.len() <= page_size {
        let some: Vec<T> = all.by_ref().take(GUARDS_AT_ONCE).collect();
        if some.is_empty() {
            break;
        }
        let checks: Vec<_> = some.iter().map(|&entry| is_visible(entry)).collect();
        let verdicts = futures_util::future::try_join_all(checks).await?;
        visible
            .extend(some.into_iter().zip(verdicts).filter_map(|(entry, yes)| yes.then_some(entry)));
    }
    Ok(visible)
}

/// The first `size` entries, and a cursor after the last of them if there are more.
fn first_page<T>(
    list: List,
    mut all: impl Iterator<Item = T>,
    size: usize,
    name: fn(&T) -> &String,
) -> ListPage<T> {
    let mut page = ListPage::from(Vec::from_iter(all.by_ref().take(size)));
    if let Some(last) = page.entries.last()
        && page.entries.len() == size
        && all.next().is_some()
    {
        page.next_cursor = Some(Cursor::After(list, name(last).clone()).encode());
    }
    page
}

/// A page of `resources/list`. Its cursor names the last entry that was looked at, which a guard
/// may have hidden. So a server with guarded resources seals these cursors.
async fn resources(
    request: &Arc<RequestState>,
    sealer: &Sealer,
    cursor: Option<&str>,
) -> Result<ListPage<ResourceInfo>, Failure> {
    if !request.catalog.has_guarded_resources {
        return permitted_resources(request, cursor).await;
    }
    let caller = &request.peer.caller;
    let terms = SealTerms { caller, purpose: "cursor".into(), lifetime: SEALED_CURSOR_LIFETIME };
    let cursor: Option<String> = match cursor {
        Some(sealed) => Some(sealer.open(&terms, sealed).await?.ok_or_else(Cursor::invalid)?),
        None => None,
    };
    let mut page = permitted_resources(request, cursor.as_deref()).await?;
    if let Some(next) = page.next_cursor.take() {
        page.next_cursor = Some(sealer.seal(&terms, next).await?);
    }
    Ok(page)
}

/// A page of resources, without those that the caller could not read.
async fn permitted_resources(
    request: &Arc<RequestState>,
    cursor: Option<&str>,
) -> Result<ListPage<ResourceInfo>, Failure> {
    let cursor = cursor.map(|cursor| Cursor::decode(cursor, List::Resources)).transpose()?;
    let mut page = candidate_resources(request, cursor).await?;
    let prefix = request.listed_prefix();
    if !prefix.is_empty() {
        page.entries.retain(|entry| mcpcast_uri::canonical(&entry.uri).starts_with(prefix));
    }
    if request.catalog.has_restricted_resources {
        let check = |entry: ResourceInfo| async {
            Ok::<_, Failure>(request.may_see_listed(&entry.uri).await?.then_some(entry))
        };
        let checked: Vec<_> =
            stream::iter(page.entries).map(check).buffered(GUARDS_AT_ONCE).try_collect().await?;
        page.entries = checked.into_iter().flatten().collect();
    }
    Ok(page)
}

/// The fixed resources come first, and then the instances of each template that has a lister.
async fn candidate_resources(
    request: &Arc<RequestState>,
    cursor: Option<Cursor>,
) -> Result<ListPage<ResourceInfo>, Failure> {
    let catalog = &request.catalog;
    let size = request.limits().page_size;
    let skips_searchable = matches!(request.focus.as_deref(), Some(Focus::Unsearchable(_)));
    let is_admitted = |resource: &&Resource| {
        resource.access.admits(&request.peer.caller)
            && catalog.reaches_under(resource, request.listed_prefix())
            && !(skips_searchable && resource.search.is_some())
    };
    let fixed_after = |last: Option<&str>| {
        let infos = catalog.fixed_after(last).filter(is_admitted).map(|fixed| fixed.info.clone());
        first_page(List::Resources, infos, size, |info| &info.uri)
    };
    let mut page;
    let mut last_template = None;
    match cursor {
        None => page = fixed_after(None),
        Some(Cursor::After(_, last)) => page = fixed_after(Some(&last)),
        Some(Cursor::Within { template, after }) => {
            page = ListPage::from(Vec::new());
            // The template may be gone from this node, and the list then goes on with the next.
            let resource = catalog.resource_declared_as(&template).map(Arc::as_ref);
            if let Some(resource) = resource.filter(is_admitted) {
                add_instances(request, resource, after, &mut page).await?;
            }
            last_template = Some(template);
        }
    }
    for resource in catalog.templates_after(last_template.as_deref()).filter(is_admitted) {
        if page.next_cursor.is_some() {
            break;
        }
        add_instances(request, resource, None, &mut page).await?;
    }
    Ok(page)
}

/// Fills `page` up from a template's lister, and gives it a cursor if there are more instances.
async fn add_instances(
    request: &Arc<RequestState>,
    template: &Resource,
    after: Option<String>,
    page: &mut ListPage<ResourceInfo>,
) -> Result<(), Failure> {
    let Some(lister) = &template.list else { return Ok(()) };
    let cursor_at = |after| Cursor::Within { template: template.info.uri.clone(), after }.encode();
    let limit = request.limits().page_size.saturating_sub(page.entries.len());
    if limit == 0 {
        page.next_cursor = Some(cursor_at(after));
        return Ok(());
    }
    let cx = request.context(Input::Page(Page { after, limit }));
    let listing = lister.run(&cx, &template.info.name).await?;
    for mut entry in listing.entries {
        entry.mime_type = entry.mime_type.or_else(|| template.info.mime_type.clone());
        page.entries.push(entry);
    }
    page.next_cursor = listing.next.map(|after| cursor_at(Some(after)));
    Ok(())
}
