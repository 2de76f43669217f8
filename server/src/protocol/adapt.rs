//! Values in the shape of an older revision.

use serde_json::Value;

use super::Revision::{self, V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28};
use super::{
    Annotations, Content, ContentKind, Icon, Meta, PromptInfo, PromptMessage, PromptResult,
    ResourceInfo, TemplateInfo, ToolInfo, ToolResult,
};

/// Rewrites a value so that it holds only what a revision knows.
pub(crate) trait Adapt {
    fn adapt(&mut self, revision: Revision);
}

impl Adapt for Option<Annotations> {
    fn adapt(&mut self, revision: Revision) {
        if let Some(annotations) = self
            && revision < V2025_06_18
        {
            annotations.last_modified = None;
        }
    }
}

impl Adapt for ResourceInfo {
    fn adapt(&mut self, revision: Revision) {
        trim(revision, &mut self.title, &mut self.icons, &mut self.meta);
        self.annotations.adapt(revision);
    }
}

impl Adapt for TemplateInfo {
    fn adapt(&mut self, revision: Revision) {
        trim(revision, &mut self.title, &mut self.icons, &mut self.meta);
        self.annotations.adapt(revision);
    }
}

impl Adapt for PromptInfo {
    fn adapt(&mut self, revision: Revision) {
        trim(revision, &mut self.title, &mut self.icons, &mut self.meta);
    }
}

impl Adapt for ToolInfo {
    fn adapt(&mut self, revision: Revision) {
        trim(revision, &mut self.title, &mut self.icons, &mut self.meta);
        if revision < V2025_03_26 {
            self.annotations = None;
        }
        self.output_schema
            .take_if(|schema| !allows_structured(revision, schema["type"] == "object"));
    }
}

impl Adapt for Content {
    fn adapt(&mut self, revision: Revision) {
        self.annotations.adapt(revision);
        if !revision.has_meta() {
            self.meta = None;
        }
        match &mut self.kind {
            ContentKind::Audio { mime_type, .. } if revision < V2025_03_26 => {
                let text = format!("[{mime_type} audio, which this client cannot receive]");
                self.kind = ContentKind::Text { text };
            }
            ContentKind::ResourceLink(link) if revision < V2025_06_18 => {
                self.kind = ContentKind::Text { text: format!("{}: {}", link.name, link.uri) };
            }
            ContentKind::ResourceLink(link) => link.adapt(revision),
            ContentKind::Resource { resource } if !revision.has_meta() => resource.meta = None,
            _ => {}
        }
    }
}

impl Adapt for PromptMessage {
    fn adapt(&mut self, revision: Revision) {
        self.content.adapt(revision);
    }
}

impl Adapt for PromptResult {
    fn adapt(&mut self, revision: Revision) {
        self.messages.adapt(revision);
    }
}

impl Adapt for ToolResult {
    fn adapt(&mut self, revision: Revision) {
        self.content.adapt(revision);
        self.structured_content
            .take_if(|value| !allows_structured(revision, Value::is_object(value)));
    }
}

impl<T: Adapt> Adapt for Vec<T> {
    fn adapt(&mut self, revision: Revision) {
        for item in self {
            item.adapt(revision);
        }
    }
}

/// Rewrites the fields of an elicitation's form. Gives false if one of them is of a kind that
/// `revision` cannot show.
pub(crate) fn adapt_form(form: &mut Value, revision: Revision) -> bool {
    if revision >= V2025_11_25 {
        return true;
    }
    let Some(Value::Object(fields)) = form.get_mut("properties") else { return true };
    for field in fields.values_mut().filter_map(Value::as_object_mut) {
        if let Some(Value::Array(options)) = field.remove("oneOf") {
            let column = |key: &str| options.iter().map(|option| option[key].clone()).collect();
            field.insert("enum".into(), column("const"));
            field.insert("enumNames".into(), column("title"));
        }
        match field.get("type").and_then(Value::as_str) {
            Some("array") => return false,
            Some("boolean") => {}
            _ => {
                field.remove("default");
            }
        }
    }
    true
}

/// Removes the descriptive fields that `revision` lacks from an entry of a list.
fn trim(
    revision: Revision,
    title: &mut Option<String>,
    icons: &mut Vec<Icon>,
    meta: &mut Option<Meta>,
) {
    if revision < V2025_11_25 {
        icons.clear();
    }
    if !revision.has_meta() {
        *title = None;
        *meta = None;
    }
}

/// Whether `revision` has structured output of this shape. At first it had to be an object.
fn allows_structured(revision: Revision, is_object: bool) -> bool {
    revision >= V2026_07_28 || (revision >= V2025_06_18 && is_object)
}
