//! One level of the list of resources, a page at a time. Nothing here does I/O.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::text::{one_line, size};
use crate::uri::{Router, Template, Value, canonical};
use crate::{ResourceInfo, TemplateInfo};

const PAGE_SIZE: usize = 200;

/// Templates come first, and then resources and directories by their URIs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum EntryKey {
    #[serde(rename = "t")]
    Template(String),
    #[serde(rename = "u")]
    Uri(String),
}

enum Entry {
    Template {
        info: Box<TemplateInfo>,
        parsed: Template,
        matcher: Box<Router<()>>,
        example: Option<String>,
    },
    Resource(Box<ResourceInfo>),
    Directory {
        resources: usize,
    },
}

/// Takes resources in any order, and keeps only the page that is wanted.
pub(super) struct Level {
    directory: String,
    after: Option<EntryKey>,
    entries: BTreeMap<EntryKey, Entry>,
    has_more: bool,
    /// At the top level, how many resources there are under each scheme.
    roots: BTreeMap<String, usize>,
}

pub(super) struct LevelPage {
    /// Each entry's key and its line.
    pub(super) entries: Vec<(EntryKey, String)>,
    pub(super) has_more: bool,
}

impl Level {
    pub(super) fn new(
        directory: &str,
        after: Option<EntryKey>,
        templates: Vec<TemplateInfo>,
    ) -> Self {
        let directory = canonical(directory).into_owned();
        let mut level = Self {
            directory,
            after,
            entries: BTreeMap::new(),
            has_more: false,
            roots: BTreeMap::new(),
        };
        for info in templates {
            if let Ok(parsed) = Template::parse(&info.uri_template)
                && parsed.literal_prefix().starts_with(&level.directory)
                && let Ok(matcher) = Router::new([(parsed.clone(), ())])
            {
                let key = EntryKey::Template(info.uri_template.clone());
                level.insert(
                    key,
                    Entry::Template {
                        info: Box::new(info),
                        parsed,
                        matcher: Box::new(matcher),
                        example: None,
                    },
                );
            }
        }
        level
    }

    /// Adds a resource whose URI starts with the level's directory.
    pub(super) fn add(&mut self, resource: ResourceInfo) {
        self.offer_as_example(&resource.uri);
        let uri = canonical(&resource.uri);
        let mut start = self.directory.len().min(uri.len());
        if start == 0 {
            start = root_len(&uri);
            if self.roots.len() <= PAGE_SIZE {
                *self.roots.entry(uri[..start].to_owned()).or_default() += 1;
            }
        }
        let path = uri[start..].split(['?', '#']).next().unwrap_or_default();
        let Some(slash) = path.find('/').filter(|slash| start + slash + 1 < uri.len()) else {
            // The key of a directory with the same URI must not be taken.
            let key = EntryKey::Uri(format!("{uri} "));
            return self.insert(key, Entry::Resource(Box::new(resource)));
        };
        let key = EntryKey::Uri(uri[..=start + slash].to_owned());
        match self.entries.get_mut(&key) {
            Some(Entry::Directory { resources }) => *resources += 1,
            _ => self.insert(key, Entry::Directory { resources: 1 }),
        }
    }

    /// An entry that is pushed off the page can never come back onto it, so the counts stay whole.
    fn insert(&mut self, key: EntryKey, entry: Entry) {
        if self.after.as_ref().is_none_or(|after| key > *after) {
            self.entries.insert(key, entry);
        }
        if self.entries.len() > PAGE_SIZE {
            self.entries.pop_last();
            self.has_more = true;
        }
    }

    fn offer_as_example(&mut self, uri: &str) {
        for entry in self.entries.values_mut() {
            let Entry::Template { matcher, example, .. } = entry else { return };
            if example.is_none() && matches!(matcher.find(uri), Ok(Some(_))) {
                *example = Some(uri.to_owned());
            }
        }
    }

    pub(super) fn into_page(mut self) -> LevelPage {
        // One crowded scheme must not push the others off the first page.
        if self.has_more && self.after.is_none() && (2..PAGE_SIZE).contains(&self.roots.len()) {
            self.entries.retain(|key, _| matches!(key, EntryKey::Template(_)));
            self.has_more = self.entries.len() == PAGE_SIZE;
            for (root, resources) in std::mem::take(&mut self.roots) {
                self.insert(EntryKey::Uri(root), Entry::Directory { resources });
            }
        }
        let with_line = |(key, entry): (EntryKey, Entry)| {
            let (EntryKey::Template(text) | EntryKey::Uri(text)) = &key;
            let line = entry.describe(text);
            (key, line)
        };
        LevelPage {
            entries: self.entries.into_iter().map(with_line).collect(),
            has_more: self.has_more,
        }
    }
}

/// The length of a URI's scheme, with the colon and the slashes after it.
fn root_len(uri: &str) -> usize {
    let after_scheme = uri.split_once(':').map_or(uri, |(_, rest)| rest);
    uri.len() - after_scheme.trim_start_matches('/').len()
}

impl Entry {
    fn describe(self, key: &str) -> String {
        match self {
            Self::Directory { resources: 1 } => format!("{key} (1 resource)"),
            Self::Directory { resources } => format!("{key} ({resources} resources)"),
            Self::Resource(info) => {
                let size = info.size.map(|bytes| format!(" ({})", size(bytes))).unwrap_or_default();
                format!("{}{size}{}", info.uri, about(info.title, info.description))
            }
            Self::Template { info, parsed, example, .. } => {
                let example = example.unwrap_or_else(|| made_up_example(&parsed));
                let about = about(info.title, info.description);
                format!("Template {key} (for example {example}){about}")
            }
        }
    }
}

fn about(title: Option<String>, description: Option<String>) -> String {
    let texts = title.into_iter().chain(description);
    texts.map(|text| [" — ", &one_line(&text, 300)].concat()).collect()
}

/// Shows the shape of a template's URIs, with each variable's name in capitals as its value.
fn made_up_example(template: &Template) -> String {
    let values = template.variables().map(|name| (name, Value::One(name.to_uppercase())));
    template.expand(&values.collect())
}
