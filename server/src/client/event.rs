//! What a listener asks for, and what it reports.

use std::collections::HashSet;

pub use mcpcast_hub::Change;

use super::ClientError;

/// What a [`Listener`](super::Listener) reports.
#[derive(Debug)]
pub enum Event {
    /// The server announced a change.
    Changed(Change),
    /// The listener lost its stream and cannot be sure of a replay. If this change happened
    /// meanwhile, it was missed.
    MayHaveChanged(Change),
    /// The stream was lost for this reason, and the listener is trying to get another.
    Disconnected(ClientError),
    /// The listener has a stream again.
    Reconnected,
    /// On reconnecting, the server refused this URI, which it had accepted before.
    Refused(String),
}

/// The changes that a [`Listener`](super::Listener) should hear of. By default, none.
#[derive(Clone, Debug, Default)]
pub struct Interest {
    pub(super) uris: Vec<String>,
    pub(super) lists: Vec<&'static ListKind>,
}

impl Interest {
    /// Changes to the contents of these resources.
    pub fn resources(uris: impl IntoIterator<Item: Into<String>>) -> Self {
        let mut interest = Self::default();
        let mut seen = HashSet::<String>::new();
        for uri in uris {
            let uri = uri.into();
            if seen.insert(uri.clone()) {
                interest.uris.push(uri);
            }
        }
        interest
    }

    /// Also changes to the list of resources.
    pub fn resource_list(self) -> Self {
        self.with_list(&RESOURCES)
    }

    /// Also changes to the list of tools.
    pub fn tool_list(self) -> Self {
        self.with_list(&TOOLS)
    }

    /// Also changes to the list of prompts.
    pub fn prompt_list(self) -> Self {
        self.with_list(&PROMPTS)
    }

    fn with_list(mut self, list: &'static ListKind) -> Self {
        if !self.lists.contains(&list) {
            self.lists.push(list);
        }
        self
    }

    pub(super) fn is_empty(&self) -> bool {
        self.uris.is_empty() && self.lists.is_empty()
    }

    /// Returns the URIs of this interest that `other` lacks.
    pub(super) fn uris_missing_from(&self, other: &Self) -> Vec<String> {
        let present: HashSet<_> = other.uris.iter().collect();
        self.uris.iter().filter(|uri| !present.contains(uri)).cloned().collect()
    }

    /// Returns every change that this interest covers.
    pub(super) fn changes(&self) -> impl Iterator<Item = Change> {
        let lists = self.lists.iter().map(|list| list.change.clone());
        self.uris.iter().cloned().map(Change::Resource).chain(lists)
    }
}

/// A list that can change, and its names on the wire.
#[derive(Debug, PartialEq)]
pub(super) struct ListKind {
    pub change: Change,
    pub capability: &'static str,
    pub filter: &'static str,
}

static RESOURCES: ListKind = ListKind {
    change: Change::ResourceList,
    capability: "resources",
    filter: "resourcesListChanged",
};
static TOOLS: ListKind =
    ListKind { change: Change::ToolList, capability: "tools", filter: "toolsListChanged" };
static PROMPTS: ListKind =
    ListKind { change: Change::PromptList, capability: "prompts", filter: "promptsListChanged" };
