//! What a model is told about the server.

use crate::catalog::{RequestState, Resource};

/// Instructions take up a model's context in every conversation, so they name only this many.
const MOST_NAMED: usize = 8;

pub(crate) enum Instructions {
    Given(String),
    /// What the server holds for the caller, followed by this text on how to use it.
    Generated {
        usage: &'static str,
    },
}

impl Instructions {
    pub(super) fn text_for(&self, request: &RequestState) -> String {
        let usage = match self {
            Self::Given(text) => return text.clone(),
            Self::Generated { usage } => usage,
        };
        let catalog = &request.catalog;
        // A guard can hide a fixed resource, but not a template.
        let fixed = catalog.fixed_after(None).filter(|resource| resource.guard.is_none());
        let all = catalog.templates_after(None).chain(fixed);
        let mut admitted = all.filter(|resource| resource.access.admits(&request.peer.caller));
        let mut named: Vec<_> = admitted.by_ref().take(MOST_NAMED).map(describe).collect();
        if named.is_empty() {
            return (*usage).to_owned();
        }
        if admitted.next().is_some() {
            named.push("and more".into());
        }
        // Some hosts show a model only the first line, until it asks for the server's tools.
        format!(
            "Search, read and wait for changes to live resources: {}.\n{usage}",
            named.join("; ")
        )
    }
}

fn describe(resource: &Resource) -> String {
    let info = &resource.info;
    let about = info.description.as_ref().or(info.title.as_ref()).unwrap_or(&info.name);
    match about.lines().next() {
        Some(about) if about != info.uri => {
            format!("{:.200} ({})", about.trim_end_matches('.'), info.uri)
        }
        _ => info.uri.clone(),
    }
}
