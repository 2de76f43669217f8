//! Declaring resources.

mod returns;
mod search;
mod window;

use std::time::Duration;

use mcpcast_uri::Variables;
pub use returns::IntoContents;
pub use search::{SearchHit, SearchQuery, SearchResults};
pub use window::{Extent, Window};

use super::handler::Requirements;
use super::options::shared_options;
use super::{BoxedHandler, Context, Handler, IntoResult};
use crate::auth::Access;
use crate::protocol::{Annotations, CacheHint, Contents, Failure, FailureKind, ResourceInfo};

/// Something to read: one URI, or an RFC 6570 template for many.
///
/// This is the form for closures and for values known only at run time. For a function, the
/// [`#[resource]`](macro@crate::resource) attribute takes the same options.
///
/// ```
/// use mcpcast::{Resource, Vars};
///
/// #[derive(serde::Deserialize)]
/// struct Entry {
///     id: u64,
/// }
///
/// let entries = Resource::new("notebook://entries/{id}", |Vars(entry): Vars<Entry>| async move {
///     format!("entry {}", entry.id)
/// })
/// .name("entry")
/// .description("One notebook entry by id.");
/// ```
#[derive(Debug)]
pub struct Resource {
    /// Its `uri` is the template's text, if this is a template.
    pub(crate) info: ResourceInfo,
    pub(crate) access: Access,
    pub(crate) hint: CacheHint,
    server_cache: bool,
    pub(super) allows_parent_segments: bool,
    read: BoxedHandler<Vec<Contents>>,
    pub(crate) list: Option<BoxedHandler<Listing>>,
    pub(crate) complete: Option<BoxedHandler<Vec<String>>>,
    pub(crate) search: Option<BoxedHandler<SearchResults>>,
    pub(crate) guard: Option<BoxedHandler<bool>>,
    pub(crate) subscribe_guard: Option<BoxedHandler<bool>>,
    pub(crate) while_subscribed: Option<BoxedHandler<()>>,
    pub(crate) on_unsubscribed: Option<BoxedHandler<()>>,
}

/// Who may keep a copy of a resource's contents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CacheScope {
    /// Only the caller that read it.
    #[default]
    Private,
    /// Anyone, since it is the same for every caller. With a TTL, the node caches it too.
    Public,
}

/// The part of a template's instances that a lister is asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    /// The [`Listing::next`] of the page before. It has been through the client, so check it.
    pub after: Option<String>,
    /// The most entries to return.
    pub limit: usize,
}

/// One page of a template's instances.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing {
    /// The instances. One with no MIME type gets the template's.
    pub entries: Vec<ResourceInfo>,
    /// Where the next page starts, if there is one. Any node may be asked for it.
    pub next: Option<String>,
}

impl Resource {
    /// A resource at `uri`, named after it, whose contents come from `handler`.
    pub fn new<H, A>(uri: impl Into<String>, handler: H) -> Self
    where
        H: Handler<A, Output: IntoContents + 'static>,
    {
        let uri = uri.into();
        Self {
            info: ResourceInfo::new(uri.clone(), uri),
            access: Access::default(),
            hint: CacheHint::default(),
            server_cache: true,
            allows_parent_segments: false,
            read: BoxedHandler::new(handler, IntoContents::into_contents),
            list: None,
            complete: None,
            search: None,
            guard: None,
            subscribe_guard: None,
            while_subscribed: None,
            on_unsubscribed: None,
        }
    }

    shared_options!();

    /// Sets the MIME type, in lists and in place of the default for what the handler returns.
    pub fn mime_type(mut self, mime_type: impl Into<String>) -> Self {
        self.info.mime_type = Some(mime_type.into());
        self
    }

    /// Sets the size in bytes that lists show.
    pub fn size(mut self, bytes: u64) -> Self {
        self.info.size = Some(bytes);
        self
    }

    /// Sets hints on how a host should use the resource.
    pub fn annotations(mut self, annotations: Annotations) -> Self {
        self.info.annotations = Some(annotations);
        self
    }

    /// Sets how long the contents may be cached. The default is not at all.
    pub fn cache_ttl(mut self, ttl: Duration) -> Self {
        // A JavaScript client cannot hold a larger integer exactly.
        self.hint.ttl_ms = ttl.as_millis().min((1 << 53) - 1) as u64;
        self
    }

    /// Sets who may cache the contents. A resource with scopes, tenants or a guard cannot be
    /// public.
    pub fn cache_scope(mut self, scope: CacheScope) -> Self {
        self.hint.public = scope == CacheScope::Public;
        self
    }

    /// With `false`, the node runs the handler for every read, whatever clients are told.
    pub fn server_cache(mut self, enabled: bool) -> Self {
        self.server_cache = enabled;
        self
    }

    /// With `true`, a variable may hold the path segment `..`. By default such a URI is not found,
    /// so that a handler which makes a path of its variables cannot be led out of its folder.
    pub fn allow_parent_segments(mut self, allowed: bool) -> Self {
        self.allows_parent_segments = allowed;
        self
    }

    /// Lists a template's instances in `resources/list`. The handler takes a [`Page`].
    pub fn list<H: Handler<A, Output: IntoResult<Listing> + 'static>, A>(
        mut self,
        handler: H,
    ) -> Self {
        self.list = Some(BoxedHandler::new(handler, IntoResult::into_result));
        self
    }

    /// Suggests values for a template's variables. The handler takes a [`Partial`](crate::Partial).
    pub fn complete<H, A>(mut self, handler: H) -> Self
    where
        H: Handler<A, Output: IntoResult<Vec<String>> + 'static>,
    {
        self.complete = Some(BoxedHandler::new(handler, IntoResult::into_result));
        self
    }

    /// Searches the contents for the tool `search_resources`, in place of the default search of
    /// what is listed. The handler takes a [`SearchQuery`]. Hits that the caller may not read are
    /// dropped.
    pub fn search<H, A>(mut self, handler: H) -> Self
    where
        H: Handler<A, Output: IntoResult<SearchResults> + 'static>,
    {
        self.search = Some(BoxedHandler::new(handler, IntoResult::into_result));
        self
    }

    /// Decides, URI by URI, whether the caller may list, read and subscribe. Where the handler
    /// returns `false`, the URI does not exist for that caller.
    pub fn guard<H: Handler<A, Output: IntoResult<bool> + 'static>, A>(
        mut self,
        handler: H,
    ) -> Self {
        self.guard = Some(BoxedHandler::new(handler, IntoResult::into_result));
        self
    }

    /// Like [`guard`](Self::guard), but it runs only for subscriptions. Use it where the handler
    /// itself finds out what a caller may read, as when it passes the caller on to another service.
    ///
    /// [`Error::not_found`](crate::Error::not_found) refuses a new subscription as `false` does.
    /// But it keeps those that were granted, so that their clients hear of the deletion.
    pub fn subscribe_guard<H, A>(mut self, handler: H) -> Self
    where
        H: Handler<A, Output: IntoResult<bool> + 'static>,
    {
        self.subscribe_guard = Some(BoxedHandler::new(handler, IntoResult::into_result));
        self
    }

    /// Runs `handler` from when a URI gains its first subscriber on this node until it loses its
    /// last, when the handler is dropped. Use it to follow the source of the contents only while
    /// someone is listening.
    ///
    /// The handler gets the URI's variables and an anonymous caller, and has no time limit. If it
    /// fails or panics, it is started again after a pause.
    pub fn while_subscribed<H, A>(mut self, handler: H) -> Self
    where
        H: Handler<A, Output: IntoResult<()> + 'static>,
    {
        self.while_subscribed = Some(BoxedHandler::new(handler, IntoResult::into_result));
        self
    }

    /// Runs `handler` when a URI has lost its last subscriber on this node. It has finished before
    /// [`while_subscribed`](Self::while_subscribed) starts again for that URI.
    pub fn on_unsubscribed<H, A>(mut self, handler: H) -> Self
    where
        H: Handler<A, Output: IntoResult<()> + 'static>,
    {
        self.on_unsubscribed = Some(BoxedHandler::new(handler, IntoResult::into_result));
        self
    }

    /// Runs the handler. The caller must have been authorized.
    pub(crate) async fn contents(&self, cx: &Context) -> Result<Vec<Contents>, Failure> {
        let contents = self.read.run(cx, &self.info.name).await?;
        let limit = cx.request.limits().contents_bytes;
        if contents.iter().map(|item| item.as_bytes().len()).sum::<usize>() > limit {
            let what = "The contents are too large";
            return Err(Failure::over_limit(FailureKind::Internal, what, "contents_bytes", limit));
        }
        if contents.is_empty() {
            return Err(Failure::not_found(cx.uri()));
        }
        Ok(contents)
    }

    /// Whether the variables are of the types that its handler takes.
    pub(crate) fn accepts(&self, variables: &Variables) -> bool {
        let Some(parses) = self.read.requirements.parses else { return true };
        std::panic::catch_unwind(|| parses(variables)).unwrap_or(false)
    }

    /// The variables with each number as its handler's type would write it, if that differs.
    pub(super) fn respell(&self, variables: &Variables) -> Option<Variables> {
        let respell = self.read.requirements.respell?;
        // This runs the application's `Deserialize`, on a client's text and outside any request.
        std::panic::catch_unwind(|| respell(variables)).ok()?
    }

    pub(super) fn requirements(&self) -> impl Iterator<Item = &Requirements> {
        let all = [
            Some(&self.read.requirements),
            self.list.as_ref().map(|handler| &handler.requirements),
            self.complete.as_ref().map(|handler| &handler.requirements),
            self.search.as_ref().map(|handler| &handler.requirements),
            self.guard.as_ref().map(|handler| &handler.requirements),
            self.subscribe_guard.as_ref().map(|handler| &handler.requirements),
            self.while_subscribed.as_ref().map(|handler| &handler.requirements),
            self.on_unsubscribed.as_ref().map(|handler| &handler.requirements),
        ];
        all.into_iter().flatten().map(Box::as_ref)
    }

    pub(crate) fn has_subscriber_hooks(&self) -> bool {
        self.while_subscribed.is_some() || self.on_unsubscribed.is_some()
    }

    /// Whether any guard has a say in who subscribes.
    pub(crate) fn guards_subscriptions(&self) -> bool {
        self.guard.is_some() || self.subscribe_guard.is_some()
    }

    pub(crate) fn is_restricted(&self) -> bool {
        !self.access.is_open() || self.guard.is_some()
    }

    /// For how long the node may serve the contents from its cache, if at all.
    pub(crate) fn server_cache_ttl(&self) -> Option<Duration> {
        let cached = self.server_cache && self.hint.public && self.hint.ttl_ms > 0;
        cached.then(|| Duration::from_millis(self.hint.ttl_ms))
    }
}
