//! What an update of the catalog changed, and whom to tell.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use mcpcast_hub::{Audience, Notification};

use super::Catalog;
use crate::auth::Access;
use crate::protocol::Feature;

/// The entries that are in only one of two catalogs. One that was replaced counts as removed and
/// added, since there is no telling whether two handlers do the same.
#[derive(Debug, Default)]
pub(crate) struct Difference {
    /// The fixed URIs of resources that came or went.
    uris: BTreeSet<String>,
    /// For each template that came or went, what all its URIs start with.
    template_prefixes: BTreeSet<String>,
    /// Each list that changed, with a tenant that can see the change. `None` stands for everyone.
    lists: BTreeSet<(Feature, Option<String>)>,
}

impl Difference {
    pub(crate) fn between(old: &Catalog, new: &Catalog) -> Self {
        let mut difference = Self::default();
        for checked in in_only_one(&old.resources, &new.resources, |checked| &checked.resource) {
            difference.add_list(Feature::Resources, &checked.resource.access);
            if checked.template.is_fixed() {
                difference.uris.insert(checked.resource.info.uri.clone());
            } else {
                difference.template_prefixes.insert(checked.template.literal_prefix());
            }
        }
        for checked in in_only_one(&old.tools, &new.tools, |checked| checked) {
            difference.add_list(Feature::Tools, &checked.tool.access);
        }
        for prompt in in_only_one(&old.prompts, &new.prompts, |prompt| prompt) {
            difference.add_list(Feature::Prompts, &prompt.access);
        }
        difference
    }

    fn add_list(&mut self, feature: Feature, access: &Access) {
        match &access.tenants {
            Some(tenants) => {
                self.lists.extend(tenants.iter().map(|tenant| (feature, Some(tenant.clone()))));
            }
            None => {
                self.lists.insert((feature, None));
            }
        }
    }

    pub(crate) fn changes_resources(&self) -> bool {
        !self.uris.is_empty() || !self.template_prefixes.is_empty()
    }

    /// Every URI that another resource may now serve starts with one of these, once normalized.
    pub(crate) fn prefixes(&self) -> Vec<String> {
        let fixed = self.uris.iter().map(|uri| mcpcast_uri::change_key(uri).into_owned());
        let mut prefixes: Vec<_> = fixed.chain(self.template_prefixes.iter().cloned()).collect();
        // Under the old catalog, normalizing may have turned an escaped slash into a plain one.
        let escaped = prefixes.iter().filter(|prefix| prefix.contains("%2F"));
        let plain: Vec<_> = escaped.map(|prefix| prefix.replace("%2F", "/")).collect();
        prefixes.extend(plain);
        prefixes
    }

    /// What subscribers and those who follow the lists must be told.
    pub(crate) fn notifications(&self) -> Vec<Notification> {
        let mut notifications = Vec::new();
        notifications.extend(self.uris.iter().map(Notification::resource_updated));
        notifications.extend(self.template_prefixes.iter().map(Notification::resources_under));
        for (feature, tenant) in &self.lists {
            let is_told_anyway = tenant.is_some() && self.lists.contains(&(*feature, None));
            if !is_told_anyway {
                let audience = Audience::new(tenant.clone(), None);
                notifications.push(Notification::from(feature.list_changed()).to(audience));
            }
        }
        notifications
    }
}

/// The entries that only one side has, going by the address of their `declaration`.
fn in_only_one<'a, Entry, Declaration>(
    old: &'a [Entry],
    new: &'a [Entry],
    declaration: fn(&Entry) -> &Arc<Declaration>,
) -> Vec<&'a Entry> {
    let address = |entry| Arc::as_ptr(declaration(entry));
    let in_old: HashSet<_> = old.iter().map(address).collect();
    let in_new: HashSet<_> = new.iter().map(address).collect();
    let removed = old.iter().filter(|entry| !in_new.contains(&address(entry)));
    let added = new.iter().filter(|entry| !in_old.contains(&address(entry)));
    removed.chain(added).collect()
}
