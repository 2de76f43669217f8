//! Operations that a handler starts.

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use super::{Context, Focus};
use crate::catalog::{Error, Result, Window};
use crate::protocol::{Contents, ListPage, ResourceInfo, TemplateInfo};

/// Using the server's own resources on the caller's behalf. Each call is an operation like one that
/// the client sends: it goes through the middleware and the access checks, and a read goes through
/// the cache. The handler's result is then never shared with other callers.
impl Context {
    /// Reads a resource. Each item of the contents has its URI and MIME type.
    pub async fn read_resource(&self, uri: impl Into<String>) -> Result<Vec<Contents>> {
        let services = self.request.services.clone();
        Ok(services.read_resource(self.request.nested()?.into(), uri.into()).await?)
    }

    /// Like [`read_resource`](Self::read_resource), but tells the handler that only `window` is
    /// wanted. Text that has no [`Extent`](crate::Extent) is whole all the same.
    pub async fn read_window(
        &self,
        uri: impl Into<String>,
        window: Window,
    ) -> Result<Vec<Contents>> {
        let request = self.request.focused(Focus::Window(window))?;
        Ok(self.request.services.clone().read_resource(request, uri.into()).await?)
    }

    /// Every listed resource whose URI starts with `prefix`. Pages are fetched as they are needed.
    pub fn resources_under(&self, prefix: &str) -> BoxStream<'static, Result<ResourceInfo>> {
        self.all_listed(prefix, Focus::Prefix)
    }

    pub(crate) fn all_listed(
        &self,
        prefix: &str,
        focus: fn(String) -> Focus,
    ) -> BoxStream<'static, Result<ResourceInfo>> {
        let request = match self.request.focused(focus(mcpcast_uri::canonical(prefix).into())) {
            Ok(request) => request,
            Err(failure) => return stream::iter([Err(failure.into())]).boxed(),
        };
        // The state is the cursor of the next page, and `None` after the last.
        let pages = stream::try_unfold(Some(None), move |next: Option<Option<String>>| {
            let request = request.clone();
            async move {
                let Some(cursor) = next else { return Ok::<_, Error>(None) };
                // A list from memory never waits, and would keep other requests off this thread.
                tokio::task::yield_now().await;
                let page = request.services.clone().list_resources(request, cursor).await?;
                Ok(Some((stream::iter(page.entries).map(Ok), page.next_cursor.map(Some))))
            }
        });
        pages.try_flatten().boxed()
    }

    /// Lists one page of resources.
    pub async fn list_resources(&self, cursor: Option<String>) -> Result<ListPage<ResourceInfo>> {
        let services = self.request.services.clone();
        Ok(services.list_resources(self.request.nested()?.into(), cursor).await?)
    }

    /// Lists every resource template.
    pub async fn all_templates(&self) -> Result<Vec<TemplateInfo>> {
        let mut page = self.list_templates(None).await?;
        let mut templates = page.entries;
        while page.next_cursor.is_some() {
            page = self.list_templates(page.next_cursor).await?;
            templates.extend(page.entries);
        }
        Ok(templates)
    }

    /// Lists one page of resource templates.
    pub async fn list_templates(&self, cursor: Option<String>) -> Result<ListPage<TemplateInfo>> {
        let services = self.request.services.clone();
        Ok(services.list_templates(self.request.nested()?.into(), cursor).await?)
    }
}
