//! The keys that every kind of source has.

use std::time::Duration;

use mcpcast::CacheScope;

use super::checked::Scope;
use super::reader::{Result, Table};

/// How a source is described to clients, how it is cached, and who may read it.
#[derive(Clone, Debug, Default)]
pub struct SourceOptions {
    pub name: Option<String>,
    pub title: Option<String>,
    pub description: Option<String>,
    pub mime_type: Option<String>,
    pub cache_ttl: Option<Duration>,
    pub cache_scope: Option<CacheScope>,
    pub scopes: Vec<String>,
    pub tenants: Option<Vec<String>>,
}

impl SourceOptions {
    /// Reads these keys and then [finishes](Table::finish) the table, so a source must read its own
    /// keys first.
    pub(super) fn read(table: &mut Table<'_>) -> Result<Self> {
        let options = Self {
            name: table.get("name")?,
            title: table.get("title")?,
            description: table.get("description")?,
            mime_type: table.get("mime_type")?,
            cache_ttl: table.get("cache_ttl_ms")?,
            cache_scope: table.get("cache_scope")?,
            scopes: table.list("scopes")?.into_iter().flatten().map(|Scope(scope)| scope).collect(),
            tenants: table.list("tenants")?,
        };
        table.finish()?;
        if !options.scopes.is_empty() || options.tenants.is_some() {
            options.forbid_public_cache(table, "`scopes` or `tenants`")?;
        }
        Ok(options)
    }

    /// Fails if `cache_scope` is public. `cause` names the keys that make the source private.
    pub(super) fn forbid_public_cache(&self, table: &Table<'_>, cause: &str) -> Result<()> {
        if self.cache_scope == Some(CacheScope::Public) {
            let problem = format!("cannot be \"public\" with {cause}: any cache could pass it on");
            return Err(table.error("cache_scope", problem));
        }
        Ok(())
    }
}
